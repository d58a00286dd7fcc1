"""The `war-env` program: its commands, one message for a mistake, and a prompt, tidy stop."""

import contextlib
import importlib
import io
import os
import signal
import sys
import threading
import warnings
from types import FrameType
from typing import NoReturn

import typer

from war_env.errors import InputError, MissingExtraError
from war_env.machine import rank_count
from war_env.text import printable
from war_env.version import VERSION

# Each is the function of that name in the module of that name. `--help` lists them in this order.
_LEARNING = ("demo", "train", "exploit", "solve", "sweep")
_MEASURING = ("grade", "evaluate", "benchmark", "compare", "record", "simulate")
COMMANDS = (*_LEARNING, *_MEASURING, "agents", "export", "play", "watch")
_TRAIN_ALONE = ("demo", "exploit", "sweep")

_GRACE_SECONDS = 0.6
_SIGNALLED = 128  # plus its number, the status of a process that a signal stopped
_STOPS = "SIGINT", "SIGTERM", "SIGHUP"


def new_app() -> typer.Typer:
    # Plain help: Rich's takes longer to import than the rest of the program.
    return typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


app = new_app()
for _name in COMMANDS:
    app.command()(getattr(importlib.import_module(f"war_env.cli.{_name}"), _name))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"war-env {VERSION}")
        raise typer.Exit


@app.callback()
def _about(
    context: typer.Context,
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Train, evaluate, watch and play agents for the card game War."""
    if context.invoked_subcommand in _TRAIN_ALONE and rank_count() > 1:
        from war_env.train.runs.ranks import require_one_rank  # late, since it is slow to import

        require_one_rank(context.invoked_subcommand)


def main() -> None:
    run(app)


def run(app: typer.Typer) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for stop in signal.Signals:
        if stop.name in _STOPS and signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
            signal.signal(stop, _stop)
    warnings.formatwarning = _warning_line
    asks_for_help = len(sys.argv) < 2 or {"--help", "--version"} & set(sys.argv)
    if sys.stderr and sys.stderr.isatty() and not asks_for_help:  # Numba is slow to import
        from war_env.jit.notice import announce_compiling

        announce_compiling()
    try:
        try:
            app()
        finally:
            _flush_output()
    except (InputError, MissingExtraError) as error:
        _fail(str(error))
    except OSError as error:  # such as a full disk behind standard output
        _fail(": ".join(str(part) for part in (error.filename, error.strerror or error) if part))
    except MemoryError as error:
        _fail(f"out of memory. {error}".strip())


def _fail(message: str) -> NoReturn:
    with contextlib.suppress(OSError):
        print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(2)


def _flush_output() -> None:
    """Fail now if it cannot be written, and not once more as Python exits."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # a reader such as `head` may leave early
            raise InputError(f"cannot write to standard output: {error.strerror}") from error


def _warning_line(
    message: object, category: type, filename: str, lineno: int, line: str | None = None
) -> str:
    where = "" if issubclass(category, UserWarning) else f" ({filename}:{lineno})"
    return printable(f"Warning: {message}{where}") + "\n"


class _Stopped(SystemExit):
    """A signal's exit, which is never taken for an agent's own `sys.exit`."""


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    """Unwind. The timer ends a process that a compiler or a busy thread keeps from doing so."""
    timer = threading.Timer(_GRACE_SECONDS, os._exit, [_SIGNALLED + number])
    timer.daemon = True
    timer.start()
    raise KeyboardInterrupt if number == signal.SIGINT else _Stopped(_SIGNALLED + number)
