"""Cards by name and by number. Card `4 * rank + suit` counts ranks from 0 for a two.

A set of cards is an integer with a bit for each, so bit order is hand order.
"""

from collections.abc import Iterable, Sequence

from war_env.engine.rules import Rules
from war_env.errors import InputError

RANKS = ("2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K", "A")
SUITS = "CDHS"
NAMES = tuple(rank + suit for rank in RANKS for suit in SUITS)

Deal = Sequence[Sequence[str]]
Piles = tuple[list[int], list[int]]  # a checked deal, as card numbers

_NUMBERS = {name: number for number, name in enumerate(NAMES)}
_SPELLINGS = str.maketrans({"T": "10", "\ufe0e": None, "\ufe0f": None}) | str.maketrans(
    "♣♦♥♠♧♢♡♤", SUITS * 2
)


def parse_card(name: object) -> int:
    """The number of a card written like 10D, TD, td or 10♦."""
    number = _NUMBERS.get(name.upper().translate(_SPELLINGS)) if isinstance(name, str) else None
    if number is None:
        raise InputError(
            f"unknown card {name!r}: write a rank (2 to 10, J, Q, K, A), then a suit (C, D, H, S)"
        )
    return number


def deck(rules: Rules) -> list[int]:
    return [4 * rank + suit for rank in range(rules.ranks) for suit in range(rules.suits)]


def parse_deal(deal: Deal, rules: Rules) -> Piles:
    """Both piles as card numbers, top first. Refuses whatever could not be dealt."""
    piles = [_listed(pile) for pile in _listed(deal)]
    if len(piles) != 2:
        raise InputError(f"a deal is two piles of cards, not {len(piles)}")
    undealt = set(deck(rules))
    for seat, pile in enumerate(piles):
        if not pile:
            raise InputError(f"the pile of seat {seat} is empty")
        for name in pile:
            take_card(name, undealt, rules)
    return [parse_card(name) for name in piles[0]], [parse_card(name) for name in piles[1]]


def take_card(name: object, undealt: set[int], rules: Rules) -> int:
    """Remove the named card from `undealt`, or say why it is not there."""
    card = parse_card(name)
    if card in undealt:
        undealt.remove(card)
        return card
    if card in deck(rules):
        raise InputError(f"card {name!r} is repeated in the deal")
    raise InputError(
        f"card {name!r} is outside the deck of {rules.ranks} ranks and {rules.suits} suits"
    )


def _listed(items: object) -> list[object]:
    if isinstance(items, str | bytes | set | dict) or not isinstance(items, Iterable):
        raise InputError(f'a deal is two lists of cards, like (["AS"], ["2C"]); found {items!r}')
    return list(items)
