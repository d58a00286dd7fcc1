"""A line on the terminal when the first kernel compiles, which takes seconds."""

import sys

from numba.core import event

_NOTICE = "Compiling for this machine. It takes some seconds, the first time only."


class _Notice(event.Listener):  # type: ignore[misc]
    """Numba sends its event on a cache miss alone."""

    shown = False

    def on_start(self, started: event.Event) -> None:
        module = str(started.data["dispatcher"].py_func.__module__)
        if module.startswith("war_env.") and not self.shown:
            self.shown = True
            print(_NOTICE, file=sys.stderr, flush=True)

    def on_end(self, ended: event.Event) -> None:
        pass


def announce_compiling() -> None:
    event.register("numba:compile", _Notice())
