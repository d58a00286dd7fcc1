"""What an onlooker with perfect recall knows: for each place, the cards that it may be.

Every card that a seat has drawn has since been played, in public, or is still in its hand. So
a seat's own card memory is this one with its hand struck out, and one record serves both seats.
Nothing here reads a hidden card.
"""

import numpy as np

from war_env.engine.piles import place_at, place_in_pile
from war_env.engine.state import IN_WAR, LAST_PLAY, PLACES, USUALLY, Array, Record
from war_env.jit import bits
from war_env.jit.compiled import inline, unroll_in_caller

_ONE = np.float32(1)
_HABIT_TURNS = 32  # about how far back a habit looks
_WAR_RATE = np.float32(1 / 3)
_DOUBT = np.float32(0.03)  # keeps a habit from becoming a certainty that no play can undo
_TRACE = np.float32(1e-9)  # stops the slide into subnormal floats, which are slow


@inline
def start_memory(table: Record, dealt: int) -> None:
    """Which cards are in play is public, even in a part deck. Where they are is not."""
    memory = table.memory
    for place in range(PLACES):
        memory.candidates[place] = dealt if place < table.dealt else 0
    for seat in range(2):
        memory.owned[seat] = dealt
        for row in range(3):
            for choice in range(3):
                memory.habits[seat, row, choice] = memory.rank_habits[seat, row, choice] = 1 / 3


@inline
def note_draw(table: Record, seat: int, newest: int, held_before: int) -> None:
    """A hand that holds both places of a shuffled pair holds both its cards."""
    unroll_in_caller()
    candidates = table.memory.candidates
    pair = candidates[newest]
    twin = newest & 63
    for position in range(held_before):
        other = table.hand[seat, position]
        twin = bits.either(candidates[other] == pair, other, twin)
    lower = bits.either((twin != newest) & (bits.count(pair) == 2), pair & -pair, 0)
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
    leaver = last
    for position in range(last):
        leaver = bits.either(candidates[table.hand[seat, position]] & bit != 0, position, leaver)
    left = candidates[table.hand[seat, leaver & 7]]
    rank = 15 << (card & 60)
    ways = all_below = all_above = ranks_below = ranks_above = 1
    for position in range(last):
        other = table.hand[seat, position + (position >= leaver)]
        cards = candidates[other]
        if min(cards & bit, left & ~cards):  # both hold: as one test, which is rarely true
            cards = candidates[other] = cards | left
        below, above = bits.count(cards & (bit - 1)), bits.count(cards >> card >> 1)
        ways, all_below, all_above = ways * (below + above), all_below * below, all_above * above
        # In halves: a card of the same rank is half below this one, and half above.
        halves = below + bits.count(cards & ((bit - 1) ^ rank) & ~bit)
        ranks_below, ranks_above = (
            ranks_below * halves,
            ranks_above * (2 * (below + above) - halves),
        )
    if last > 0:
        _note_habit(table, table.memory.habits, seat, ways, all_above, all_below)
        _note_habit(table, table.memory.rank_habits, seat, ways << last, ranks_above, ranks_below)
    return leaver


@inline
def _note_habit(
    table: Record, habits: Array, seat: int, ways: int, lowest: int, highest: int
) -> None:
    """One step of online EM on how often a seat plays its lowest, a middle or its highest card.

    The counts are the ways in which the rest of its hand would make this play each of those.
    """
    middle = ways - lowest - highest
    if table.at_war:
        row, rate = IN_WAR, _WAR_RATE
    else:
        row, rate = USUALLY, _ONE / np.float32(min(table.turns + 3, _HABIT_TURNS))
    before = habits[seat, row, 0], habits[seat, row, 1], habits[seat, row, 2]
    weights = (
        np.float32(lowest) * (before[0] + _DOUBT),
        np.float32(middle) * (before[1] + _DOUBT),
        np.float32(highest) * (before[2] + _DOUBT),
    )
    scale = _ONE / (weights[0] + weights[1] + weights[2])
    for choice in range(3):
        share = weights[choice] * scale
        habits[seat, LAST_PLAY, choice] = share
        habits[seat, row, choice] = before[choice] + rate * (share + _TRACE - before[choice])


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
        taken |= memory.candidates[place_at(table, seat, bottom + offset)]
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
            owned |= memory.candidates[place_in_pile(table, seat, depth)]
        for position in range(table.held[seat]):
            owned |= memory.candidates[table.hand[seat, position]]
        memory.owned[seat] = owned
