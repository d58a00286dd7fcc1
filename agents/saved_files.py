"""The saved agent that a path stands for, or what the path is instead."""

# ruff: noqa: PTH111, PTH112, PTH113 (Path's raise on an unknown user or a long name)

import contextlib
import json
import os
import warnings
import zipfile
from os.path import expanduser, isdir, isfile
from pathlib import Path

from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.adapters.sb3.weights import network_from_zip
from war_env.agents.archives import check_archive, read_member
from war_env.agents.network import Network
from war_env.agents.table import HistoryTable
from war_env.errors import InputError
from war_env.files import PathLike
from war_env.formats import (
    AGENT,
    CHECKPOINT,
    ONNX_AGENT,
    RUN_FOLDER,
    SB3_ZIP,
    SOLUTION,
    STATISTICS,
    SWEEP_FOLDER,
    TORCH_FILE,
    kind_of,
    members_of,
    refuse_other_kinds,
)

Saved = Network | HistoryTable | OnnxPolicy

_IN_A_RUN = "agent.npz", "agent.onnx"
ONNX_IN_A_ZIP = "war_env/agent.onnx"  # the checkpoint of a run that trains a user's module
_ADVICE = {
    TORCH_FILE: "load it, and pass war_env.policy(module)",
    STATISTICS: "give its model, and this as normalize= (--normalize)",
    SWEEP_FOLDER: "give the folder of one of its runs, or compare it",
}


def saved_at(spec: PathLike) -> Saved | None:
    """None where there is no such file or folder."""
    path = Path(expanduser(spec))
    for name in _IN_A_RUN:
        if isfile(path / name):
            _warn_if_resumed(path)
            return _read(path / name)
    if isfile(path):
        return _read(path)
    if isfile(f"{path}.zip"):  # SB3's `save` adds the suffix unasked
        return _read(Path(f"{path}.zip"))
    run = path.parent if path.name in (*_IN_A_RUN, "model.zip") else path
    if kind_of(run) == RUN_FOLDER:
        raise InputError(f"the run in {run} is unfinished, so it has no agent. {_way_on(run)}")
    if os.fspath(spec) and isdir(path):
        _require_agent(path)
        raise InputError(f"{path} is a folder without an {_IN_A_RUN[0]}, not an agent")
    return None


def _read(file: Path) -> Saved:
    """A file is known by its contents. Its suffix only words the error if it is damaged."""
    kind = _require_agent(file)
    if kind == SOLUTION.name:
        return HistoryTable.load(file)
    members = [member.filename for member in members_of(file)]
    if kind == ONNX_AGENT.name or (file.suffix == ".onnx" and not members):
        return OnnxPolicy.load(file)
    if ONNX_IN_A_ZIP in members:
        return _onnx_in(file)
    is_sb3 = kind in (SB3_ZIP, CHECKPOINT) or (file.suffix == ".zip" and "about.npy" not in members)
    return network_from_zip(file) if is_sb3 else Network.load(file)


def _onnx_in(file: Path) -> OnnxPolicy:
    check_archive(file)
    try:
        with zipfile.ZipFile(file) as archive:
            content = read_member(archive, ONNX_IN_A_ZIP)
    except Exception as error:  # a damaged archive can raise nearly anything
        raise InputError(f"{file} is not a whole saved agent: {error}") from error
    return OnnxPolicy(content, file)


def _require_agent(path: Path) -> str | None:
    if (kind := kind_of(path)) in _ADVICE:
        raise InputError(f"{path} is {kind}, not an agent: {_ADVICE[kind]}")
    agents = AGENT.name, ONNX_AGENT.name, SOLUTION.name, SB3_ZIP, CHECKPOINT, RUN_FOLDER
    refuse_other_kinds(path, "an agent", *agents)
    return kind


def _warn_if_resumed(run: Path) -> None:
    """A run that was given more steps keeps its old agent until it has taken them."""
    with contextlib.suppress(
        OSError, AttributeError, LookupError, RecursionError, TypeError, ValueError
    ):
        record = json.loads((run / "run.json").read_bytes())
        planned = record["starts"][-1].get("stopped_at", record["settings"]["steps"])
        if json.loads((run / "scores.json").read_bytes())["points"][-1]["steps"] < planned:
            warnings.warn(
                f"the run in {run} is unfinished, and its agent is from before it was resumed. "
                + _way_on(run),
                stacklevel=5,
            )


def _way_on(run: Path) -> str:
    checkpoint = run / "checkpoint.zip"
    now = f"Its checkpoint can play: give {checkpoint}" if isfile(checkpoint) else None
    return f"{now or 'It has no checkpoint yet'}. To finish it, train with --resume"
