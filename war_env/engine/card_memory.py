"""What an onlooker with perfect recall knows: for each place, the cards that it may be.

Every card that a seat has drawn has since been played, in public, or is still in its hand. So
a seat's own card memory is this one with its hand struck out, and one record serves both seats.
Nothing here reads a hidden card.
"""

import numpy as np

from war_env.engine.piles import place_at, place_in_pile
from war_env.engine.state import BY_RANK, HABIT_ROW, IN_WAR, LAST_PLAY, PLACES, USUALLY, Record
from war_env.jit import bits, lanes
from war_env.jit.compiled import inline, unroll_in_caller
from war_env.jit.lanes import Lanes, firsts, seconds, splat, thirds

_ONE = np.float32(1)
_HABIT_TURNS = 32  # about how far back a habit looks
_WAR_RATE = np.float32(1 / 3)
_PRIOR = np.float32(0.03)  # keeps a habit from becoming a certainty that no play can undo
_FLOOR = np.float32(1e-9)  # stops the slide into subnormal floats, which are slow
_MIDDLES = np.tile(np.array([0, 1, 0, 0], np.float32), 4)


@inline
def candidates_at(table: Record, place: int) -> int:
    """The cards that a place may be, for use in a short loop."""
    return bits.opaque(table.memory.candidates[place])


@inline
def start_memory(table: Record, dealt: int) -> None:
    """Which cards are in play is public, even in a part deck. Where they are is not."""
    memory = table.memory
    for place in range(PLACES):
        memory.candidates[place] = dealt if place < table.dealt else 0
    for seat in range(2):
        memory.owned[seat] = dealt
        for row in range(3):
            for choice in range(HABIT_ROW):
                memory.habits[seat, row, choice] = 1 / 3


@inline
def note_draw(table: Record, seat: int, newest: int, held_before: int) -> None:
    """A hand that holds both places of a shuffled pair holds both its cards."""
    unroll_in_caller()
    candidates = table.memory.candidates
    pair = candidates[newest]
    twin = newest & 63
    for position in range(held_before):
        other = table.hand[seat, position]
        twin = bits.either(candidates_at(table, other) == pair, other, twin)
    lower = pair & -pair & -bits.opaque((twin != newest) & (bits.count(pair) == 2))
    candidates[twin & 63] = bits.either(lower != 0, lower, pair)
    candidates[newest] = pair ^ lower


@inline
def note_play(table: Record, seat: int, card: int, last: int) -> int:
    """The position in the hand of a place that can be the card being played.

    Where several could have been that card, the ones that stay inherit the leaver's candidates.
    """
    unroll_in_caller()
    candidates = table.memory.candidates
    bit = 1 << card
    leaver, left = last, candidates[table.hand[seat, last]]
    for position in range(last):
        cards = candidates_at(table, table.hand[seat, position])
        fits = cards & bit != 0
        leaver, left = bits.either(fits, position, leaver), bits.either(fits, cards, left)
    lower_ranks, own_rank = (1 << (card & 60)) - 1, 15 << (card & 60)
    ways = splat(1)
    for position in range(last):
        other = table.hand[seat, position + (position >= leaver)]
        cards = candidates[other]
        if min(cards & bit, left & ~cards):  # both tests in one branch, which is rarely taken
            cards = candidates[other] = cards | left
        others = cards & ~bit
        count, below = bits.count(others), bits.count(others & (bit - 1))
        # A card of the same rank is half below this one, and half above.
        halves = bits.count(others & lower_ranks) + bits.count(others & (lower_ranks | own_rank))
        tallies = _tally(count, below) + (_tally(2 * count, halves) << 8 * BY_RANK)
        ways = ways * lanes.of_bytes(tallies)
    if last > 0:
        _note_habit(table, seat, ways)
    return leaver


@inline
def _tally(count: int, below: int) -> int:
    """Three bytes: how many cards are above the one played, how many in all, and how many below."""
    return count * 0x000101 + below * 0x00FFFF


@inline
def _note_habit(table: Record, seat: int, ways: Lanes) -> None:
    """One step of online EM on how often a seat plays its lowest, a middle or its highest card.

    The `ways` to fill the rest of its hand are with higher cards, with any, and with lower.
    """
    ways = ways - (firsts(ways) + thirds(ways)) * lanes.load(_MIDDLES, 0)
    if table.at_war:
        row, rate = IN_WAR, _WAR_RATE
    else:
        row, rate = USUALLY, _ONE / np.float32(min(table.turns + 3, _HABIT_TURNS))
    habits, start = table.memory.habits, 3 * HABIT_ROW * seat
    before = lanes.load_half(habits, start + HABIT_ROW * row)
    weights = ways * (before + splat(_PRIOR))
    shares = weights * (splat(1) / (firsts(weights) + seconds(weights) + thirds(weights)))
    lanes.store_half(habits, start + HABIT_ROW * LAST_PLAY, shares)
    after = before + splat(rate) * (shares + splat(_FLOOR) - before)
    lanes.store_half(habits, start + HABIT_ROW * row, after)


@inline
def note_faces(table: Record, place_0: int, place_1: int) -> None:
    """The two cards just turned up are in these places, and nowhere else."""
    memory = table.memory
    card_0, card_1 = 1 << (table.last[0] & 63), 1 << (table.last[1] & 63)
    bits.remove_from_each(memory.candidates, card_0 | card_1)
    memory.candidates[place_0], memory.candidates[place_1] = card_0, card_1
    memory.owned[0] &= ~card_1
    memory.owned[1] &= ~card_0


@inline
def note_take(table: Record, seat: int, bottom: int, count: int, shuffled: bool) -> None:
    """A seat has put `count` cards under its pile. A shuffle pools their candidates."""
    unroll_in_caller()
    memory = table.memory
    taken = 0
    for offset in range(count):
        taken |= candidates_at(table, place_at(table, seat, bottom + offset))
    if shuffled:
        for offset in range(count):
            memory.candidates[place_at(table, seat, bottom + offset)] = taken
    memory.owned[seat] |= taken
    memory.owned[seat ^ 1] &= ~taken


@inline
def note_war_end(table: Record) -> None:
    """Face-down cards have changed sides, so work out afresh what each seat may own."""
    memory = table.memory
    for seat in range(2):
        owned = 0
        for depth in range(table.pile_size[seat]):
            owned |= candidates_at(table, place_in_pile(table, seat, depth))
        for position in range(table.held[seat]):
            owned |= candidates_at(table, table.hand[seat, position])
        memory.owned[seat] = owned
