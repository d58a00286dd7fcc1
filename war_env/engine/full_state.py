"""A game with its hidden cards, for centralised critics. No player may be given this."""

import numpy as np

from war_env.engine.encode import RANK_COUNT
from war_env.engine.layout import Kind, observe
from war_env.engine.piles import place_in_pile
from war_env.engine.rules import Rules
from war_env.engine.state import PLACES, Array
from war_env.jit.compiled import kernel

_SCALED_RANKS = np.array([(card // 4 + 1) / RANK_COUNT for card in range(PLACES)], np.float32)


def full_states(games: Array, seats: int, kind: Kind, rules: Rules) -> Array:
    """A row for each of a game's first `seats` seats, game by game.

    It has both observations, the ranks in both piles, and those in both parts of the pot.
    Each pair is (mine, theirs).
    """
    states = np.empty((len(games) * seats, 2 * kind.size(rules) + 4 * PLACES), np.float32)
    _write_states(games, seats, kind.number, kind.size(rules), states)
    return states


@kernel
def _write_states(games: Array, seats: int, kind: int, size: int, states: Array) -> None:
    for row in range(len(states)):
        game, state = games[row // seats], states[row]
        table, cards = game.table, game.hidden.card
        state[2 * size :] = 0
        for side in range(2):
            seat = (row % seats) ^ side
            observe(table, seat, game.seats[seat].hand, state[side * size :], kind)
            pile, pot = 2 * size + side * PLACES, 2 * size + (2 + side) * PLACES
            for depth in range(table.pile_size[seat]):
                state[pile + depth] = _SCALED_RANKS[cards[place_in_pile(table, seat, depth)]]
            for index in range(table.laid[seat] * table.at_war):
                state[pot + index] = _SCALED_RANKS[cards[table.pot[seat, index]]]
