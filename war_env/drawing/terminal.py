"""Standard output, with the colours and symbols that it can show."""

import codecs
import locale
import os

from rich.console import Console
from rich.text import Text


class Terminal:
    """It writes through Rich, which knows about pipes and Windows consoles."""

    def __init__(self, *, ascii_only: bool = False) -> None:
        # Under NO_COLOR Rich would still write the codes for bold type.
        plain = bool(os.environ.get("NO_COLOR"))
        self._console = Console(soft_wrap=True, color_system=None if plain else "auto")
        self.symbols = not (ascii_only or self._console.options.ascii_only or _locale_is_narrow())

    def show(self, text: str | Text = "", end: str = "\n") -> None:
        """Print `text`. A string is never read as markup."""
        self._console.print(Text(text) if isinstance(text, str) else text, end=end)


def _locale_is_narrow() -> bool:
    """Python writes UTF-8 even in the C locale, so the stream's encoding does not tell."""
    return os.name == "posix" and codecs.lookup(locale.getencoding()).name != "utf-8"
