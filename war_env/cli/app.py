"""The `war-env` program: its commands, one message for a mistake, and a prompt Ctrl-C."""

import io
import os
import signal
import socket
import sys
import threading
import time

import typer

from war_env.cli.agents import agents
from war_env.cli.benchmark import benchmark
from war_env.cli.demo import demo
from war_env.cli.evaluate import evaluate
from war_env.cli.exploit import exploit
from war_env.cli.play import play
from war_env.cli.simulate import simulate
from war_env.cli.sweep import sweep
from war_env.cli.train import train
from war_env.cli.watch import watch
from war_env.errors import InputError, MissingExtraError
from war_env.files import discard_drafts
from war_env.text import printable
from war_env.version import VERSION

_GRACE_SECONDS = 0.6
_INTERRUPTED = 130


def new_app() -> typer.Typer:
    # Plain help: Rich's takes longer to import than the rest of the program.
    return typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


app = new_app()
for _command in (demo, train, exploit, sweep, evaluate, benchmark, simulate, agents, play, watch):
    app.command()(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"war-env {VERSION}")
        raise typer.Exit


@app.callback()
def _about(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Train, evaluate, watch and play agents for the card game War."""


def main() -> None:
    run(app)


def run(app: typer.Typer) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    _watch_for_interrupt()
    try:
        app()
    except (InputError, MissingExtraError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)


def _watch_for_interrupt() -> None:
    """Python cannot raise KeyboardInterrupt inside a compiler or a kernel, so a thread backs it."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)

    def watch() -> None:
        with reader, writer:
            while reader.recv(1) != bytes([signal.SIGINT]):
                pass
            time.sleep(_GRACE_SECONDS)
            discard_drafts()
            os._exit(_INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()
