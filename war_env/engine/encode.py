"""A seat's knowledge as floats: each kind's fields and encoder. docs/envs.md explains them.

An encoder is given the row from its own first field on, the hand's `size` under the rules, and how
many cards the other seat holds. A vector store spills into the next field, so fields are written
in rising order. In a set of cards, each rank is one nibble.
"""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from war_env.engine.piles import place_in_pile
from war_env.engine.state import BY_CARD, BY_RANK, HABIT_ROW, NO_LIMIT, USUAL_HAND, Array, Record
from war_env.jit import bits, lanes
from war_env.jit.compiled import inline, unroll_in_caller
from war_env.jit.lanes import fma, splat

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
_FIRST_KING, _FIRST_ACE = 44, 48
_USUAL_STAKE = 3
_THERMOMETERS = np.repeat(np.array([1, 0], np.float32), lanes.WIDTH)  # each is a window on this
# A card's key holds its mean rank, then its lowest, and then its number of candidates, up to 3.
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
        shares = lanes.load(table.memory.habits, HABIT_ROW * (3 * seat + row) + order)
        lanes.store_half(out, 3 * row, lanes.clip(shares))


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
    mine, theirs = _tally_pile(table, seat, hand), _tally_pile(table, seat ^ 1, hand)
    counts = lanes.join(mine[0], theirs[0])
    ranks = fma(lanes.join(mine[2], theirs[2]), splat(4), lanes.join(mine[1], theirs[1])) + counts
    counts = lanes.at_least(counts, splat(1))
    lanes.store(out, 0, ranks / (counts * splat(RANK_COUNT)))
    lanes.store(out, 2 * PILE_DEPTH, lanes.join(mine[3], theirs[3]) / counts)
    lanes.store(out, 4 * PILE_DEPTH, lanes.join(mine[4], theirs[4]) / counts)


@inline
def _tally_pile(table: Record, seat: int, hand: int) -> tuple[int, int, int, int, int]:
    """A byte for each depth: how many cards it may be, `_rank_digits`, their aces and kings."""
    counts = lows = highs = aces = kings = 0
    for depth in range(PILE_DEPTH - 1, -1, -1):
        cards = table.memory.candidates[place_in_pile(table, seat, depth)] & ~hand
        low, high = _rank_digits(cards)
        counts, lows, highs = counts << 8 | bits.count(cards), lows << 8 | low, highs << 8 | high
        aces = aces << 8 | bits.count(cards >> _FIRST_ACE)
        kings = kings << 8 | bits.count(cards >> _FIRST_KING & 15)
    size = table.pile_size[seat]
    there = bits.either(size < PILE_DEPTH, (1 << 8 * (size & 7)) - 1, -1)
    return counts & there, lows & there, highs & there, aces & there, kings & there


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
        reach = lanes.nibble_tails(cards) * splat(_ONE / np.float32(bits.count(cards)))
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
    for side in range(2):
        who = seat ^ side
        size = table.pile_size[who]
        following = _candidates_in_pile(table, who, 0, 1) & ~hand if size else 0
        # A tie draws one card before it stakes.
        stake_size = min(table.rules.face_down, size - 1)
        if table.at_war:
            stake = 0
            for position in range(1, table.laid[who]):
                stake |= table.memory.candidates[table.pot[who, position]]
        elif stake_size == _USUAL_STAKE:
            stake = _candidates_in_pile(table, who, 1, _USUAL_STAKE)
        else:
            stake = _candidates_in_pile(table, who, 1, max(stake_size, 0) & 7)
        stake &= ~hand
        out[NEXT_CARDS + side] = _mean_rank(following)
        out[STAKE_RANKS + side] = _mean_rank(stake)
        aces = np.float32(bits.count(stake >> _FIRST_ACE))
        out[STAKE_ACES + side] = aces / np.float32(max(bits.count(stake), 1))


@inline
def _candidates_in_pile(table: Record, seat: int, depth: int, count: int) -> int:
    unroll_in_caller()
    cards = 0
    for offset in range(count):
        cards |= table.memory.candidates[place_in_pile(table, seat, depth + offset)]
    return cards


@inline
def _observe_odds(hand: int, out: Array, size: int) -> None:
    """How likely the other's lowest, middle and highest are to reach, and beat, each own card."""
    unroll_in_caller()
    for slot in range(size):
        rank = bits.lowest(hand) >> 2 & 15
        beatable = np.float32(rank < RANK_COUNT - 1)
        for theirs in range(3):
            source = THEIR_LOWEST + RANK_COUNT * theirs + rank
            target = ODDS + 6 * slot + 2 * theirs
            out[target] = out[source] if hand else _ZERO
            out[target + 1] = out[source + 1] * beatable if hand else _ZERO
        hand &= hand - 1


@inline
def _mean_rank(cards: int) -> np.float32:
    """From 1/13 for twos to 1 for aces, and 0 for no card."""
    count = bits.count(cards)
    return np.float32(rank_sum(cards) + count) / np.float32(RANK_COUNT * max(count, 1))


@inline
def rank_sum(cards: int) -> int:
    """The sum of the ranks, from 0 for a two."""
    low, high = _rank_digits(cards)
    return low + 4 * high


@inline
def _rank_digits(cards: int) -> tuple[int, int]:
    """The sums of the ranks' two digits in base 4, by one count for each binary digit."""
    low = bits.count(cards & 0x0F0F0F0F0F0F0) + 2 * bits.count(cards & 0x0FF00FF00FF00)
    return low, bits.count(cards & 0xF0000FFFF0000) + 2 * bits.count(cards & 0xFFFFF00000000)
