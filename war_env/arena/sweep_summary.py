"""A sweep's folder, read as methods that each have several runs."""

import json
import os
import warnings
from pathlib import Path

from war_env.agents.adapters.importing import StoredName
from war_env.arena.reports.wording import describe_rules
from war_env.engine.rules import Rules
from war_env.errors import InputError
from war_env.formats import SWEEP, SWEEP_SUMMARY, refuse_other_kinds

SUMMARY = "sweep.json"


def is_sweep(spec: object) -> bool:
    # Not Path's is_file, which raises on a long name.
    return isinstance(spec, str | os.PathLike) and os.path.isfile(_summary(spec))  # noqa: PTH113


def read_sweep(
    folder: str | os.PathLike[str], rules: Rules | None, allow_other_rules: bool
) -> dict[str, list[StoredName]]:
    """Each finished run's folder by its settings' label. If some have `rules`, only those."""
    file = _summary(folder)
    refuse_other_kinds(file, SWEEP_SUMMARY)
    try:
        summary = json.loads(file.read_bytes())
        SWEEP.check(summary["format"])
        settings = [(each, Rules(**each["settings"]["rules"])) for each in summary["settings"]]
        games = dict.fromkeys(own for _, own in settings)
        keep_all = allow_other_rules or rules not in games
        runs = {
            str(each["label"]): [StoredName(file.parent / run["folder"]) for run in each["runs"]]
            for each, own in settings
            if keep_all or own == rules
        }
        if not any(runs.values()):
            raise InputError("it lists no finished run. Run the sweep again to finish it")
    except (OSError, LookupError, TypeError, ValueError, RecursionError) as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"cannot read {file}: {cause}") from error
    if len(games) > 1 and rules is None and not allow_other_rules:
        listed = " and ".join(map(describe_rules, games))
        raise InputError(f"{folder} has runs of {listed}: choose with rules (--game, --rule)")
    for label in [label for label, own in runs.items() if not own]:
        warnings.warn(f"{label!r} in {file} has no finished run, and is left out", stacklevel=2)
        del runs[label]
    return runs


def _summary(folder: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(folder), SUMMARY)  # noqa: PTH111 (Path's raises on an unknown user)
