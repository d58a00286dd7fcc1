"""A run's folder: what is kept in it, and how it is started, guarded and reopened."""

import contextlib
import importlib.metadata
import json
import platform
import shlex
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from war_env.errors import InputError
from war_env.files import DRAFT_SUFFIX, PathLike, write_text
from war_env.train.recipes import make_settings
from war_env.train.settings import Settings
from war_env.version import VERSION

FORMAT = 1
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
        self._lock = self.folder / ".lock"

    def settings(self) -> Settings:
        record = self._read_record()
        return make_settings(record["algo"], record["settings"])

    @contextlib.contextmanager
    def claimed(self, settings: Settings, resume: bool) -> Iterator[None]:
        """Hold the folder for this process alone, and record the settings and the command."""
        self._check(settings, resume)
        with contextlib.ExitStack() as held:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(self._lock, timeout=0))
            except Timeout:
                raise InputError(f"another process is training in {self.folder}") from None
            except OSError as error:
                raise InputError(f"cannot write to {self.folder}: {error.strerror}") from error
            self._check(settings, resume)  # another process may have come and gone
            for draft in self.folder.glob(f".*{DRAFT_SUFFIX}"):  # left by a kill
                draft.unlink()
            self._write_record(settings)
            yield

    def _check(self, settings: Settings, resume: bool) -> None:
        if self.record.is_file():
            if not resume:
                raise InputError(
                    f"{self.folder} already holds a run: add --resume to go on with it, "
                    "or choose another folder"
                )
            self._refuse_changes(settings)
        elif resume and not self.folder.is_dir():
            raise InputError(f"there is no run to resume in {self.folder}")
        elif self.folder.is_dir() and any(
            entry != self._lock and entry.suffix != DRAFT_SUFFIX for entry in self.folder.iterdir()
        ):
            raise InputError(f"{self.folder} is not empty and holds no run: choose another folder")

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

    def _read_record(self) -> dict[str, Any]:
        try:
            record: dict[str, Any] = json.loads(self.record.read_bytes())
            found = record["format"]
            missing = {"algo", "settings", "starts"} - set(record)
        except (OSError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"cannot read {self.record}: {error}") from error
        if found != FORMAT:
            raise InputError(
                f"{self.record} has format {found} and this release reads format {FORMAT}: "
                "upgrade war-env"
            )
        if missing:
            raise InputError(f"cannot read {self.record}: it lacks {', '.join(sorted(missing))}")
        return record

    def _write_record(self, settings: Settings) -> None:
        starts = self._read_record()["starts"] if self.record.is_file() else []
        versions = {"python": platform.python_version(), "war-env": VERSION}
        versions |= {name: importlib.metadata.version(name) for name in _LIBRARIES}
        record = {
            "format": FORMAT,
            "algo": settings.algo,
            "settings": asdict(settings),
            "starts": [*starts, {"command": shlex.join(sys.orig_argv), "versions": versions}],
        }
        write_text(self.record, json.dumps(record, indent=2) + "\n")
