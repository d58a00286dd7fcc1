"""What an onlooker with perfect recall knows: for each place, the cards that it may be.

Every card that a seat has drawn has since been played, in public, or is still in its hand. So
a seat's own card memory is this one with its hand struck out, and one record serves both seats.
Nothing here reads a hidden card.
"""

import numpy as np

from war_env.engine import bits
from war_env.engine.compiled import inline
from war_env.engine.piles import place_in_pile
from war_env.engine.state import IN_WAR, LAST_PLAY, PLACES, USUALLY, Record

_ONE = np.float32(1)
_SLOWEST_RATE = np.float32(1 / 32)
_WAR_RATE = np.float32(1 / 3)
_DOUBT = np.float32(0.03)  # keeps a habit from becoming a certainty that no play can undo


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
                memory.habits[seat, row, choice] = 1 / 3


@inline
def note_draw(table: Record, seat: int) -> None:
    """A hand that holds both places of a shuffled pair holds both its cards."""
    candidates = table.memory.candidates
    newest = table.hand[seat, table.held[seat] - 1]
    pair = candidates[newest]
    lower = pair & -pair if bits.count(pair) == 2 else 0
    for position in range(table.held[seat] - 1):
        other = table.hand[seat, position]
        split = lower if candidates[other] == pair else 0
        candidates[newest] &= ~split
        candidates[other] = split if split else candidates[other]


@inline
def note_play(table: Record, seat: int, card: int) -> None:
    """Arrange the hand's places so that the last of them is the card being played.

    Where several could have been that card, the ones that stay inherit the leaver's candidates.
    """
    candidates = table.memory.candidates
    last = table.held[seat] - 1
    leaver = last
    for position in range(last):
        leaver = position if candidates[table.hand[seat, position]] >> card & 1 else leaver
    place = table.hand[seat, leaver]
    table.hand[seat, leaver] = table.hand[seat, last]
    table.hand[seat, last] = place

    all_above = all_below = _ONE
    for position in range(last):
        other = table.hand[seat, position]
        cards = candidates[other]
        cards = (cards | candidates[place] & -(cards >> card & 1)) & ~(1 << card)
        candidates[other] = cards
        below = np.float32(bits.count(cards & ((1 << card) - 1))) / np.float32(bits.count(cards))
        all_above *= _ONE - below
        all_below *= below
    if last > 0:
        _note_habit(table, seat, all_above, all_below)


@inline
def _note_habit(table: Record, seat: int, lowest: np.float32, highest: np.float32) -> None:
    """One step of online EM on how often a seat plays its lowest, a middle or its highest card."""
    habits = table.memory.habits
    row = IN_WAR if table.at_war else USUALLY
    rate = _WAR_RATE if table.at_war else max(_ONE / np.float32(table.turns + 3), _SLOWEST_RATE)
    middle = max(_ONE - lowest - highest, np.float32(0))
    weights = (
        lowest * (habits[seat, row, 0] + _DOUBT),
        middle * (habits[seat, row, 1] + _DOUBT),
        highest * (habits[seat, row, 2] + _DOUBT),
    )
    total = weights[0] + weights[1] + weights[2]
    for choice in range(3):
        share = weights[choice] / total
        habits[seat, LAST_PLAY, choice] = share
        # The floor stops the slide into subnormal floats, which are slow.
        habit = habits[seat, row, choice]
        habits[seat, row, choice] = max(habit + rate * (share - habit), np.float32(1e-6))


@inline
def note_faces(table: Record) -> None:
    """The two cards just turned up are there, and nowhere else."""
    memory = table.memory
    others = ~(1 << table.last[0] | 1 << table.last[1])
    for place in range(PLACES):
        memory.candidates[place] &= others
    for seat in range(2):
        card = 1 << table.last[seat]
        memory.candidates[table.pot[seat, table.laid[seat] - 1]] = card
        memory.owned[seat] = memory.owned[seat] & others | card


@inline
def note_take(table: Record, seat: int, count: int, shuffled: bool) -> None:
    """A seat has put `count` cards under its pile. A shuffle pools their candidates."""
    memory = table.memory
    first = table.pile_size[seat] - count
    taken = 0
    for offset in range(count):
        taken |= memory.candidates[place_in_pile(table, seat, first + offset)]
    if shuffled:
        for offset in range(count):
            memory.candidates[place_in_pile(table, seat, first + offset)] = taken
    memory.owned[seat] |= taken
    memory.owned[1 - seat] &= ~taken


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
