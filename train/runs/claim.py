"""Starting a run in a folder, or going on with the one that is there."""

import contextlib
import importlib.metadata
import json
import os
import platform
import shlex
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from war_env.errors import InputError
from war_env.files import write_bytes, write_text
from war_env.formats import RUN
from war_env.train.run_folder import Run
from war_env.train.runs.lock import held, require_unused, writing_to
from war_env.train.runs.ranks import RankLostError
from war_env.train.settings import OF_THE_MACHINE, Settings
from war_env.version import VERSION

Resume = bool | Literal["auto"]

_LIBRARIES = ("gymnasium", "numba", "numpy", "sb3-contrib", "stable-baselines3", "torch")
_MAY_CHANGE_ON_RESUME = ("steps", *OF_THE_MACHINE)


@contextlib.contextmanager
def claimed(run: Run, settings: Settings, resume: Resume) -> Iterator[None]:
    """Hold the folder for this process alone, if a run with these settings may use it."""
    if not os.path.isdir(run.folder):  # noqa: PTH112 (Path's raises on a long name)
        require_unused(run.folder, "run")
        if resume is True:
            raise InputError(f"there is no run to resume in {run.folder}")
    # The lock comes first, since its holder may be writing what the checks read.
    with held(run.folder), _undone_on_failure(run):
        if not run.started:
            require_unused(run.folder, "run")
        elif resume:
            _require_resumable(run, settings)
        else:
            raise InputError(
                f"{run.folder} already holds a run: add --resume to go on with it, "
                "or choose another folder"
            )
        yield


def record_start(run: Run, settings: Settings, **facts: Any) -> None:
    versions = {"python": platform.python_version(), "war-env": VERSION}
    versions |= {name: importlib.metadata.version(name) for name in _LIBRARIES}
    start = {"command": shlex.join(sys.orig_argv), "versions": versions, **settings.arithmetic()}
    record = {
        "format": RUN.version,
        "algo": settings.algo,
        "settings": asdict(settings),
        "champion": run.champions()[0],
        "starts": [*(run.read_record()["starts"] if run.started else ()), start | facts],
    }
    write_text(run.record, json.dumps(record, indent=2) + "\n")


def record_stop(run: Run, steps: int) -> None:
    record = run.read_record()
    record["starts"][-1]["stopped_at"] = steps
    write_text(run.record, json.dumps(record, indent=2) + "\n")


def _require_resumable(run: Run, settings: Settings) -> None:
    stored = run.settings(type(settings))
    before, after = ({"algo": each.algo, **each.values()} for each in (stored, settings))
    for name in before | after:
        old, new = (repr(each[name]) if name in each else "(unset)" for each in (before, after))
        if name not in _MAY_CHANGE_ON_RESUME and before.get(name, ...) != after.get(name, ...):
            raise InputError(
                f"the run in {run.folder} has {name}={old}, so it cannot be resumed with {new}"
            )
    # A run ends with a whole update, so it may have gone a little past its own `steps`.
    if settings.steps < min(taken := run.steps_taken(), stored.steps):
        raise InputError(
            f"the run in {run.folder} has already taken {taken} steps, "
            f"so it cannot end at {settings.steps}"
        )
    if not run.has_checkpoint and (run.agent.exists() or run.model.exists()):
        raise InputError(
            f"{run.checkpoint} is missing, so resuming would start from nothing and "
            "overwrite the run's agent: use --init to go on from it in another folder"
        )


@contextlib.contextmanager
def _undone_on_failure(run: Run) -> Iterator[None]:
    """An error before the next checkpoint leaves the folder as it was.

    Ctrl-C is no error, and nor is the loss of a rank: both leave a run to resume.
    """

    def checkpoint_version() -> object:
        found = run.has_checkpoint and run.checkpoint.stat()
        return found and (found.st_ino, found.st_mtime_ns)

    def own_files() -> set[Path]:
        paths = run.record, run.metrics, run.tensorboard, *run.tensorboard.glob("*")
        return set(filter(Path.exists, paths))

    before, checkpoint = own_files(), checkpoint_version()
    with writing_to(run.folder):
        contents = {path: path.read_bytes() for path in before & {run.record, run.metrics}}
    try:
        yield
    except Exception as error:
        if checkpoint_version() == checkpoint and not isinstance(error, RankLostError):
            with contextlib.suppress(OSError, InputError):
                for path in sorted(own_files() - before, reverse=True):
                    path.rmdir() if path.is_dir() else path.unlink()
                for path, content in contents.items():
                    if content != path.read_bytes():
                        write_bytes(path, content)
        raise
