"""The hands that an onlooker thinks each seat may hold, and how likely each is.

Nothing here reads more than the table, so both seats would come to the same list.
"""

from typing import NamedTuple

import numpy as np

from war_env.engine.encode import write_mask
from war_env.engine.layout import observe
from war_env.engine.state import PLACES, Array, Record
from war_env.jit import bits
from war_env.jit.compiled import inline, kernel

CLASH = 1e-4  # the odds left to hands that share a card, since a sample may hold no others
_MOST_TRIED = 512  # ways to fill a hand's places: with more, a sample stands for them
_STRIDES = np.sqrt([2, 3, 5, 7, 11]) % 1  # a sample by these covers each place's cards evenly
_BALANCING_ROUNDS = 4

WORKSPACE = np.dtype(
    [
        ("odds", "f4", PLACES),  # for each card, in proportion to its chance of being in a place
        ("claims", "f4", PLACES),
        ("hands", "i8", _MOST_TRIED),
        ("weights", "f4", _MOST_TRIED),
    ],
    align=True,
)


class Ranges(NamedTuple):
    """By [game, seat]. The `listed` hands come first; others that were asked about follow them."""

    hands: Array  # [game, seat, hand]
    weights: Array  # the same, and 0 past the listed ones
    listed: Array
    counts: Array

    @classmethod
    def blank(cls, games: int, room: int) -> "Ranges":
        listed, counts = np.zeros((2, games, 2), np.int64)
        shape = games, 2, room
        return cls(np.zeros(shape, np.int64), np.zeros(shape, np.float32), listed, counts)


@kernel
def list_hands(
    games: Array, rows: Array, most: int, asked: Array, work: Array, ranges: Ranges, found: Array
) -> None:
    """`found[game, seat, k]` becomes the index of the hand `asked[game, seat, k]`, if not 0."""
    for index, row in enumerate(rows):
        table = games[row].table
        _balance(table, work[0])
        for seat in range(2):
            hands, weights = ranges.hands[index, seat], ranges.weights[index, seat]
            count = _thin(work[0], _try_hands(table, seat, most, work[0]), most, hands, weights)
            ranges.listed[index, seat] = count
            for number, hand in enumerate(asked[index, seat]):
                if hand:
                    at = found[index, seat, number] = _index_of(hand, hands, count)
                    hands[at], count = hand, max(count, at + 1)
            ranges.counts[index, seat] = count


@kernel
def observe_hands(
    games: Array, rows: Array, ranges: Ranges, kind: int, obs: Array, masks: Array
) -> None:
    at = 0
    for index, row in enumerate(rows):
        for seat in range(2):
            for hand in ranges.hands[index, seat, : ranges.counts[index, seat]]:
                observe(games[row].table, seat, hand, obs[at], kind)
                write_mask(games[row].table, seat, masks[at])
                at += 1


@inline
def _balance(table: Record, work: Record) -> None:
    """Sinkhorn's scaling: a card that many places may be is the less likely in each of them."""
    for card in range(PLACES):
        work.odds[card] = 1
    for _ in range(_BALANCING_ROUNDS):
        for card in range(PLACES):
            work.claims[card] = 1e-9
        for place in range(table.dealt):
            cards, total = table.memory.candidates[place], np.float32(0)
            while cards:
                total, cards = total + work.odds[bits.lowest(cards)], cards & (cards - 1)
            cards, claim = table.memory.candidates[place], np.float32(1) / total
            while cards:
                work.claims[bits.lowest(cards)] += claim
                cards &= cards - 1
        for card in range(PLACES):
            work.odds[card] = 1 / work.claims[card]


@inline
def _try_hands(table: Record, seat: int, most: int, work: Record) -> int:
    """Every way to fill the hand's places with different cards, or a sample. Returns how many."""
    candidates, held, ways = table.memory.candidates, table.held[seat], 1
    for position in range(held):
        ways *= bits.count(candidates[table.hand[seat, position]])
    count, is_sample = 0, ways > _MOST_TRIED
    for attempt in range(min(ways, _MOST_TRIED)):
        way, hand, weight = attempt, 0, np.float32(1)
        for position in range(held):
            cards = candidates[table.hand[seat, position]]
            way, choice = divmod(way, bits.count(cards))
            if is_sample:
                choice = int((table.turns + attempt) * _STRIDES[position] % 1 * bits.count(cards))
            card = bits.nth(cards, choice)
            hand, weight = hand | 1 << card, weight * work.odds[card]
        if bits.count(hand) == held:
            at = _index_of(hand, work.hands, count)
            work.weights[at] = weight + (work.weights[at] if at < count else 0)
            work.hands[at], count = hand, max(count, at + 1)
        if is_sample and count == most:
            break
    return count


@inline
def _thin(work: Record, count: int, most: int, hands: Array, weights: Array) -> int:
    """Keep them all, or else take `most` at even steps through their weights."""
    total = np.float32(0)
    for index in range(count):
        total += work.weights[index]
    kept, passed, taken = 0, 0.0, 0
    for index in range(count):
        share = work.weights[index] / total
        if count > most:
            passed += share
            steps = min(int(passed * most + 0.5), most) - taken
            share, taken = steps / most, taken + steps
        if share:
            hands[kept], weights[kept], kept = work.hands[index], share, kept + 1
    return kept


@inline
def _index_of(hand: int, hands: Array, count: int) -> int:
    """`count` if it is not among the first so many."""
    index = 0
    while index < count and hands[index] != hand:
        index += 1
    return index
