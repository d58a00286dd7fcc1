"""The lines of a deal file that hold cards or counts, without the titles and remarks around them.

A word that is nearly a card is never taken for a remark, since it may be a slip of the finger.
"""

import re
from typing import NamedTuple

from war_env.engine.cards import is_card, is_rank
from war_env.errors import InputError

_WORD = re.compile(r"""[^\s,;|"\ufeff]+""")
_CELL = re.compile(r"""(?:"[^"]*"|[^,;|\t])*""")  # spreadsheets put cells in quotes
_SEPARATOR = re.compile(r'\W*sep=(.)[\s,;"]*', re.IGNORECASE)
_RANK, _SUIT = "(?:1[0-4]|[0-9TJQKA])", "[CDHS♣♦♥♠♧♢♡♤]"
_NEARLY_A_CARD = re.compile(
    rf"\W*(?:[0-9]+|{_RANK}.?|{_RANK}{_SUIT}.|.?{_SUIT}|(?:{_RANK}\W?{_SUIT}\W*)+|[JQKA]+"
    r"|(?:ace|two|three|four|five|six|seven|eight|nine|ten|jack|queen|king)s?)\W*",
    re.IGNORECASE,
)
_SEAT_LABEL = re.compile(r"(seat|player|pile|hand|deck) [012AB]:?", re.IGNORECASE)
_SHORTEST_TITLE = 3


class Word(NamedTuple):
    line: int
    text: str


Line = list[Word]


def card_lines(text: str) -> list[Line]:
    """The words of each line that has cards or a count."""
    rows = _rows(text)
    remarked = {index for row in rows if _has_cards(row) for index in _remarks(row)}
    lines: list[Line] = []
    titles: list[Line] = []
    for row in rows:
        words = [word for cell in row for word in cell]
        remarks = _remarks(row)
        if _has_cards(row):
            lines.append(
                [word for at, cell in enumerate(row) if at not in remarks for word in cell]
            )
            _check_doubts(lines[-1], row[-1] if len(row) - 1 in remarked - remarks else [])
        elif any(_is_prose(word) and len(word.text) >= _SHORTEST_TITLE for word in words):
            if _has_card(words):
                titles.append(words)
                if not _reads_as_text(words) or len(lines) == 1:
                    raise _doubt(words)
        elif words:
            lines.append(words)
    if len(lines) < 2 and titles:
        raise _doubt(titles[0])
    return lines


def _rows(text: str) -> list[list[Line]]:
    """Each line's cells as words, up to the last cell that has any."""
    lines = re.split(r"\r\n|\r|\n", text)
    if named := _SEPARATOR.fullmatch(lines[0]):
        lines = ["", *(line.replace(named[1], ",") for line in lines[1:])]
    rows = []
    for number, line in enumerate(lines, 1):
        cells = re.findall(f"({_CELL.pattern})[,;|\t]", line.partition("#")[0] + ",")
        row = [[Word(number, word) for word in _WORD.findall(cell)] for cell in cells]
        while row and not row[-1]:
            row.pop()
        rows.append(row)
    return rows


def _has_cards(row: list[Line]) -> bool:
    """Whether some cell is nothing but cards or a count."""
    return any(
        cell and all(is_card(word.text) or word.text.isdigit() for word in cell) for cell in row
    )


def _remarks(row: list[Line]) -> set[int]:
    """The cells of text at either end of a line."""
    found = set()
    for cells, nearest_to_cards in ((enumerate(row), -1), (reversed(list(enumerate(row))), 0)):
        for index, cell in cells:
            label = _SEAT_LABEL.fullmatch(" ".join(word.text for word in cell))
            if cell and not label:
                # "Alice 2" before the cards, or "K wins" after them, could be hiding one more.
                text = _reads_as_text(cell) and (len(cell) > 2 or _is_prose(cell[nearest_to_cards]))
                if not text or (nearest_to_cards and is_card(cell[-1].text)):
                    break
            if cell:
                found.add(index)
    return found


def _reads_as_text(words: Line) -> bool:
    """Few of its words are cards, and fewer still if it starts with one."""
    cards = sum(is_card(word.text) for word in words)
    return any(map(_is_prose, words)) and 2 * cards + is_card(words[0].text) <= len(words)


def _check_doubts(line: Line, among_remarks: Line) -> None:
    if any(map(_is_prose, line)):
        raise _doubt(line)
    if among_remarks and all(is_rank(word.text) for word in among_remarks):
        word = among_remarks[0]
        raise InputError(
            f"line {word.line}: {word.text!r} could be either a card or a remark, since it is in "
            "a column of remarks. Give it a suit, or put # before it"
        )


def _doubt(line: Line) -> InputError:
    word = next(word for word in line if not is_card(word.text))
    return InputError(
        f"line {word.line}: unknown card {word.text!r}, so the line could be either cards or a "
        "remark. Put # before a remark, or give it a column of its own"
    )


def _has_card(words: Line) -> bool:
    return any(is_card(word.text) for word in words)


def _is_prose(word: Word) -> bool:
    return not (is_card(word.text) or _NEARLY_A_CARD.fullmatch(word.text))
