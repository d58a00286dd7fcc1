"""The lines of a deal file that hold cards or counts, without the titles and remarks around them.

A word that is nearly a card is never taken for a remark, since it may be a slip of the finger.
"""

import re
from itertools import takewhile
from typing import NamedTuple

from war_env.engine.cards import is_card, is_rank
from war_env.errors import InputError

_WORD = re.compile(r"""[^\s,;|"\[\]\ufeff]+""")
_CELL = re.compile(r'((?:"[^"]*"|[^,;|\t])*)[,;|\t]')  # spreadsheets put cells in quotes
_SEPARATOR = re.compile(r'\W*sep=(.)[\s,;"]*', re.IGNORECASE)
_RANK, _SUIT = "(?:1[0-4]|[0-9TJQKA])", "[CDHS♣♦♥♠♧♢♡♤]"
_NEARLY_A_CARD = re.compile(
    rf"\W{{0,3}}(?:{_RANK}.?|{_RANK}{_SUIT}.|.?{_SUIT}|(?>{_RANK}\W?{_SUIT}\W?)+|[JQKA]+|[\d.]+|nan"
    r"|(?:ace|two|three|four|five|six|seven|eight|nine|ten|jack|queen|king)s?)\W{0,3}",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d{1,9}(\.\d{1,20})?([eE]\+\d\d)?")
_CELL_ERROR = re.compile(r"#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)")


class Word(NamedTuple):
    line: int
    text: str

    def error(self, fault: str) -> InputError:
        return InputError(f"line {self.line}: {self.text!r} {fault}")


Line = list[Word]


def card_lines(text: str) -> list[Line]:
    """The words of each line that has cards or a count."""
    rows = _rows(text)
    remarked = {index for row in rows if _has_cards(row) for index in _remarks(row)}
    lacks_a_pile = sum(map(_has_cards, rows)) < 2
    lines: list[Line] = []
    for row in filter(None, rows):
        words = [word for cell in row for word in cell]
        if _has_cards(row):
            lines.append(_without_remarks(row, remarked))
        elif not any(_is_prose(word) and len(word.text) > 2 for word in words):
            lines.append(words)  # too short for a title, so a slip
        elif any(is_card(word.text) for word in words) and (
            lacks_a_pile or len(lines) == 1 or not _reads_as_text(words)
        ):
            raise _ambiguous_line(words)
    return lines


def _rows(text: str) -> list[list[Line]]:
    """Each line's cells as words, up to the last cell that has any."""
    lines = re.split(r"\r\n|\r|\n", text)
    if named := _SEPARATOR.fullmatch(lines[0]):
        lines = ["", *(line.replace(named[1], ",") for line in lines[1:])]
    rows = []
    for number, line in enumerate(lines, 1):
        content = line.partition("#")[0]
        if failed := _CELL_ERROR.match(line, len(content)):
            raise InputError(f"line {number}: {failed[0]!r} is a spreadsheet's error, not a card")
        cells = map(_WORD.findall, _CELL.findall(content + ","))
        row = [[Word(number, _plain(word)) for word in cell] for cell in cells]
        while row and not row[-1]:
            row.pop()
        rows.append(row)
    return rows


def _plain(word: str) -> str:
    """A spreadsheet may write 7 as 7.0 or 7.00E+00, and Python as '7'."""
    return f"{float(word):.9g}" if _NUMBER.fullmatch(word) else word.strip("'")


def _without_remarks(row: list[Line], remarked: set[int]) -> Line:
    """`remarked` has the columns in which any line of cards has a remark."""
    remarks = _remarks(row)
    cells = {index: cell for index, cell in enumerate(row) if cell and index not in remarks}
    line = [word for cell in cells.values() for word in cell]
    if any(map(_is_prose, line)):
        raise _ambiguous_line(line)
    for index in sorted(remarked & cells.keys()):
        # After a shorter pile, a remark may well stand under a card. A bare rank proves less.
        if index == min(cells) or (index == len(row) - 1 and is_rank(row[index][0].text)):
            raise row[index][0].error(
                "could be either a card or a remark, since another line has text in its column. "
                "Give remarks a column of their own"
            )
    return line


def _has_cards(row: list[Line]) -> bool:
    """Whether some cell is nothing but cards or a count."""
    return any(
        cell and all(is_card(word.text) or word.text.isdigit() for word in cell) for cell in row
    )


def _remarks(row: list[Line]) -> set[int]:
    """The cells of text before the cards and after them."""
    cells = [(index, cell) for index, cell in enumerate(row) if cell]
    # A cell like "Alice 2" before the cards, or "K wins" after them, could be hiding one more.
    before = takewhile(lambda each: _is_remark(each[1]) and not is_card(each[1][-1].text), cells)
    after = takewhile(lambda each: _is_remark(each[1]), reversed(cells))
    return {index for index, _ in (*before, *after)}


def _is_remark(cell: Line) -> bool:
    return _reads_as_text(cell) and (len(cell) > 2 or _is_prose(cell[0]))


def _reads_as_text(words: Line) -> bool:
    """Few of its words are cards, and fewer still if it starts with one."""
    cards = sum(is_card(word.text) for word in words)
    return any(map(_is_prose, words)) and 2 * cards + is_card(words[0].text) <= len(words)


def _ambiguous_line(line: Line) -> InputError:
    word = next(word for word in line if not is_card(word.text))
    return InputError(
        f"line {word.line}: unknown card {word.text!r}, so the line could be either cards or a "
        "remark. Put # before a remark, or give it a column of its own"
    )


def _is_prose(word: Word) -> bool:
    return not (is_card(word.text) or _NEARLY_A_CARD.fullmatch(word.text))
