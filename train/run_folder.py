"""A run's folder: what is kept in it, and how it is started, guarded and reopened."""

import contextlib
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
from typing import Any

from war_env.errors import InputError
from war_env.files import PathLike, write_text
from war_env.train.folders import held, require_unused
from war_env.train.recipes import make_settings
from war_env.train.settings import Settings
from war_env.version import VERSION

FORMAT = 1
PROGRESS = "war_env/progress.json"  # inside the checkpoint
_KEYS = {"algo": str, "settings": dict, "starts": list}
_LIBRARIES = ("gymnasium", "numba", "numpy", "sb3-contrib", "stable-baselines3", "torch")
_MAY_CHANGE_ON_RESUME = ("steps", "device", "threads", "checkpoint_seconds")


class Run:
    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.record = self.folder / "run.json"
        self.checkpoint = self.folder / "checkpoint.zip"
        self.scores = self.folder / "scores.json"
        self.curves = self.folder / "curves.png"
        self.tensorboard = self.folder / "tensorboard"
        self.model = self.folder / "model.zip"
        self.agent = self.folder / "agent.npz"  # written last, when the run has finished

    @property
    def started(self) -> bool:
        return os.path.isfile(self.record)  # noqa: PTH113 (Path's raises on a long name)

    def steps_taken(self) -> int:
        """As of the last checkpoint."""
        try:
            with zipfile.ZipFile(self.checkpoint) as archive:
                return int(json.loads(archive.read(PROGRESS))["steps"])
        except FileNotFoundError:
            return 0
        except (OSError, LookupError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"cannot resume from {self.checkpoint}: {error}") from error

    def settings(self) -> Settings:
        record = self._read_record()
        return make_settings(record["algo"], record["settings"])

    @contextlib.contextmanager
    def claimed(self, settings: Settings, resume: bool) -> Iterator[None]:
        """Hold the folder for this process alone, and record the settings and the command."""
        self._check(settings, resume)
        with held(self.folder):
            self._check(settings, resume)  # another process may have come and gone
            self._write_record(settings)
            yield

    def _check(self, settings: Settings, resume: bool) -> None:
        if not self.started:
            require_unused(self.folder, "run")
            if resume and not self.folder.is_dir():
                raise InputError(f"there is no run to resume in {self.folder}")
        elif resume:
            self._refuse_changes(settings)
        else:
            raise InputError(
                f"{self.folder} already holds a run: add --resume to go on with it, "
                "or choose another folder"
            )

    def _refuse_changes(self, settings: Settings) -> None:
        stored = self.settings()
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

    def _read_record(self) -> dict[str, Any]:
        try:
            record: dict[str, Any] = json.loads(self.record.read_bytes())
            found = record["format"]
            missing = [key for key, kind in _KEYS.items() if not isinstance(record.get(key), kind)]
        except (OSError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"cannot read {self.record}: {error}") from error
        if found != FORMAT:
            raise InputError(
                f"{self.record} has format {found} and this release reads format {FORMAT}: "
                "upgrade war-env"
            )
        if missing:
            raise InputError(f"cannot read {self.record}: it lacks {', '.join(missing)}")
        return record

    def _write_record(self, settings: Settings) -> None:
        starts = self._read_record()["starts"] if self.started else []
        versions = {"python": platform.python_version(), "war-env": VERSION}
        versions |= {name: importlib.metadata.version(name) for name in _LIBRARIES}
        record = {
            "format": FORMAT,
            "algo": settings.algo,
            "settings": asdict(settings),
            "starts": [*starts, {"command": shlex.join(sys.orig_argv), "versions": versions}],
        }
        write_text(self.record, json.dumps(record, indent=2) + "\n")
