"""Reading a deal as people type it: a pile on each line, or CodinGame's counts and cards."""

import bisect
import json
import re
from collections import defaultdict, deque
from pathlib import Path

from war_env.arena.simulation.deal_labels import without_labels
from war_env.arena.simulation.deal_lines import Line, card_lines
from war_env.engine.cards import NAMES, deck, is_card, suits_first, take_card
from war_env.engine.rules import Rules, RulesLike, resolve_rules
from war_env.errors import InputError, refused_as
from war_env.files import PathLike
from war_env.formats import refuse_other_kinds

_MOST_BYTES = 2**20
_COUNT = re.compile(r"[0-9]{1,9}")


def read_deal(path: PathLike, rules: RulesLike = None) -> tuple[list[str], list[str]]:
    """The two piles in a file, top card first, checked against the deck of `rules`."""
    rules, text = resolve_rules(rules), _read_text(path)
    try:
        text, seats = without_labels(text)
        piles = _piles(_by_label(card_lines(text), seats), rules)
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    if not piles:
        raise InputError(f"{path} holds no cards")
    return piles[0], piles[1]


def _by_label(lines: list[Line], seats: dict[int, str]) -> list[Line]:
    """Two labelled piles in the order of their seats, and each on one line unless it is counted."""
    starts, under = [0, *seats], defaultdict(list)
    for line in lines:
        under[starts[bisect.bisect(starts, line[0].line) - 1]].append(line)
    if len(under) != 2 or 0 in under:
        return lines
    first, second = under
    if seats[first] == seats[second] != "":
        raise InputError(f"line {second}: this pile is labelled for the same seat as line {first}")
    piles = [under[first], under[second]][:: -1 if "" < seats[second] < seats[first] else 1]
    if any(len(pile) > 1 and _is_count(pile[0]) for pile in piles):
        return piles[0] + piles[1]
    return [[word for line in pile for word in line] for pile in piles]


def _piles(lines: list[Line], rules: Rules) -> list[list[str]]:
    # Counted piles take four lines, so in a file of two a lone number is a card if it can be.
    plain = not lines or (len(lines) == 2 and is_card(lines[0][0].text)) or not _is_count(lines[0])
    written = lines if plain else _counted_piles(lines)
    words = [word for pile in written for word in pile]
    undealt, names = set(deck(rules)), {}
    # Cards before the layout, so that a slip is what the message names.
    for index in suits_first([word.text for word in words]):
        with refused_as(f"line {words[index].line}", InputError):
            names[index] = NAMES[take_card(words[index].text, undealt, rules)]
    if len(written) not in (0, 2):
        hint = f"Line {lines[0][0].line} could be either cards or a remark: put # before a remark."
        which = "the only pile." if len(written) == 1 else "a third pile."
        which += f" {hint}" if len(written) == 3 else ""
        raise lines[min(2, len(lines) - 1)][0].error(
            f"starts {which} Write each of the two piles on one line, or put its number of cards "
            "on a line before it"
        )
    cards = (names[index] for index in range(len(words)))
    return [[next(cards) for _ in pile] for pile in written]


def _read_text(path: PathLike) -> str:
    refuse_other_kinds(path, "a deal")
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    if len(data) > _MOST_BYTES:
        raise InputError(f"{path} is too large to be a deal")
    # A stray byte does no harm in a comment, and anywhere else makes an unknown card.
    return data.decode(json.detect_encoding(data), errors="replace")


def _is_count(line: Line) -> bool:
    return len(line) == 1 and _COUNT.fullmatch(line[0].text) is not None


def _counted_piles(lines: list[Line]) -> list[Line]:
    waiting = deque(lines)
    piles = []
    for _ in range(2):
        if not waiting:
            raise InputError(f"line {lines[-1][0].line}: the file ends without a second pile")
        count = waiting.popleft()[0]
        size = int(count.text)
        if size == 0:
            raise InputError(f"line {count.line}: a pile cannot have 0 cards")
        pile: Line = []
        # A lone number is a card while the pile has room for it, and else the next count.
        while waiting and (
            not _is_count(waiting[0]) or (len(pile) < size and is_card(waiting[0][0].text))
        ):
            pile += waiting.popleft()
        if len(pile) > size:
            raise pile[size].error(f"is beyond the count of {size} on line {count.line}")
        if len(pile) < size:
            found = waiting[0][0] if waiting else None
            end = f"line {found.line} has {found.text!r}" if found else "the file ends"
            raise InputError(
                f"line {count.line}: the count is {size}, but {end} after {len(pile)} of the cards"
            )
        piles.append(pile)
    if waiting:
        raise waiting[0][0].error("follows both piles")
    return piles
