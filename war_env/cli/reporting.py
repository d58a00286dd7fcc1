"""What the measuring commands share: a progress bar, their output, and the command to repeat."""

import contextlib
import os
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from war_env.errors import InputError
from war_env.files import check_writable, is_stream, write_text

if TYPE_CHECKING:
    from war_env.engine.rules import Rules

Json = Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Write JSON.")]
Csv = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write CSV.")]
Latex = Annotated[
    Path | None, typer.Option("--latex", metavar="FILE", help="Write a LaTeX table (booktabs).")
]

_ASCII = str.maketrans("±…█", "~~#")


def check_outputs(*paths: Path | None, inputs: Sequence[str | Path] = ()) -> None:
    """Before any game is played."""
    # A folder stands for the agent or the sweep that is read from it.
    inner = ("", "agent.npz", "sweep.json")
    read = (Path(path, name) for path in filter(None, inputs) for name in inner)
    used = {os.path.realpath(path) for path in read if os.path.isfile(path)}  # noqa: PTH113
    for path in filter(None, paths):
        check_writable(path)
        if os.path.realpath(path) in used:
            raise InputError(f"cannot write {path}: this command already uses that file")
        if not is_stream(path):
            used.add(os.path.realpath(path))


@contextlib.contextmanager
def progress_bar(label: str = "Playing") -> Iterator[Callable[[int, int], None]]:
    """Shown on a terminal only, and gone when the games are over."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, redirect_stdout=False)
    with bar if console.is_terminal else contextlib.nullcontext():
        console.show_cursor()  # Ctrl-C may end the process before Rich can bring it back
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def show(text: str) -> None:
    try:
        "±…█".encode(sys.stdout.encoding or "utf-8")
    except UnicodeEncodeError:
        text = text.translate(_ASCII)
    print(text, flush=True)


def deliver(text: str, *files: tuple[Path | None, Callable[[], str]]) -> None:
    """Write the files that were asked for and show the text, even if one of the two fails."""
    try:
        for path, content in files:
            if path:
                write_text(path, content())
    finally:
        show(text)


def run_record(
    command: str, agents: Sequence[str], rules: "Rules", options: Mapping[str, Any]
) -> dict[str, Any]:
    """The options that decide a result, and the command line that gives it again."""
    from war_env.arena.reports.wording import nearest_game

    game, changes = nearest_game(rules)
    words = ["war-env", command]
    for name, value in {"game": game, "rule": changes, **options}.items():
        flag = "--" + name.replace("_", "-")
        for each in value if isinstance(value, list) else [value]:
            if each is not None and each is not False:
                words += [flag] if each is True else [flag, str(each)]
    if any(agent.startswith("-") for agent in agents):
        words.append("--")
    return {**options, "command": shlex.join([*words, *agents])}
