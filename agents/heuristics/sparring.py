"""Sparring partners: families of simple players, with a new member drawn for each game.

A learner that meets only the built-in heuristics learns to tell those six apart and no more.
"""

from typing import Any

import numpy as np

from war_env.agents.base import Agent
from war_env.engine.batch import turn_key
from war_env.engine.chance import below, fraction, mix
from war_env.engine.encode import RANK_COUNT
from war_env.engine.piles import cards_of
from war_env.engine.rules import Rules
from war_env.engine.state import Array, Record
from war_env.jit import bits
from war_env.jit.compiled import inline, kernel

FAMILIES = ("mixer", "threshold", "cycler", "follower", "moody", "targeter")
_MIXER, _THRESHOLD, _CYCLER, _FOLLOWER, _MOODY, _TARGETER = range(len(FAMILIES))


@kernel
def _spar(games: Array, rows: Array, seat: int, family: int, slots: Array) -> None:
    for index in range(len(rows)):
        game = games[rows[index]]
        slots[index] = _slot(game.table, game.seats[seat], seat, family)


@inline
def _slot(table: Record, own: Record, seat: int, family: int) -> int:
    held = table.held[seat]
    traits, key = mix(own.key, -1), turn_key(table, own)
    if table.at_war and below(mix(traits, 0), 5):  # four in five fight with their best card
        return int(held - 1)
    if fraction(mix(key, 0)) < 0.3 * fraction(mix(traits, 1)) ** 4:
        return below(key, held)
    # Low cards are the usual choice more often than not, since such players are the strong ones.
    usual = below(mix(traits, 2), held) * int(below(mix(traits, 3), 2) == 0)
    other = (usual + 1 + below(mix(traits, 4), max(held - 1, 1))) % held
    rank = below(mix(traits, 5), RANK_COUNT)
    variant = below(mix(traits, 6), 4)
    if family == _FOLLOWER:
        rank = max(table.last[seat ^ 1] >> 2, 0) + (variant & 1)
    if family in (_FOLLOWER, _TARGETER):
        first_at_least = bits.count(own.hand & ((1 << 4 * rank) - 1))
        if family == _TARGETER and variant == 0:
            return max(first_at_least - 1, 0)
        spares_best = variant >> 1
        return first_at_least if first_at_least < held - spares_best else usual
    if family == _MIXER:
        departs = fraction(key) < fraction(mix(traits, 7)) ** 2
    elif family == _THRESHOLD:
        watched = other if variant < 2 else below(mix(traits, 7), held)
        departs = (bits.nth(own.hand, watched) >> 2 >= rank) == (variant != 3)
    elif family == _CYCLER:
        beat = table.turns // (1 if variant else 1 + below(mix(traits, 7), 40))
        if variant == 1:
            return int(beat % held)
        departs = beat % (2 + below(mix(traits, 8), 4)) == 0
    else:
        ahead = cards_of(table, seat) > cards_of(table, seat ^ 1)
        departs = (table.taker == seat if variant < 2 else ahead) == (variant & 1 == 0)
    return other if departs else usual


class SparringPartner(Agent):
    def __init__(self, family: str, rules: Rules) -> None:
        super().__init__(family, rules)
        self.family = FAMILIES.index(family)

    def choose(self, games: Array, rows: Array, seat: int, carry: Any) -> tuple[Array, Any]:
        slots = np.empty(len(rows), np.int64)
        _spar(games, rows, seat, self.family, slots)
        return slots, None
