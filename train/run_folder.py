"""A run's folder: what is kept in it, and how it is started, guarded and reopened."""

import contextlib
import csv
import importlib.metadata
import json
import os
import platform
import shlex
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from war_env.agents.archives import check_archive
from war_env.errors import InputError, whole_number
from war_env.files import PathLike, write_bytes, write_text
from war_env.formats import CHECKPOINT, RUN, RUN_RECORD, refuse_other_kinds
from war_env.train.muon.module.saved import ModuleWeights
from war_env.train.recipes import recipe_named
from war_env.train.runs.lock import held, require_unused, writing_to
from war_env.train.runs.ranks import RankLostError
from war_env.train.settings import OF_THE_MACHINE, Settings
from war_env.version import VERSION

if TYPE_CHECKING:
    from torch import Tensor

PROGRESS = "war_env/progress.json"  # inside the checkpoint
_KEYS = {"algo": str, "settings": dict, "starts": list}
_LIBRARIES = ("gymnasium", "numba", "numpy", "sb3-contrib", "stable-baselines3", "torch")
_MAY_CHANGE_ON_RESUME = ("steps", *OF_THE_MACHINE)


class Run:
    """The files of the run in `folder`, as paths. The trained agent is `agent`."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.record = self.folder / "run.json"
        self.checkpoint = self.folder / "checkpoint.zip"
        self.scores = self.folder / "scores.json"
        self.metrics = self.folder / "metrics.csv"
        self.curves = self.folder / "curves.png"
        self.tensorboard = self.folder / "tensorboard"
        self.model = self.folder / "model.zip"

    @property
    def agent(self) -> Path:
        """Written last, when the run has finished. A user's own module is saved as ONNX."""
        with contextlib.suppress(InputError):
            if self.read_record()["settings"].get("module"):
                return self.folder / "agent.onnx"
        return self.folder / "agent.npz"

    @property
    def started(self) -> bool:
        return os.path.isfile(self.record)  # noqa: PTH113 (Path's raises on a long name)

    @property
    def has_checkpoint(self) -> bool:
        return os.path.isfile(self.checkpoint)  # noqa: PTH113

    def steps_taken(self) -> int:
        """As of the last checkpoint."""
        if not self.has_checkpoint:
            return 0
        with opened_checkpoint(self.checkpoint) as (_, progress):
            return int(progress["steps"])

    def state_dict(self) -> dict[str, "Tensor"]:
        """The weights of a module's agent at the last checkpoint, for `load_state_dict`."""
        import torch

        if not ModuleWeights.are_in(self.checkpoint):
            raise InputError(f"{self.folder} has no checkpoint of a run with the setting module")
        tensors = ModuleWeights.load(self.checkpoint).tensors
        return {name: torch.tensor(values) for name, values in tensors.items()}

    def settings(self, recipe: type[Settings] | None = None) -> Settings:
        """`recipe` may be a user's own class, which has no entry among the recipes."""
        record = self.read_record()
        if recipe is None or recipe.algo != record["algo"]:
            recipe = recipe_named(record["algo"])
        return recipe.from_record(record["settings"])

    @contextlib.contextmanager
    def claimed(self, settings: Settings, resume: bool) -> Iterator[None]:
        """Hold the folder for this process alone, and record the settings and the command."""
        self._check(settings, resume)
        with held(self.folder), self._undone_on_failure():
            self._check(settings, resume)  # another process may have come and gone
            self._write_record(settings)
            yield

    @contextlib.contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        """An error before the next checkpoint leaves the folder as it was.

        Ctrl-C is no error, and nor is the loss of a rank: both leave a run to resume.
        """

        rewritten = self.record, self.metrics

        def checkpoint_version() -> object:
            found = self.has_checkpoint and self.checkpoint.stat()
            return found and (found.st_ino, found.st_mtime_ns)

        def own_files() -> set[Path]:
            logs = self.tensorboard.iterdir() if self.tensorboard.is_dir() else ()
            return {path for path in (*rewritten, self.tensorboard, *logs) if path.exists()}

        before, checkpoint = own_files(), checkpoint_version()
        with writing_to(self.folder):
            contents = {path: path.read_bytes() for path in rewritten if path in before}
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

    def _check(self, settings: Settings, resume: bool) -> None:
        if not self.started:
            require_unused(self.folder, "run")
            if resume and not self.folder.is_dir():
                raise InputError(f"there is no run to resume in {self.folder}")
        elif resume:
            self._refuse_changes(settings)
            if not self.has_checkpoint and (self.agent.exists() or self.model.exists()):
                raise InputError(
                    f"{self.checkpoint} is missing, so resuming would start from nothing and "
                    "overwrite the run's agent: use --init to go on from it in another folder"
                )
        else:
            raise InputError(
                f"{self.folder} already holds a run: add --resume to go on with it, "
                "or choose another folder"
            )

    def _refuse_changes(self, settings: Settings) -> None:
        stored = self.settings(type(settings))
        before = {"algo": stored.algo, **vars(stored)}
        after = {"algo": settings.algo, **vars(settings)}
        for name, value in before.items():
            if name not in _MAY_CHANGE_ON_RESUME and after[name] != value:
                raise InputError(
                    f"the run in {self.folder} has {name}={value!r}, "
                    f"so it cannot be resumed with {after[name]!r}"
                )
        # A run ends with a whole update, so it may have gone a little past its own `steps`.
        if settings.steps < min(taken := self.steps_taken(), stored.steps):
            raise InputError(
                f"the run in {self.folder} has already taken {taken} steps, "
                f"so it cannot end at {settings.steps}"
            )

    def read_record(self) -> dict[str, Any]:
        refuse_other_kinds(self.record, RUN_RECORD)
        with reading(self.record):
            record: dict[str, Any] = json.loads(self.record.read_bytes())
            RUN.check(record["format"])
            missing = [key for key, kind in _KEYS.items() if not isinstance(record.get(key), kind)]
            if missing:
                raise InputError(f"it lacks {', '.join(missing)}")
        return record

    def add_to_start(self, **facts: Any) -> None:
        record = self.read_record()
        record["starts"][-1] |= facts
        write_text(self.record, json.dumps(record, indent=2) + "\n")

    def _write_record(self, settings: Settings) -> None:
        starts = self.read_record()["starts"] if self.started else []
        versions = {"python": platform.python_version(), "war-env": VERSION}
        versions |= {name: importlib.metadata.version(name) for name in _LIBRARIES}
        start = {"command": shlex.join(sys.orig_argv), "versions": versions}
        record = {
            "format": RUN.version,
            "algo": settings.algo,
            "settings": asdict(settings),
            "starts": [*starts, start | settings.arithmetic()],
        }
        write_text(self.record, json.dumps(record, indent=2) + "\n")


@contextlib.contextmanager
def reading(path: Path, advice: str = "") -> Iterator[None]:
    """What a missing or damaged text file raises in the block is put down to that file."""
    try:
        yield
    except (OSError, LookupError, RecursionError, TypeError, ValueError, csv.Error) as error:
        raise InputError(f"cannot read {path}: {error}{advice}") from error


@contextlib.contextmanager
def opened_checkpoint(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    """The archive and its progress. Whatever goes wrong in the block is put down to the file."""
    refuse_other_kinds(path, CHECKPOINT)
    check_archive(path)
    try:
        with zipfile.ZipFile(path) as archive:
            progress = json.loads(archive.read(PROGRESS))
            progress["steps"] = whole_number("its steps", progress["steps"], 0)
            yield archive, progress
    except Exception as error:  # a damaged archive can raise nearly anything
        reason = str(error).partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"cannot resume from {path}: {reason}") from error
