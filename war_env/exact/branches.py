"""The ways in which a game can go: its deals, a seat's actions and the orders of a shuffle.

Cards of one *kind* are not told apart. A kind is a rank, or with `suits` a single card.
"""

import math

import numpy as np

from war_env.agents.history_keys import Detail
from war_env.engine.cards import deck
from war_env.engine.rules import Rules
from war_env.engine.shuffle import read_outcome
from war_env.engine.state import SHUFFLED, Array, Record
from war_env.jit import bits
from war_env.jit.compiled import inline


def first_hand(rules: Rules) -> int:
    return min(rules.hand_size, rules.deck_size // 2)


def deck_orders(rules: Rules, suits: bool) -> int:
    """How many orders of the deck can be told apart."""
    alike: int = 1 if suits else math.factorial(rules.suits) ** rules.ranks
    return math.factorial(rules.deck_size) // alike


def all_deals(rules: Rules, detail: Detail) -> tuple[Array, Array, Array]:
    """Each deal's cards, its probability and how many deals it stands for.

    Hands are in rising order. Where seats are alike, a deal also stands for its mirror image.
    """
    copies = 1 if detail.suits else rules.suits
    kinds = np.array(deck(rules)[::copies], np.int8)
    half = rules.deck_size // 2
    cards, left = np.zeros((1, 0), np.int8), np.full((1, len(kinds)), copies, np.int8)
    weights = np.ones(1)
    for place in range(rules.deck_size):
        held = place % half if place % half < first_hand(rules) else 0
        rows, picks = np.nonzero((left > 0) & (kinds >= (cards[:, -1:] if held else 0)))
        cards, left = np.column_stack([cards[rows], kinds[picks]]), left[rows]
        left[np.arange(len(rows)), picks] -= 1
        # The orders in which the hand so far could have been drawn.
        weights = weights[rows] * (held + 1) / (cards[:, place - held :] == cards[:, -1:]).sum(1)
    weights /= weights.sum()

    stands_for = np.ones(len(cards), np.int8)
    if not detail.seats:
        gaps = cards[:, half:] - cards[:, :half]
        stands_for += np.sign(gaps[np.arange(len(gaps)), (gaps != 0).argmax(1)])
    kept = stands_for > 0
    cards = cards[kept]
    for place in reversed(range(rules.deck_size)):  # give each repeat of a rank the next suit
        cards[:, place] += (cards[:, :place] == cards[:, place, None]).sum(1, dtype=np.int8)
    return cards, (weights * stands_for)[kept], stands_for[kept]


@inline
def kind_of(card: int, suits: bool) -> int:
    return card if suits else card >> 2


@inline
def find_actions(hand: int, suits: bool, actions: Array) -> None:
    """For each slot, the first slot that plays the same kind. Such slots are one action."""
    action, kind = 0, -1
    for slot in range(len(actions)):
        if hand and kind_of(bits.lowest(hand), suits) != kind:
            action, kind = slot, kind_of(bits.lowest(hand), suits)
        actions[slot] = action
        hand &= hand - 1


@inline
def first_order(cards: Array, suits: bool) -> float:
    """Sort the cards, and count their orders."""
    orders = 1.0
    for end in range(len(cards)):
        for index in range(end, 0, -1):
            if cards[index] < cards[index - 1]:
                cards[index], cards[index - 1] = cards[index - 1], cards[index]
    run = 0
    for index in range(len(cards)):
        repeats = index > 0 and kind_of(cards[index], suits) == kind_of(cards[index - 1], suits)
        run = run + 1 if repeats else 1
        orders = orders * (index + 1) / run
    return orders


@inline
def next_order(cards: Array, suits: bool) -> bool:
    """Move on to the next order, as in a dictionary. After the last, go back to the first."""
    pivot = len(cards) - 2
    while pivot >= 0 and kind_of(cards[pivot], suits) >= kind_of(cards[pivot + 1], suits):
        pivot -= 1
    low, high = max(pivot + 1, 0), len(cards) - 1
    if pivot >= 0:
        other = high
        while kind_of(cards[other], suits) <= kind_of(cards[pivot], suits):
            other -= 1
        cards[pivot], cards[other] = cards[other], cards[pivot]
    while low < high:
        cards[low], cards[high] = cards[high], cards[low]
        low, high = low + 1, high - 1
    return pivot >= 0


@inline
def first_outcome(game: Record, suits: bool, outcome: Array) -> float:
    """The first outcome that the turn just played could have had, and how many it has."""
    table = game.table
    if table.rules.pickup != SHUFFLED:
        return 1.0
    read_outcome(game, outcome)
    orders = 1.0
    for seat in range(2):
        orders *= first_order(outcome[seat, : table.taken[seat]], suits)
    return orders
