"""A game with its hidden cards, for centralised critics. No player may be given this."""

import numpy as np

from war_env.engine.batch import observe_rows
from war_env.engine.encode import RANK_COUNT
from war_env.engine.layout import Kind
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
    size, rows = kind.size(rules), np.arange(len(games))
    views = [observe_rows(games, rows, seat, kind, rules)[0] for seat in range(2)]
    states = np.zeros((len(games) * seats, 2 * size + 4 * PLACES), np.float32)
    for seat in range(seats):
        states[seat::seats, :size] = views[seat]
        states[seat::seats, size : 2 * size] = views[1 - seat]
    _write_ranks(games, seats, states, 2 * size)
    return states


@kernel
def _write_ranks(games: Array, seats: int, states: Array, start: int) -> None:
    for row in range(len(states)):
        game = games[row // seats]
        table, cards = game.table, game.hidden.card
        for side in range(2):
            owner = (row % seats) ^ side
            pile, pot = start + side * PLACES, start + (2 + side) * PLACES
            for depth in range(table.pile_size[owner]):
                states[row, pile + depth] = _SCALED_RANKS[cards[place_in_pile(table, owner, depth)]]
            for index in range(table.laid[owner] * table.at_war):
                states[row, pot + index] = _SCALED_RANKS[cards[table.pot[owner, index]]]
