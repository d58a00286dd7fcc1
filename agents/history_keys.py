"""A seat's history as one number: a hash of what it saw before each of its turns, in order.

A *sight* is what is new to a seat at one turn: its hand and the two cards just played. All else
on the table follows from the earlier sights. The helpers take numbers or arrays of them alike.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from war_env.engine.chance import mix
from war_env.engine.layout import View
from war_env.engine.state import PLACES, Array
from war_env.jit.compiled import inline

Bits = Any  # an int64, or an array of them

HAND = (1 << PLACES) - 1  # the bits of a sight that are its hand
_MINE, _THEIRS = PLACES, PLACES + 6
_PLAYED_RANKS = ~(HAND | 3 << _MINE | 3 << _THEIRS)
_CLUBS = HAND // 15


class Detail(NamedTuple):
    """What histories are told apart by, besides ranks."""

    suits: bool
    seats: bool


Histories = Callable[[Detail], Array]  # gives the key of each game in question


@inline
def sight_of(hand: Bits, mine: Bits, theirs: Bits) -> Bits:
    """The cards played are FACE_DOWN before the first turn."""
    return hand | (mine + 4) << _MINE | (theirs + 4) << _THEIRS


@inline
def without_suits(sight: Bits) -> Bits:
    """The same ranks, each in the first suits."""
    count = (sight & _CLUBS) + (sight >> 1 & _CLUBS) + (sight >> 2 & _CLUBS) + (sight >> 3 & _CLUBS)
    odd, two, four = count & _CLUBS, count >> 1 & _CLUBS, count >> 2 & _CLUBS
    hand = odd | two * 3 | (odd & two) * 7 | four * 15
    return sight & _PLAYED_RANKS | hand


@inline
def extended(key: Bits, sight: Bits) -> Bits:
    """A history's key after one more sight. It starts as the seat, or 0 if seats are alike."""
    return mix(key, sight)


def sights_in(view: View) -> Array:
    """The sights, without suits, in a batch of decoded observations."""
    hands = np.zeros(len(view.hand), np.int64)
    for slot, ranks in enumerate(view.hand.T):
        suits = (view.hand[:, :slot] == ranks[:, None]).sum(1)
        hands |= np.where(ranks > 0, 1 << 4 * (ranks - 2) + suits, 0)
    mine, theirs = (4 * np.maximum(view.last_cards, 1) - 8).T
    return np.asarray(sight_of(hands, mine, theirs))
