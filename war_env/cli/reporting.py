"""What the measuring commands share: a progress bar, their output, and the command to repeat."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from war_env.engine.rules import Rules
from war_env.errors import InputError
from war_env.files import check_writable, is_stream, write_text

if TYPE_CHECKING:
    from rich.progress import ProgressColumn

Output = tuple[Path | None, Callable[[], str]]  # a file, if it was asked for, and its text

_ASCII = str.maketrans("±…█", "~~#")


def check_outputs(*paths: Path | None, inputs: Sequence[str | Path] = ()) -> None:
    """Before any game is played."""
    # A folder stands for the agent, the record or the sweep in it, and for the run's other weights.
    inner = ("", "agent.npz", "agent.onnx", "checkpoint.zip", "model.zip", "run.json", "sweep.json")
    read = [Path(path, name) for path in filter(None, inputs) for name in inner]
    read += [Path(str(path).rpartition(":")[0] + end) for path in inputs for end in ("", ".py")]
    used = {os.path.realpath(path) for path in read if os.path.isfile(path)}  # noqa: PTH113
    for path in filter(None, paths):
        check_writable(path)
        if os.path.realpath(path) in used:
            raise InputError(f"cannot write {path}: this command already uses that file")
        if not is_stream(path):
            used.add(os.path.realpath(path))


@contextlib.contextmanager
def live_bar(
    *columns: "str | ProgressColumn", transient: bool = True
) -> Iterator[Callable[..., None]]:
    """Yields a bar's `update`. It shows on a terminal only, and not before the first update."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(*columns, console=console, transient=transient, redirect_stdout=False)
    task = bar.add_task("", total=None)

    def update(**fields: Any) -> None:
        bar.update(task, **fields)
        if console.is_terminal and not bar.live.is_started:
            started.enter_context(bar)
            console.show_cursor()  # Ctrl-C may end the process before Rich can bring it back

    with contextlib.ExitStack() as started:
        yield update


@contextlib.contextmanager
def progress_bar(label: str = "Playing") -> Iterator[Callable[[int, int], None]]:
    """Gone when the games are over."""
    with live_bar() as update:
        update(description=label)
        yield lambda done, total: update(completed=done, total=total)


def show(text: str) -> None:
    from rich.console import Console

    print(text.translate(_ASCII) if Console().options.ascii_only else text, flush=True)


def deliver_report(
    text: str, data: dict[str, Any], json: Path | None, csv: Path | None = None, *others: Output
) -> None:
    """Write the files that were asked for and show the text, even if one of the two fails."""
    from war_env.arena.report_data import to_csv, to_json

    files: list[Output] = [(json, lambda: to_json(data)), (csv, lambda: to_csv(data)), *others]
    try:
        for path, content in files:
            if path:
                write_text(path, content())
    finally:
        show(text)


def deliver_exact(text: str, data: dict[str, Any], out: Path | None, json: Path | None) -> None:
    """The report of a solution or a best response, which is saved in `out`."""
    from war_env.arena.reports.terminal import paragraph
    from war_env.arena.reports.wording import describe_rules

    title = f"{describe_rules(Rules(**data['rules']))}: {data['histories']:,} histories"
    parts = [title, text, f"Saved as the agent {out}"] if out else [title, text]
    deliver_report("\n\n".join(map(paragraph, parts)), data, json)


def run_record(
    command: str, agents: Sequence[str], rules: Rules, options: Mapping[str, Any]
) -> dict[str, Any]:
    """The options that decide a result, and the command line that gives it again."""
    from war_env.arena.reports.wording import command_line

    return {**options, "command": command_line(command, agents, rules, options)}
