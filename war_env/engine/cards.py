"""Cards by name and by number. Card `4 * rank + suit` counts ranks from 0 for a two.

A set of cards is an integer with a bit for each, so bit order is hand order.
"""

import numbers
from collections.abc import Iterable, Mapping, Sequence, Set

from war_env.engine.rules import Rules
from war_env.errors import InputError, as_python

RANKS = ("2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K", "A")
SUITS = "CDHS"
NAMES = tuple(rank + suit for rank in RANKS for suit in SUITS)

Deal = Iterable[Iterable[str | int]]  # lists, arrays or tensors
Piles = tuple[list[int], list[int]]  # a checked deal, as card numbers

# The cards that each name can mean: one, or for a rank without a suit all four.
_MEANINGS = {name: {number} for number, name in enumerate(NAMES)} | {
    name: set(range(4 * rank, 4 * rank + 4))
    for rank, letter in enumerate(RANKS)
    for name in (letter, f"{rank + 2}")
}
_SPELLINGS = str.maketrans({"T": "10", "\ufe0e": None, "\ufe0f": None}) | str.maketrans(
    "♣♦♥♠♧♢♡♤", SUITS * 2
)


def is_card(name: object) -> bool:
    """Whether this is a rank, or a card written like 10D, TD, td or 10♦."""
    return bool(_meaning(name))


def is_rank(name: object) -> bool:
    """Whether this is a rank without a suit, like K, k, 13 or "13"."""
    return len(_meaning(name)) > 1


def deck(rules: Rules) -> list[int]:
    return [4 * rank + suit for rank in range(rules.ranks) for suit in range(rules.suits)]


def parse_deal(deal: Deal, rules: Rules) -> Piles:
    """Both piles as card numbers, top first. Refuses whatever could not be dealt."""
    piles = [_listed(pile) for pile in _listed(deal)]
    if len(piles) != 2:
        raise InputError(f"a deal is two piles of cards, not {len(piles)}")
    for seat, pile in enumerate(piles):
        if not pile:
            raise InputError(f"the pile of seat {seat} is empty")
    names = [as_python(name) for name in piles[0] + piles[1]]
    undealt = set(deck(rules))
    taken = {index: take_card(names[index], undealt, rules) for index in suits_first(names)}
    cards = [taken[index] for index in range(len(names))]
    return cards[: len(piles[0])], cards[len(piles[0]) :]


def suits_first(names: Sequence[object]) -> list[int]:
    """The order in which to take cards, so that no rank takes a suit that is named later."""
    return sorted(range(len(names)), key=lambda index: is_rank(names[index]))


def take_card(name: object, undealt: set[int], rules: Rules) -> int:
    """Remove the named card from `undealt`, or say why it is not there.

    A rank alone gets the first suit that is left.
    """
    if not (cards := _meaning(name)):
        raise InputError(
            f"unknown card {name!r}: write a rank (2 to 10, then J, Q, K, A or 11 to 14), "
            "or a card with its suit (C, D, H, S), like 10D or KS"
        )
    if left := cards & undealt:
        undealt.remove(min(left))
        return min(left)
    if cards.intersection(deck(rules)):
        too_often = f" too often: the deck has {rules.suits} of each rank" if is_rank(name) else ""
        raise InputError(f"card {name!r} is repeated in the deal{too_often}")
    raise InputError(
        f"card {name!r} is outside the deck of {rules.ranks} ranks and {rules.suits} suits"
    )


def _meaning(name: object) -> set[int]:
    if isinstance(name, numbers.Real):
        name = str(name).removesuffix(".0")
    spelling = name.upper().translate(_SPELLINGS) if isinstance(name, str) else ""
    return _MEANINGS.get(spelling, set())


def _listed(items: object) -> list[object]:
    items = as_python(items)
    if isinstance(items, str | bytes | Set | Mapping) or not isinstance(items, Iterable):
        raise InputError(f'a deal is two lists of cards, like (["AS"], ["2C"]); found {items!r}')
    return list(items)
