"""A sweep's folder, read as methods that each have several runs."""

import json
import os
import warnings
from pathlib import Path

from war_env.engine.rules import Rules
from war_env.errors import InputError
from war_env.formats import SWEEP, SWEEP_SUMMARY, refuse_other_kinds

SUMMARY = "sweep.json"


def is_sweep(spec: object) -> bool:
    # Not Path's is_file, which raises on a long name.
    return isinstance(spec, str | os.PathLike) and os.path.isfile(_summary(spec))  # noqa: PTH113


def read_sweep(folder: str | os.PathLike[str]) -> tuple[dict[str, list[str]], Rules]:
    """Each finished run's folder by the label of its settings, and the first settings' rules."""
    file = _summary(folder)
    refuse_other_kinds(file, SWEEP_SUMMARY)
    try:
        summary = json.loads(file.read_bytes())
        SWEEP.check(summary["format"])
        runs = {
            str(setting["label"]): [str(file.parent / run["folder"]) for run in setting["runs"]]
            for setting in summary["settings"]
        }
        if not any(runs.values()):
            raise InputError("it lists no finished run. Run the sweep again to finish it")
        rules = Rules(**summary["settings"][0]["settings"]["rules"])
    except (OSError, LookupError, TypeError, ValueError, RecursionError) as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"cannot read {file}: {cause}") from error
    for label in [label for label, own in runs.items() if not own]:
        warnings.warn(f"{label!r} in {file} has no finished run, and is left out", stacklevel=2)
        del runs[label]
    return runs, rules


def _summary(folder: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(folder), SUMMARY)  # noqa: PTH111 (Path's raises on an unknown user)
