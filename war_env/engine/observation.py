"""A seat's knowledge as a row of floats. `layout` names the fields; docs/envs.md explains them."""

import numpy as np

from war_env.engine import bits, lanes, layout
from war_env.engine.compiled import inline
from war_env.engine.lanes import Lanes, splat
from war_env.engine.layout import COUNT_CAP, ENDGAME_TURNS, RANK_COUNT
from war_env.engine.piles import place_in_pile
from war_env.engine.state import NO_LIMIT, Array, Record

_ONE = np.float32(1)
_LOW_NIBBLES = 0x0F0F0F0F0F0F0F0F
_EACH_BYTE = 0x0101010101010101
_ACES = 0xF << 48


@inline
def observe(table: Record, seat: int, hand: int, row: Array) -> None:
    """Fill `row`, whose length says which kind of observation it is.

    A vector store writes three lanes too many, so fields are written in rising order.
    """
    start = RANK_COUNT * table.rules.hand_size
    _observe_table(table, seat, hand, row, start)
    if len(row) > start + layout.THEIR_LOWEST:
        _observe_cards(table, seat, hand, row, start)
        _observe_prospects(table, seat, hand, row, start)
        _observe_odds(table, hand, row, start)


@inline
def write_mask(table: Record, seat: int, mask: Array) -> None:
    for slot in range(len(mask)):
        mask[slot] = slot < table.held[seat] or table.rules.hand_size == 0


@inline
def _observe_table(table: Record, seat: int, hand: int, row: Array, start: int) -> None:
    rules = table.rules
    for slot in range(rules.hand_size):
        lanes.store(row, RANK_COUNT * slot, _count_at_least(hand & -hand))
        hand &= hand - 1
    deck = np.float32(bits.count(rules.deck))
    counts_wars = rules.wars_to_win < NO_LIMIT
    war_scale = np.float32(min(rules.wars_to_win if counts_wars else rules.max_turns, COUNT_CAP))
    turns_left = max(rules.max_turns - table.turns, 0)
    out = row[start:]
    out[layout.AT_WAR] = table.at_war
    out[layout.POT] = np.float32((table.laid[0] + table.laid[1]) * table.at_war) / deck
    out[layout.THEIR_HAND_SIZE] = np.float32(table.held[1 - seat]) / np.float32(
        max(rules.hand_size, 1)
    )
    out[layout.TURNS_LEFT] = np.float32(turns_left) / np.float32(rules.max_turns)
    out[layout.ENDGAME] = np.float32(max(ENDGAME_TURNS - turns_left, 0)) / np.float32(ENDGAME_TURNS)
    for side in range(2):
        who = seat ^ side
        out[layout.PILE_SIZES + side] = np.float32(table.pile_size[who]) / deck
        out[layout.WARS_WON + side] = min(np.float32(table.wars_won[who]) / war_scale, _ONE)
        out[layout.LAST_CARDS + side] = np.float32((table.last[who] >> 2) + 1) / np.float32(13)


@inline
def _observe_cards(table: Record, seat: int, hand: int, row: Array, start: int) -> None:
    """The other hand's lowest, middle and highest rank, taking its cards as independent."""
    memory = table.memory
    held = table.held[1 - seat]
    one = splat(1)
    total = splat(0)
    all_reach = splat(held > 0)
    none_reach = one
    for position in range(held):
        cards = memory.candidates[table.hand[1 - seat, position]] & ~hand
        reach = _count_at_least(cards) * splat(_ONE / np.float32(bits.count(cards)))
        total = total + reach
        all_reach = all_reach * reach
        none_reach = none_reach * (one - reach)
    any_reach = one - none_reach
    if held > 2:
        middle = (total - all_reach - any_reach) * splat(_ONE / np.float32(held - 2))
    else:
        middle = (all_reach + any_reach) * splat(0.5)
    lanes.store(row, start + layout.THEIR_LOWEST, lanes.clip(all_reach))
    lanes.store(row, start + layout.THEIR_MIDDLE, lanes.clip(middle))
    lanes.store(row, start + layout.THEIR_HIGHEST, lanes.clip(any_reach))
    mine, theirs = memory.owned[seat], memory.owned[1 - seat] & ~hand
    balance = _count_by_rank(mine) - _count_by_rank(theirs)
    lanes.store(row, start + layout.BALANCE, balance * splat(0.25))


@inline
def _observe_prospects(table: Record, seat: int, hand: int, row: Array, start: int) -> None:
    """Each side's next card, what it has staked or would stake, and the other seat's habits."""
    candidates = table.memory.candidates
    out = row[start:]
    for side in range(2):
        who = seat ^ side
        size = table.pile_size[who]
        following = candidates[place_in_pile(table, who, 0)] & ~hand if size else 0
        stake = 0
        if table.at_war:
            for position in range(1, table.laid[who]):
                stake |= candidates[table.pot[who, position]]
        else:
            # A tie draws one card before it stakes.
            for depth in range(1, min(table.rules.face_down + 1, size)):
                stake |= candidates[place_in_pile(table, who, depth)]
        stake &= ~hand
        out[layout.NEXT_CARDS + side] = _mean_rank(following)
        out[layout.STAKE_RANKS + side] = _mean_rank(stake)
        aces = np.float32(bits.count(stake & _ACES))
        out[layout.STAKE_ACES + side] = aces / np.float32(max(bits.count(stake), 1))
    for habit in range(3):
        for choice in range(3):
            out[layout.HABITS + 3 * habit + choice] = table.memory.habits[1 - seat, habit, choice]


@inline
def _observe_odds(table: Record, hand: int, row: Array, start: int) -> None:
    """Each own card's chance to beat and to tie the other's lowest, middle and highest."""
    zero = np.float32(0)
    for slot in range(table.rules.hand_size):
        rank = min(bits.lowest(hand) >> 2, RANK_COUNT - 1)
        filled = np.float32(hand != 0)
        beatable = np.float32(rank < RANK_COUNT - 1)
        hand &= hand - 1
        for theirs in range(3):
            source = np.uint64(start + layout.THEIR_LOWEST + RANK_COUNT * theirs + rank)
            target = np.uint64(start + layout.ODDS + 6 * slot + 2 * theirs)
            reach, exceed = row[source], row[source + np.uint64(1)] * beatable
            row[target] = (_ONE - reach) * filled
            row[target + np.uint64(1)] = max(reach - exceed, zero) * filled


@inline
def _rank_counts(cards: int) -> tuple[int, int]:
    """How many of `cards` have each rank: a byte for each even rank, and for each odd one."""
    pairs = cards - (cards >> 1 & 0x5555555555555555)
    counts = (pairs & 0x3333333333333333) + (pairs >> 2 & 0x3333333333333333)
    return counts & _LOW_NIBBLES, counts >> 4 & _LOW_NIBBLES


@inline
def _count_by_rank(cards: int) -> Lanes:
    even, odd = _rank_counts(cards)
    return lanes.interleave(even, odd)


@inline
def _count_at_least(cards: int) -> Lanes:
    """How many of `cards` have each rank or a higher one. For one card, its thermometer."""
    even, odd = _rank_counts(cards)
    below = ((even + odd) * _EACH_BYTE) << 8  # the product is a running sum over the bytes
    from_even = bits.count(cards) * _EACH_BYTE - below
    return lanes.interleave(from_even, from_even - even)


@inline
def _mean_rank(cards: int) -> np.float32:
    """From 1/13 for twos to 1 for aces, and 0 for no card."""
    count = bits.count(cards)
    return np.float32(bits.rank_sum(cards) + count) / np.float32(RANK_COUNT * max(count, 1))
