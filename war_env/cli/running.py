"""How every command starts and ends: mistakes get one message, and Ctrl-C is prompt."""

import io
import os
import signal
import socket
import sys
import threading
import time

import typer

from war_env.errors import InputError, MissingExtraError
from war_env.files import discard_drafts
from war_env.text import printable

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
