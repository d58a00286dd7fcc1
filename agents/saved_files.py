"""The saved agent that a path stands for, or what the path is instead."""

# ruff: noqa: PTH110, PTH111, PTH112, PTH113 (Path's raise on an unknown user or a long name)

import contextlib
import json
import os
import zipfile
from os.path import exists, expanduser, isdir, isfile, realpath
from pathlib import Path

from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.archives import check_archive, read_member
from war_env.agents.base import Facts
from war_env.agents.network import Network
from war_env.agents.network.from_sb3 import network_from_zip
from war_env.agents.table import HistoryTable
from war_env.engine.rules import Rules
from war_env.errors import InputError, refused_as
from war_env.files import PathLike
from war_env.formats import (
    AGENT,
    CHECKPOINT,
    ONNX_AGENT,
    RUN,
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
_OF_A_RUN = *_IN_A_RUN, "model.zip", "checkpoint.zip"
ONNX_IN_A_ZIP = "war_env/agent.onnx"  # the checkpoint of a run that trains a user's module
FACTS_IN_A_ZIP = "war_env/facts.json"
_ADVICE = {
    TORCH_FILE: "load it, and pass war_env.policy(module)",
    STATISTICS: "give its model, and this as normalize= (--normalize)",
    SWEEP_FOLDER: "give the folder of one of its runs, or compare it",
}


def saved_at(spec: PathLike) -> tuple[Saved, Facts] | None:
    """The agent, and all that is recorded of it. None where there is no such file or folder."""
    path = Path(expanduser(spec))
    for name in _IN_A_RUN:
        if isfile(path / name):
            _refuse_if_resumed(path / name)
            return _with_facts(path / name)
    for file in (path, Path(f"{path}.zip")):  # SB3's `save` adds the suffix unasked
        if isfile(file):
            return _with_facts(file)
    run = path.parent if path.name in (*_IN_A_RUN, "model.zip") else path
    if kind_of(run) == RUN_FOLDER:
        raise InputError(f"the run in {run} is unfinished, so it has no agent. {_way_on(run)}")
    if os.fspath(spec) and isdir(path):
        _require_agent(path)
        raise InputError(f"{path} is a folder without an {_IN_A_RUN[0]}, not an agent")
    return None


def _with_facts(file: Path) -> tuple[Saved, Facts]:
    saved, members = _read(file), [member.filename for member in members_of(file)]
    is_of_run = file.name in _OF_A_RUN and isfile(file.with_name("run.json"))
    if isinstance(saved, OnnxPolicy) and (is_of_run or ONNX_IN_A_ZIP in members):
        saved.facts = saved.stated
    facts = saved.facts
    if FACTS_IN_A_ZIP in members:
        with refused_as(f"{file} is not a whole saved agent"):
            facts = Facts.from_data(json.loads(_member(file, FACTS_IN_A_ZIP))) | facts
    elif is_of_run and not getattr(saved, "trained_against", facts.trained_against):
        run = _facts_of_run(file.parent, set())  # earlier releases recorded them only there
        met = tuple(dict.fromkeys(run.trained_against + facts.trained_against))
        facts = run | facts | Facts(trained_against=met)
    return saved, facts


def _facts_of_run(folder: Path, seen: set[str]) -> Facts:
    """Its rules, and its opponents with those of each run that it started from."""
    record = folder / "run.json"
    if not isfile(record) or realpath(record) in seen:
        return Facts()
    with refused_as(f"{record} is not a whole record of a run, so its opponents are unknown"):
        run = json.loads(record.read_bytes())
        RUN.check(run["format"])
        rules = Rules().changed(run["settings"]["rules"])
        met, start = tuple(map(str, run["settings"]["opponents"])), run["settings"].get("init")
        start = Path(expanduser(start)) if start else None
    if start and (exists(start) or isfile(f"{start}.zip")):
        earlier = start if isdir(start) else start.parent
        met += _facts_of_run(earlier, {*seen, realpath(record)}).trained_against
    return Facts(rules, trained_against=met)


def _read(file: Path) -> Saved:
    """A file is known by its contents. Its suffix only words the error if it is damaged."""
    kind = _require_agent(file)
    if kind == SOLUTION.name:
        return HistoryTable.load(file)
    members = [member.filename for member in members_of(file)]
    if kind == ONNX_AGENT.name or (file.suffix == ".onnx" and not members):
        return OnnxPolicy.load(file)
    if ONNX_IN_A_ZIP in members:
        with refused_as(f"{file} is not a whole saved agent"):
            content = _member(file, ONNX_IN_A_ZIP)
        return OnnxPolicy(content, file)
    is_sb3 = kind in (SB3_ZIP, CHECKPOINT) or (file.suffix == ".zip" and "about.npy" not in members)
    return network_from_zip(file) if is_sb3 else Network.load(file)


def _member(file: Path, name: str) -> bytes:
    check_archive(file)
    with zipfile.ZipFile(file) as archive:
        return read_member(archive, name)


def _require_agent(path: Path) -> str | None:
    if (kind := kind_of(path)) in _ADVICE:
        raise InputError(f"{path} is {kind}, not an agent: {_ADVICE[kind]}")
    agents = AGENT.name, ONNX_AGENT.name, SOLUTION.name, SB3_ZIP, CHECKPOINT, RUN_FOLDER
    refuse_other_kinds(path, "an agent", *agents)
    return kind


def _refuse_if_resumed(agent: Path) -> None:
    """A run that was given more steps keeps its old agent until it has taken them."""
    run, is_stale = agent.parent, False
    with contextlib.suppress(Exception):  # an agent plays without its run's other files
        record = json.loads((run / "run.json").read_bytes())
        planned = record["starts"][-1].get("stopped_at", record["settings"]["steps"])
        is_stale = json.loads((run / "scores.json").read_bytes())["points"][-1]["steps"] < planned
    if is_stale:
        raise InputError(
            f"the run in {run} was resumed, and is unfinished. For its agent from before, give "
            f"{agent}. {_way_on(run)}"
        )


def _way_on(run: Path) -> str:
    checkpoint = run / "checkpoint.zip"
    now = f"Its checkpoint can play: give {checkpoint}" if isfile(checkpoint) else None
    return f"{now or 'It has no checkpoint yet'}. To finish it, train with --resume"
