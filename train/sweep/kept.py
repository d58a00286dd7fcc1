"""Which folder of a sweep belongs to which settings."""

import contextlib
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from war_env.errors import InputError
from war_env.train.runs.folder import Run
from war_env.train.settings import Settings


def folder_name(settings: Settings, contents: Sequence[bytes], out: Path | None = None) -> str:
    """A hash of the settings and of the agents' `contents`, unless `out` keeps such runs already.

    A hash changes when a recipe gains a setting. So a kept run is known by its own record:
    that must give these settings today, and must give the folder's name as it was written.
    """
    for record in sorted(out.glob("*/seed-*/run.json")) if out else ():
        run, name = Run(record.parent), record.parent.parent.name
        with contextlib.suppress(InputError):  # it is reported if the run turns out to be needed
            if (
                name == _name(settings.algo, run.read_record()["settings"], contents)
                and run.settings(type(settings)).changed({"seed": settings.seed}) == settings
            ):
                return name
    return _name(settings.algo, asdict(settings), contents)


def _name(algo: str, settings: Mapping[str, Any], contents: Sequence[bytes]) -> str:
    described = json.dumps({**settings, "seed": None}).encode()
    return f"{algo}-{hashlib.sha256(b''.join([described, *contents])).hexdigest()[:10]}"
