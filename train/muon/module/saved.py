"""What a module's run keeps in its zips: the agent, and the weights by name."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.archives import check_archive, read_member, write_agent
from war_env.agents.loading import make_agent
from war_env.agents.saved_files import ONNX_IN_A_ZIP
from war_env.engine.state import Array
from war_env.envs.core import Core
from war_env.errors import refused_as
from war_env.formats import MODULE_WEIGHTS, members_of

if TYPE_CHECKING:
    from torch import Tensor

_WEIGHTS = "war_env/module.npz"
_PREFIX = "tensors/"  # so that no name of the user's clashes with ours
_GAMES, _TURNS, _ROUNDING = 64, 256, 1e-3  # for comparing two agents


@dataclass(frozen=True)
class ModuleWeights:
    """The `state_dict` of the module that a run's agent was exported from."""

    agent: OnnxPolicy
    tensors: dict[str, Array]
    trained_against: tuple[str, ...] = ()  # not stored here: a new run takes it from the agent

    def state_dict(self) -> dict[str, "Tensor"]:
        import torch

        return {name: torch.tensor(each) for name, each in self.tensors.items()}

    def plays_as(self, other: OnnxPolicy) -> bool:
        """Whether the two give the same probabilities, values and states, over random games."""
        if other.content == self.agent.content:
            return True
        agents = make_agent(self.agent), make_agent(other)
        core = Core(2 * _GAMES, agents[0].rules, "table", "lead", both_seats=True)
        core.reset(core.rows, range(core.size))
        rng, state = np.random.default_rng(0), None
        for actions in rng.integers(core.action_count, size=(_TURNS, core.size)):
            # Both get the same state, so that rounding cannot build up from turn to turn.
            answers = [agent.ask(core.games, np.arange(_GAMES), 0, state) for agent in agents]
            state = answers[0].carry
            parts = ([each.probs, each.values, *(each.carry or ())] for each in answers)
            one, two = (np.concatenate([a for a in each if a is not None], None) for each in parts)
            if one.shape != two.shape or not np.allclose(one, two, _ROUNDING, _ROUNDING):
                return False
            core.step_and_reset(actions)
        return True

    def write(self, file: BinaryIO) -> None:
        weights, named = io.BytesIO(), {_PREFIX + name: each for name, each in self.tensors.items()}
        write_agent(weights, MODULE_WEIGHTS, {}, **named)
        with zipfile.ZipFile(file, "a") as archive:
            archive.writestr(ONNX_IN_A_ZIP, self.agent.content)
            archive.writestr(_WEIGHTS, weights.getvalue())

    @classmethod
    def load(cls, path: Path) -> "ModuleWeights":
        check_archive(path)
        with refused_as(f"cannot read a module's weights from {path}"):
            with zipfile.ZipFile(path) as archive:
                agent, weights = (read_member(archive, name) for name in (ONNX_IN_A_ZIP, _WEIGHTS))
            check_archive(io.BytesIO(weights), _WEIGHTS)
            with np.load(io.BytesIO(weights), allow_pickle=False) as arrays:
                MODULE_WEIGHTS.check(json.loads(str(arrays["about"]))["format"])
                names = (name for name in arrays if name.startswith(_PREFIX))
                tensors = {name.removeprefix(_PREFIX): arrays[name] for name in names}
        return cls(OnnxPolicy(agent, path), tensors)

    @staticmethod
    def are_in(path: Path) -> bool:
        return any(member.filename == _WEIGHTS for member in members_of(path))
