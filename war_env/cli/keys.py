"""Keys from a keyboard, one press at a time, or from piped input."""

import os
import re
import sys
from collections.abc import Iterator

import typer

ENTER = " "  # Enter, the space bar and an empty line are all this key
_END_OF_INPUT = "\x04"
# Arrow and function keys, on POSIX and then on Windows. They hold digits, which would play cards.
_SPECIAL_KEY = re.compile(r"\x1b(\[[\d;]*|O)?.?|[\x00\xe0].?")


def read_keys(known: str) -> Iterator[str]:
    """Lower-case keys, until the input ends. A piped word that is not all `known` comes whole."""
    if sys.stdin is None:
        return iter(())
    return _pressed() if sys.stdin.isatty() else _piped(known)


def _piped(known: str) -> Iterator[str]:
    for line in sys.stdin.buffer:
        for word in line.decode("utf-8-sig", "replace").lower().split() or [ENTER]:
            yield from word if set(word) <= set(known) else [word]


def _pressed() -> Iterator[str]:
    while burst := _wait_for_press():
        for key in _SPECIAL_KEY.sub("", burst).lower():
            if key == _END_OF_INPUT:
                return
            yield ENTER if key.isspace() else key


def _wait_for_press() -> str:
    """What has been typed, or "" at the end of input.

    The terminal is changed only during the wait, when Ctrl-C unwinds at once. So the watchdog
    in `app`, which exits without unwinding, never leaves it changed.
    """
    if sys.platform == "win32":
        try:
            return typer.getchar()
        except EOFError:
            return ""

    # Not typer.getchar, which here throws away keys that were typed ahead.
    import termios
    import tty

    terminal = sys.stdin.fileno()
    try:
        usual = termios.tcgetattr(terminal)
        try:
            tty.setcbreak(terminal, termios.TCSANOW)
            return os.read(terminal, 1024).decode(errors="replace")
        finally:
            termios.tcsetattr(terminal, termios.TCSANOW, usual)
    except (OSError, termios.error):  # the terminal has hung up
        return ""
