"""Reading a deal as people type it: a pile on each line, or CodinGame's counts and cards."""

import codecs
import re
from collections import deque
from pathlib import Path
from typing import NamedTuple

from war_env.engine.cards import NAMES, deck, take_card
from war_env.engine.rules import RulesLike, resolve_rules
from war_env.errors import InputError
from war_env.files import PathLike

_MOST_BYTES = 2**20
_WORD = re.compile(r"""[^\s,;"\ufeff]+""")  # spreadsheets put cells in quotes
_COUNT = re.compile(r"[0-9]{1,9}")


class _Word(NamedTuple):
    line: int
    text: str


def read_deal(path: PathLike, rules: RulesLike = None) -> tuple[list[str], list[str]]:
    """The two piles in a file, top card first, checked against the deck of `rules`."""
    rules = resolve_rules(rules)
    lines = _lines(_read_text(path))
    if not lines:
        raise InputError(f"{path} holds no cards")
    undealt = set(deck(rules))

    def card(word: _Word) -> str:
        try:
            return NAMES[take_card(word.text, undealt, rules)]
        except InputError as error:
            raise InputError(f"line {word.line}: {error}") from None

    try:
        written = _counted_piles(lines) if _is_count(lines[0]) else lines
        # Cards before the layout, so that a title or a label is what the message names.
        piles = [list(map(card, pile)) for pile in written]
        if len(piles) != 2:
            stray = lines[min(2, len(lines) - 1)][0]
            raise InputError(
                f"line {stray.line}: {stray.text!r} starts "
                f"{'the only' if len(piles) == 1 else 'a third'} pile. Write each of the two "
                "piles on one line, or put its number of cards on a line before it"
            )
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    return piles[0], piles[1]


def _read_text(path: PathLike) -> str:
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    if len(data) > _MOST_BYTES:
        raise InputError(f"{path} is too large to be a deal")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # A stray byte does no harm in a comment, and anywhere else makes an unknown card.
    return data.decode("utf-16" if wide else "utf-8", errors="replace")


def _lines(text: str) -> list[list[_Word]]:
    """The words of each line that has any."""
    lines = (
        [_Word(number, word) for word in _WORD.findall(line.partition("#")[0])]
        for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1)
    )
    return [line for line in lines if line]


def _is_count(line: list[_Word]) -> bool:
    return len(line) == 1 and _COUNT.fullmatch(line[0].text) is not None


def _counted_piles(lines: list[list[_Word]]) -> list[list[_Word]]:
    waiting = deque(lines)
    piles = []
    for _ in range(2):
        if not waiting:
            raise InputError(f"line {lines[-1][0].line}: the file ends without a second pile")
        count = waiting.popleft()[0]
        size = int(count.text)
        if size == 0:
            raise InputError(f"line {count.line}: a pile cannot have 0 cards")
        pile: list[_Word] = []
        while waiting and not _is_count(waiting[0]):
            pile += waiting.popleft()
        if len(pile) > size:
            raise InputError(
                f"line {pile[size].line}: {pile[size].text!r} is beyond the count of {size} "
                f"on line {count.line}"
            )
        if len(pile) < size:
            found = waiting[0][0] if waiting else None
            end = f"line {found.line} has {found.text!r}" if found else "the file ends"
            raise InputError(
                f"line {count.line}: the count is {size}, but {end} after {len(pile)} of the cards"
            )
        piles.append(pile)
    if waiting:
        raise InputError(f"line {waiting[0][0].line}: {waiting[0][0].text!r} follows both piles")
    return piles
