"""What a module's run keeps in its zips: the agent, and the weights by name. No torch is needed."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.archives import check_archive, read_member, write_agent
from war_env.agents.saved_files import ONNX_IN_A_ZIP
from war_env.engine.state import Array
from war_env.errors import InputError
from war_env.formats import MODULE_WEIGHTS, members_of

_WEIGHTS = "war_env/module.npz"
_PREFIX = "tensors/"  # a user's names could be any of our own


@dataclass(frozen=True)
class ModuleWeights:
    """The `state_dict` of the module that a run's agent was exported from."""

    agent: OnnxPolicy
    tensors: dict[str, Array]

    def write(self, file: BinaryIO) -> None:
        weights, named = io.BytesIO(), {_PREFIX + name: each for name, each in self.tensors.items()}
        write_agent(weights, MODULE_WEIGHTS, {}, **named)
        with zipfile.ZipFile(file, "a") as archive:
            archive.writestr(ONNX_IN_A_ZIP, self.agent.content)
            archive.writestr(_WEIGHTS, weights.getvalue())

    @classmethod
    def load(cls, path: Path) -> "ModuleWeights":
        check_archive(path)
        try:
            with zipfile.ZipFile(path) as archive:
                agent, weights = (read_member(archive, name) for name in (ONNX_IN_A_ZIP, _WEIGHTS))
            check_archive(io.BytesIO(weights), _WEIGHTS)
            with np.load(io.BytesIO(weights), allow_pickle=False) as arrays:
                MODULE_WEIGHTS.check(json.loads(str(arrays["about"]))["format"])
                names = (name for name in arrays if name.startswith(_PREFIX))
                tensors = {name.removeprefix(_PREFIX): arrays[name] for name in names}
        except Exception as error:  # a damaged archive can raise nearly anything
            raise InputError(f"cannot read a module's weights from {path}: {error}") from error
        return cls(OnnxPolicy(agent, path), tensors)

    @staticmethod
    def are_in(path: Path) -> bool:
        return any(member.filename == _WEIGHTS for member in members_of(path))
