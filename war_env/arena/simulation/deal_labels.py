"""Labels before a deal's piles: a seat's, like `Player 1`, or any name with a colon after it."""

import re

from war_env.engine.cards import is_card
from war_env.errors import InputError

_GAP, _WORD = r"""[\s,;|"'\[\]\ufeff]""", r"""([^\s,;|"'\[\]]++)"""
_SEAT = r"(?:seat|player|pile|hand|deck|p)[ _]?([012AB]|one|two)\b"
_SEAT_FIRST = re.compile(rf'{_GAP}*+{_SEAT}[" ]*+(?:[:=]|->?|(?=[,;|\t#]|$))', re.IGNORECASE)
_HEADING = re.compile(rf'(?:^|[,;|\t])[" ]*+{_SEAT}[:" ]*+(?=[,;|\t]|$)', re.IGNORECASE)
# Two cards must follow a name, since `Seed: 7` is a title.
_NAME = re.compile(rf"{_GAP}*+([^\W\d]\w*+)[^:=#,;|\t]*+[:=](?={_GAP}*+{_WORD}{_GAP}++{_WORD})")


def without_labels(text: str) -> tuple[str, dict[int, str]]:
    """The text, and by line number each label's seat, such as "1" or "b", or "" for a name."""
    lines, seats = re.split(r"\r\n|\r|\n", text), {}
    for number, line in enumerate(lines, 1):
        if len(_HEADING.findall(line.partition("#")[0])) > 1:
            raise InputError(f"line {number}: write the piles as two lines, not as columns")
        name = _NAME.match(line)
        if name and (is_card(name[1]) or not (is_card(name[2]) and is_card(name[3]))):
            name = None
        if label := _SEAT_FIRST.match(line) or name:
            seat = re.search(rf"\b{_SEAT}", label[0], re.IGNORECASE)
            lines[number - 1], seats[number] = line[label.end() :], seat[1].lower() if seat else ""
    return "\n".join(lines), seats
