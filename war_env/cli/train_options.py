"""What the commands that train share: their settings, and a progress bar."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from war_env.cli.options import split_assignment
from war_env.cli.reporting import live_bar
from war_env.engine.rules import Rules
from war_env.errors import InputError
from war_env.text import printable

if TYPE_CHECKING:
    from war_env.train.settings import Settings

_LOG_LINES = 10


def setting_changes(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    """The settings that `--set` and the flags that were given change."""
    return {name: values[-1] for name, values in setting_axes(assignments, **flags).items()}


def setting_axes(assignments: list[str] | None, **flags: Any) -> dict[str, list[Any]]:
    """The same, with every value of a field that is repeated."""
    given = {name: [value] for name, value in flags.items() if value is not None}
    axes: dict[str, list[Any]] = {}
    for assignment in assignments or ():
        field, text = split_assignment("--set", assignment)
        if field == "rules":
            raise InputError("--set cannot change the rules: use --game and --rule")
        if field in given:
            raise InputError(f"{field} is given both by --set and by its own option: keep one")
        axes.setdefault(field, []).append(text)
    return axes | given


def training_game(agents: list[Any]) -> Rules:
    """With no `--game`: that of the first `init` or opponent to have its own."""
    from war_env.agents.loading import own_rules

    return own_rules([each for each in agents if each and each != "self"]) or Rules()


def resumed_settings(out: Path | None, resume: bool, algo: str | None) -> "Settings | None":
    """The settings of the run to go on with, which options that are left out keep."""
    from war_env.train.recipes import recipe_named
    from war_env.train.run_folder import Run

    if not (resume and out and Run(out).started):
        return None
    stored = Run(out).settings()
    if algo and recipe_named(algo).algo != stored.algo:
        raise InputError(f"the run in {out} uses {stored.algo}, not {algo}")
    return stored


@contextlib.contextmanager
def training_bar(total: int) -> Iterator[Callable[[int, str], None]]:
    """A bar on a terminal, and a few plain lines in a log."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    columns = (
        "Training",
        progress.BarColumn(bar_width=24),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        progress.TextColumn("{task.description}", markup=False),
    )
    lines = 0

    def show(steps: int, note: str) -> None:
        nonlocal lines
        update(completed=steps, total=total, description=printable(note))
        if not console.is_terminal and steps * _LOG_LINES // total > lines:
            lines = steps * _LOG_LINES // total
            console.print(f"Training: {steps:,} of {total:,} steps. {printable(note)}")

    with live_bar(*columns, transient=False) as update:
        yield show
