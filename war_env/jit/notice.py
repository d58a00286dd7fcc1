"""A line on the terminal while a kernel compiles, which takes seconds."""

import math
import sys
import time

from numba.core import event

_NOTICE = "Compiling for this machine. It takes some seconds, the first time only."
_PAUSE_SECONDS = 1.0  # compilations that are closer than this share one line


class _Notice(event.Listener):  # type: ignore[misc]
    """Numba sends its event on a cache miss alone, and again for each helper inside a kernel."""

    def __init__(self) -> None:
        self._depth, self._ended = 0, -math.inf

    def on_start(self, started: event.Event) -> None:
        ours = str(started.data["dispatcher"].py_func.__module__).startswith("war_env.")
        if ours and not self._depth and time.monotonic() - self._ended > _PAUSE_SECONDS:
            print(_NOTICE, file=sys.stderr, flush=True)
        self._depth += 1

    def on_end(self, ended: event.Event) -> None:
        self._depth, self._ended = self._depth - 1, time.monotonic()


def announce_compiling() -> None:
    event.register("numba:compile", _Notice())
