"""A seat's knowledge as floats: each kind's fields and encoder. docs/envs.md explains them.

An encoder is given the row from its own first field on, the hand's `size` under the rules, and how
many cards the other seat holds. A vector store spills into the next field, so fields are written
in rising order. In a set of cards, each rank is one nibble.
"""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from war_env.engine.card_memory import candidates_at
from war_env.engine.piles import place_in_pile
from war_env.engine.state import (
    BY_CARD,
    BY_RANK,
    HABIT_ROW,
    NO_LIMIT,
    PLACES,
    USUAL_HAND,
    Array,
    Record,
)
from war_env.jit import bits, lanes
from war_env.jit.compiled import inline, unroll_in_caller
from war_env.jit.lanes import Lanes, splat

RANK_COUNT = 13
ENDGAME_TURNS = 50
COUNT_CAP = 2**22  # the largest count that survives a trip through a float32 fraction


class Field(NamedTuple):
    fixed: int = 0
    per_slot: int = 0
    low: float = 0

    def width(self, hand_size: int) -> int:
        return self.fixed + self.per_slot * hand_size


def offsets(fields: Mapping[str, Field]) -> list[int]:
    """Where each field starts and where the last ends, not counting per-slot values."""
    return list(itertools.accumulate((field.fixed for field in fields.values()), initial=0))


TABLE_FIELDS = {
    "hand": Field(per_slot=RANK_COUNT),
    "at_war": Field(1),
    "pot": Field(1),
    "pile_sizes": Field(2),
    "their_hand_size": Field(1),
    "wars_won": Field(2),
    "turns_left": Field(1),
    "endgame": Field(1),
    "last_cards": Field(2),
}
AT_WAR, POT, PILE_SIZES, THEIR_HAND_SIZE, WARS_WON = offsets(TABLE_FIELDS)[1:6]
TURNS_LEFT, ENDGAME, LAST_CARDS, AFTER_TABLE = offsets(TABLE_FIELDS)[6:]

MEMORY_FIELDS = {
    "habits": Field(9),
    "their_lowest": Field(RANK_COUNT),
    "their_middle": Field(RANK_COUNT),
    "their_highest": Field(RANK_COUNT),
    "balance": Field(RANK_COUNT, low=-1),
    "next_cards": Field(2),
    "stake_ranks": Field(2),
    "stake_aces": Field(2),
    "odds": Field(per_slot=6),
}
HABITS, THEIR_LOWEST, THEIR_MIDDLE, THEIR_HIGHEST, BALANCE = offsets(MEMORY_FIELDS)[:5]
NEXT_CARDS, STAKE_RANKS, STAKE_ACES, ODDS = offsets(MEMORY_FIELDS)[5:9]

PILE_DEPTH = lanes.WIDTH // 2
CARD_VALUES = 4
RECALL_FIELDS = {
    "own_habits": Field(9),
    "own_cards": Field(per_slot=CARD_VALUES),
    "their_cards": Field(per_slot=CARD_VALUES),
    "pile_ranks": Field(2 * PILE_DEPTH),
    "pile_aces": Field(2 * PILE_DEPTH),
    "pile_kings": Field(2 * PILE_DEPTH),
}
CARDS = offsets(RECALL_FIELDS)[1]

