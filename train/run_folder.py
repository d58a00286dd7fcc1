"""A run's folder: its files, and how they are read."""

import contextlib
import csv
import json
import os
import shlex
import zipfile
from collections import ChainMap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from war_env.agents.adapters.importing import StoredName
from war_env.agents.archives import check_archive
from war_env.agents.loading import CHAMPIONS, NEWEST_CHAMPION
from war_env.errors import InputError, one_of, whole_number
from war_env.files import PathLike
from war_env.formats import CHECKPOINT, RUN, RUN_RECORD, refuse_other_kinds
from war_env.train.muon.module.saved import ModuleWeights
from war_env.train.recipes import recipe_named
from war_env.train.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor

PROGRESS = "war_env/progress.json"  # inside the checkpoint
_KEYS = {"algo": str, "settings": dict, "starts": list}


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
        if not ModuleWeights.are_in(self.checkpoint):
            raise InputError(f"{self.folder} has no checkpoint of a run with the setting module")
        return ModuleWeights.load(self.checkpoint).state_dict()

    def settings(self, recipe: type[Settings] | None = None) -> Settings:
        """Anyone may have written the record, so the code that these name is never imported.

        `recipe` may be a user's own class, which has no entry among the recipes.
        """
        record = self.read_record()
        if recipe is None or recipe.algo != record["algo"]:
            recipe = recipe_named(record["algo"])
        settings = recipe().changed(recipe.before_it_existed | record["settings"])
        if "champion" not in record:  # the first releases recorded the name as it was typed
            settings = settings.versioned(*self.champions())
        flags = shlex.join(word for name in settings.opponents for word in ("--opponent", name))
        stored = {"opponents": [_stored(name, flags) for name in settings.opponents]}
        for name in ("init", "module"):
            if value := getattr(settings, name):
                stored[name] = _stored(value, f"--set {name}={shlex.quote(value)}")
        return settings.changed(stored)

    def champions(self) -> tuple[str, str]:
        """What the name "champion" stands for in this run: as an opponent, and as its `init`."""
        if not self.started:
            return NEWEST_CHAMPION, NEWEST_CHAMPION
        record = self.read_record()
        with reading(self.record):
            # The first three releases did not say. Each is known by a key that it added.
            added = "sparring_weight" in record["settings"], "ranks" in ChainMap(*record["starts"])
            name = one_of("champion", record.get("champion", CHAMPIONS[sum(added)]), CHAMPIONS)
        cannot_start = name == "champion-v2" and record["settings"].get("observation") == "memory"
        return name, "champion-v1" if cannot_start else name

    def read_record(self) -> dict[str, Any]:
        refuse_other_kinds(self.record, RUN_RECORD)
        with reading(self.record):
            record: dict[str, Any] = json.loads(self.record.read_bytes())
            RUN.check(record["format"])
            missing = [key for key, kind in _KEYS.items() if not isinstance(record.get(key), kind)]
            if missing:
                raise InputError(f"it lacks {', '.join(missing)}")
        return record


def _stored(name: str, flags: str) -> Any:
    stored = StoredName(name)
    stored.again = f"give {flags} again"
    return stored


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
        reason = str(error).partition("\n")[0][:400] or type(error).__name__
        raise InputError(f"cannot resume from {path}: {reason}") from error
