"""A game as one NumPy record, split by who may know what.

A *place* is a card's physical identity as an onlooker follows it: "the card now third in that
pile". The table says where each place is, which everyone sees. Only `hidden` says which card
it is. A seat's knowledge is the table and its own `seats` record, and code that acts for a
seat is handed those two alone.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from war_env.engine.cards import deck
from war_env.engine.rules import MAX_HAND, PICKUPS, SHORT_PILES, Rules

# Records and arrays as compiled code sees them.
Record = Any
Array = NDArray[Any]

PLACES = 52
RING = 64  # a pile is a ring buffer; a power of two wraps with a mask
# Hot code is called a second way, with this hand size as a constant, so that its loops unroll.
USUAL_HAND = 3
NOBODY = -1
FACE_DOWN = -1
NO_LIMIT = 2**62
_CACHE_LINE = 64

SHUFFLED, TAKER_FIRST, SEAT_ORDER, LOSER_FIRST = range(len(PICKUPS))
STAKE_REMAINING, SHORT_LOSES, SHORT_DRAWS = range(len(SHORT_PILES))
ENDINGS = (None, "cards", "wars", "short", "limit")
PLAYING, BY_CARDS, BY_WARS, BY_SHORTAGE, BY_LIMIT = range(len(ENDINGS))
# The rows of a seat's habits. Each holds its shares of lowest, middle and highest card.
USUALLY, IN_WAR, LAST_PLAY = range(3)
# Where those three start in a row, as cards order the hand, and as ranks alone do.
BY_CARD, BY_RANK = 0, 4
HABIT_ROW = 8  # floats, so that one vector updates both

RULES = np.dtype(
    [
        ("deck", "i8"),
        ("max_turns", "i8"),
        ("wars_to_win", "i8"),
        ("hand_size", "i1"),
        ("face_down", "i1"),
        ("loser_takes_pair", "?"),
        ("full_war", "?"),
        ("pickup", "i1"),
        ("short_pile", "i1"),
        ("remember", "?"),  # off where no agent reads the card memory
    ],
    align=True,
)

MEMORY = np.dtype(
    [
        ("candidates", "i8", PLACES),  # for each place, the cards that it may be
        ("owned", "i8", 2),  # for each seat, the cards that may be on its side
        ("habits", "f4", (2, 3, HABIT_ROW)),
    ],
    align=True,
)

TABLE = np.dtype(
    [
        ("memory", MEMORY),
        ("rules", RULES),
        ("turns", "i8"),
        ("rounds", "i8"),
        ("ties", "i8"),
        ("wars_won", "i8", 2),
        ("dealt", "i1"),
        ("at_war", "?"),
        ("ending", "i1"),
        ("winner", "i1"),
        ("taker", "i1"),  # who won the last turn
        ("taken", "i1", 2),  # how many cards each seat took in it
        ("last", "i1", 2),  # the cards last played, or FACE_DOWN before the first turn
        ("top", "i1", 2),
        ("pile_size", "i1", 2),
        ("held", "i1", 2),
        ("laid", "i1", 2),  # cards laid this round; they stay listed until the next one starts
        ("hand", "u1", (2, MAX_HAND)),  # places, in an order that says nothing of their ranks
        ("pile", "u1", (2, RING)),
        ("pot", "u1", (2, PLACES - 1)),  # the other seat has at least one card
        ("faces", "i1", (2, PLACES - 1)),  # what each place in the pot showed
    ],
    align=True,
)

SEAT = np.dtype([("hand", "i8"), ("key", "i8")], align=True)  # `key` seeds its own choices

HIDDEN = np.dtype(
    [("key", "i8"), ("card", "i1", PLACES)],  # for the cards in a hand, read SEAT instead
    align=True,
)

# A whole number of cache lines, so that in an array no vector of candidates straddles two.
GAME = np.dtype([("table", TABLE), ("seats", SEAT, 2), ("hidden", HIDDEN)], align=True)


def new_games(count: int, rules: Rules, *, remember: bool = True) -> Array:
    """Records that carry their rules and wait for a deal."""
    memory = np.zeros(count * GAME.itemsize + _CACHE_LINE, np.uint8)
    games = np.ndarray(count, GAME, memory, -memory.ctypes.data % _CACHE_LINE)
    games["table"]["rules"] = (
        sum(1 << card for card in deck(rules)),
        min(rules.max_turns or NO_LIMIT, NO_LIMIT),
        min(rules.wars_to_win or NO_LIMIT, NO_LIMIT),
        rules.hand_size,
        rules.face_down,
        rules.tied_pair == "loser",
        rules.repeat_tie == "full_war",
        PICKUPS.index(rules.pickup),
        SHORT_PILES.index(rules.short_pile),
        remember,
    )
    return games