_ZERO, _ONE = np.float32(0), np.float32(1)
# Sets of cards. A rank, from 0 for a two, has binary digit k set if its cards are in set k.
_RANK_DIGITS = 0x0F0F0F0F0F0F0, 0x0FF00FF00FF00, 0xF0000FFFF0000, 0xFFFFF00000000
_ALL, _KINGS, _ACES = -1, 15 << 44, 15 << 48
_RANK_EXISTS = np.repeat(np.array([1, 0], np.float32), RANK_COUNT)
_RECIPROCALS = np.array([np.inf, *(1 / np.arange(1, PLACES + 1))], np.float32)
_USUAL_STAKE = 3
# Every slot's values, which are 1 up to its rank and then 0, are a slice of this.
_THERMOMETERS = np.repeat(np.array([1, 0], np.float32), lanes.WIDTH)
# A hand is sorted by keys: a card's mean rank, its lowest, and its number of candidates up to 3.
_MEAN_STEPS = 2**22
_NO_CARD = 2**31
_CARD_ROWS = np.array(
    [(0, key // 4 / RANK_COUNT, key % 4 == 1, key % 4 == 3) for key in range(64 + 3)], np.float32
)


@inline
def write_mask(table: Record, seat: int, mask: Array) -> None:
    held = max(table.held[seat], table.rules.hand_size == 0)
    if len(mask) == USUAL_HAND:
        mask[0], mask[1], mask[2] = held > 0, held > 1, held > 2
    else:
        for slot in range(len(mask) & 7):
            mask[slot] = slot < held


@inline
def encode_table(table: Record, seat: int, hand: int, row: Array, size: int, theirs: int) -> None:
    unroll_in_caller()
    cards = hand
    for slot in range(size):
        height = (bits.lowest(cards) >> 2) + 1 if cards else 0
        lanes.store(row, RANK_COUNT * slot, lanes.load(_THERMOMETERS, lanes.WIDTH - height))
        cards &= cards - 1
    their_hand_size = np.float32(theirs) / np.float32(max(size, 1))
    _observe_counts(table, seat, row[RANK_COUNT * size :], their_hand_size)


@inline
def encode_memory(table: Record, seat: int, hand: int, out: Array, size: int, theirs: int) -> None:
    unroll_in_caller()
    _observe_habits(table, seat ^ 1, BY_CARD, out[HABITS:])
    _observe_cards(table, seat, hand, out, theirs)
    _observe_prospects(table, seat, hand, out)
    _observe_odds(hand, out, size)


@inline
def encode_recall(table: Record, seat: int, hand: int, out: Array, size: int, theirs: int) -> None:
    unroll_in_caller()
    _observe_habits(table, seat, BY_RANK, out)
    width = CARD_VALUES * size
    _observe_hand(table, seat, 0, out[CARDS:], size)
    _observe_hand(table, seat ^ 1, hand, out[CARDS + width :], size)
    _observe_piles(table, seat, hand, out[CARDS + 2 * width :])


@inline
def _observe_habits(table: Record, seat: int, order: int, out: Array) -> None:
    for row in range(3):
        shares = lanes.load_four(table.memory.habits, HABIT_ROW * (3 * seat + row) + order)
        lanes.store_four(out, 3 * row, lanes.clip(shares))


@inline
def _observe_hand(table: Record, seat: int, seen: int, out: Array, size: int) -> None:
    """What each place may be, sorted by that alone, so neither suits nor positions show."""
    unroll_in_caller()
    first = second = third = fourth = fifth = _NO_CARD  # sorted in registers, without a branch
    for position in range(size):
        cards = table.memory.candidates[table.hand[seat, position]] & ~seen
        mean = int(_mean_rank(cards) * np.float32(_MEAN_STEPS))
        key = mean << 8 | (bits.lowest(cards) & 60) + 4 | min(bits.count(cards), 3)
        key = bits.either(position < table.held[seat], key, _NO_CARD)
        first, key = min(first, key), max(first, key)
        second, key = min(second, key), max(second, key)
        third, key = min(third, key), max(third, key)
        fourth, fifth = min(fourth, key), min(fifth, max(fourth, key))
    for slot in range(size):
        lanes.store(out, CARD_VALUES * slot, lanes.load(_CARD_ROWS, CARD_VALUES * (first & 63)))
        out[CARD_VALUES * slot] = np.float32((first & _NO_CARD - 1) >> 8) / np.float32(_MEAN_STEPS)
        first, second, third, fourth = second, third, fourth, fifth


@inline
def _observe_piles(table: Record, seat: int, hand: int, out: Array) -> None:
    mine = _four_in_pile(table, seat, 0) + _four_in_pile(table, seat, 4)
    theirs = _four_in_pile(table, seat ^ 1, 0) + _four_in_pile(table, seat ^ 1, 4)
    ranks, aces, kings = _describe(mine + theirs, ~hand)
    lanes.store(out, 0, ranks)
    lanes.store(out, 2 * PILE_DEPTH, aces)
    lanes.store(out, 4 * PILE_DEPTH, kings)


@inline
def _four_in_pile(table: Record, seat: int, depth: int) -> tuple[int, ...]:
    first, second = _in_pile(table, seat, depth), _in_pile(table, seat, depth + 1)
    return first, second, _in_pile(table, seat, depth + 2), _in_pile(table, seat, depth + 3)


@inline
def _in_pile(table: Record, seat: int, depth: int) -> int:
    """The cards that may lie at this depth of a pile: none, past its end."""
    cards = candidates_at(table, place_in_pile(table, seat, depth))
    return bits.either(depth < table.pile_size[seat], cards, 0)


@inline
def _describe(sets: tuple[int, ...], unseen: int) -> tuple[Lanes, Lanes, Lanes]:
    """For the `unseen` cards of each set: `_mean_rank`, and the shares of aces and of kings."""
    counts = lanes.weigh(sets, unseen, (_ALL,))
    ranks = lanes.weigh(sets, unseen, _RANK_DIGITS) + counts
    aces, kings = lanes.weigh(sets, unseen, (_ACES,)), lanes.weigh(sets, unseen, (_KINGS,))
    counts = lanes.at_least(counts, splat(1))
    return ranks / (counts * splat(RANK_COUNT)), aces / counts, kings / counts


@inline
def _observe_counts(table: Record, seat: int, out: Array, their_hand_size: np.float32) -> None:
    rules = table.rules
    deck = np.float32(bits.count(rules.deck))
    counts_wars = rules.wars_to_win < NO_LIMIT
    war_scale = np.float32(min(rules.wars_to_win if counts_wars else rules.max_turns, COUNT_CAP))
    turns_left = max(rules.max_turns - table.turns, 0)
    out[AT_WAR] = table.at_war
    out[POT] = np.float32(table.laid[0] + table.laid[1]) / deck if table.at_war else _ZERO
    out[THEIR_HAND_SIZE] = their_hand_size
    out[TURNS_LEFT] = np.float32(turns_left) / np.float32(rules.max_turns)
    out[ENDGAME] = np.float32(max(ENDGAME_TURNS - turns_left, 0)) / np.float32(ENDGAME_TURNS)
    for side in range(2):
        who = seat ^ side
        out[PILE_SIZES + side] = np.float32(table.pile_size[who]) / deck
        out[WARS_WON + side] = min(np.float32(table.wars_won[who]) / war_scale, _ONE)
        out[LAST_CARDS + side] = np.float32((table.last[who] >> 2) + 1) / np.float32(13)


@inline
def _observe_cards(table: Record, seat: int, hand: int, out: Array, held: int) -> None:
    """The other hand's lowest, middle and highest rank, taking its cards as independent."""
    unroll_in_caller()
    memory = table.memory
    one = splat(1)
    total = splat(0)
    all_reach = splat(held > 0)
    none_reach = one
    for position in range(held):
        cards = memory.candidates[table.hand[seat ^ 1, position]] & ~hand
        reach = lanes.nibble_tails(cards) * splat(_RECIPROCALS[bits.count(cards)])
        total = total + reach
        all_reach = all_reach * reach
        none_reach = none_reach * (one - reach)
    any_reach = one - none_reach
    if held > 2:
        middle = (total - all_reach - any_reach) * splat(_ONE / np.float32(held - 2))
    else:
        middle = (all_reach + any_reach) * splat(0.5)
    lanes.store(out, THEIR_LOWEST, lanes.clip(all_reach))
    lanes.store(out, THEIR_MIDDLE, lanes.clip(middle))
    lanes.store(out, THEIR_HIGHEST, lanes.clip(any_reach))
    mine, theirs = memory.owned[seat], memory.owned[seat ^ 1] & ~hand
    lanes.store(out, BALANCE, lanes.nibble_surplus(mine, theirs) * splat(0.25))


@inline
def _observe_prospects(table: Record, seat: int, hand: int, out: Array) -> None:
    """Each side's next card, and what it has staked or would stake."""
    following = _in_pile(table, seat, 0), _in_pile(table, seat ^ 1, 0)
    stakes = _stake_of(table, seat), _stake_of(table, seat ^ 1)
    ranks, aces, _ = _describe(following + stakes, ~hand)
    lanes.store_four(out, STAKE_ACES - 2, aces)  # the first two are written over
    lanes.store_four(out, NEXT_CARDS, ranks)


@inline
def _stake_of(table: Record, seat: int) -> int:
    if table.at_war:
        stake = 0
        for position in range(1, table.laid[seat]):
            stake |= candidates_at(table, table.pot[seat, position])
        return stake
    size = min(table.rules.face_down, table.pile_size[seat] - 1)  # a tie draws before it stakes
    if size == _USUAL_STAKE:
        return _candidates_in_pile(table, seat, 1, _USUAL_STAKE)
    return _candidates_in_pile(table, seat, 1, max(size, 0) & 7)


@inline
def _candidates_in_pile(table: Record, seat: int, depth: int, count: int) -> int:
    unroll_in_caller()
    cards = 0
    for offset in range(count):
        cards |= candidates_at(table, place_in_pile(table, seat, depth + offset))
    return cards


@inline
def _observe_odds(hand: int, out: Array, size: int) -> None:
    """How likely the other's lowest, middle and highest are to reach, and beat, each own card."""
    unroll_in_caller()
    for slot in range(size):
        rank = bits.lowest(hand) >> 2 & 15
        # 0 for beating an ace, and for both odds of an empty slot.
        possible = lanes.load_two(_RANK_EXISTS, rank + (hand == 0) * RANK_COUNT)
        for theirs in range(3):
            reach = lanes.load_two(out, THEIR_LOWEST + RANK_COUNT * theirs + rank)
            lanes.store_two(out, ODDS + 6 * slot + 2 * theirs, reach * possible)
        hand &= hand - 1


@inline
def _mean_rank(cards: int) -> np.float32:
    """From 1/13 for twos to 1 for aces, and 0 for no card."""
    count = bits.count(cards)
    return np.float32(rank_sum(cards) + count) / np.float32(RANK_COUNT * max(count, 1))


@inline
def rank_sum(cards: int) -> int:
    """The sum of the ranks, from 0 for a two."""
    ones, twos, fours, eights = _RANK_DIGITS
    low = bits.count(cards & ones) + 2 * bits.count(cards & twos)
    return low + 4 * bits.count(cards & fours) + 8 * bits.count(cards & eights)
