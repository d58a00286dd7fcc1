"""Exact detection of games that would go on for ever.

A *position* is both seats' ranks, in order, between two rounds. Where nothing is left to chance it
decides the rest of the game, so a game that meets a position twice is in a loop.
"""

import threading
from collections.abc import Callable

import numpy as np

from war_env.agents.base import ASKED, Agent
from war_env.agents.heuristics import SIMPLE, action_of
from war_env.arena.match import TURNS_PER_CALL, play_out
from war_env.engine.piles import place_in_pile
from war_env.engine.rules import Rules
from war_env.engine.state import NO_LIMIT, PLAYING, Array, Record
from war_env.engine.turn import play_turn
from war_env.jit.compiled import inline, kernel


def loops_are_certain(rules: Rules, first: Agent, second: Agent) -> bool:
    """Whether a repeated position must repeat again. Other agents sample, or read the clock."""
    unrepeatable = {ASKED, SIMPLE.index("random")}
    fixed_play = rules.hand_size <= 1 or not unrepeatable & {first.style, second.style}
    return rules.pickup != "shuffled" and fixed_play


def play_to_end_or_loop(
    deal: Callable[[Rules], Array], rules: Rules, first: Agent, second: Agent, stop: threading.Event
) -> tuple[Array, Array]:
    """Games at their ends or their first repeated positions, and each loop's turns (or 0).

    `deal` makes the games under given rules. A loop counts if it closes before the turn limit.
    """
    # Brent's method sees a loop within three times the turns that it took to close, plus a war.
    limit = rules.max_turns
    games = deal(rules.changed({"max_turns": limit and 3 * limit + 2 * rules.deck_size}))
    starts = games.copy()
    periods = np.zeros(len(games), np.int64)
    snapshots = starts.copy()
    while not stop.is_set() and _find_periods(games, snapshots, periods, first.style, second.style):
        pass

    looped = np.flatnonzero(periods)
    ahead, behind, lead = starts[looped], starts[looped], periods[looped]
    while not stop.is_set() and _find_repeats(ahead, behind, lead, first.style, second.style):
        pass
    games[looped] = ahead

    if limit is not None and len(late := np.flatnonzero(games["table"]["turns"] >= limit)):
        again = deal(rules)[late]
        play_out(again, first, second, stop)
        games[late], periods[late] = again, 0
    return games, periods


@kernel
def _find_periods(
    games: Array, snapshots: Array, periods: Array, style_0: int, style_1: int
) -> int:
    """Play on, comparing each game with a snapshot that is retaken when its turns have doubled."""
    unsettled = 0
    for row in range(len(games)):
        game, snapshot = games[row], snapshots[row]
        for _ in range(TURNS_PER_CALL):
            if periods[row] or game.table.ending != PLAYING:
                break
            _step(game, style_0, style_1)
            if _same_position(game, snapshot):
                periods[row] = game.table.turns - snapshot.table.turns
            elif not game.table.at_war and game.table.turns > 2 * snapshot.table.turns:
                snapshots[row] = game
        else:
            unsettled += 1
    return unsettled


@kernel
def _find_repeats(ahead: Array, behind: Array, periods: Array, style_0: int, style_1: int) -> int:
    """Replay each game twice, one period apart. The two first agree where the loop closes."""
    unsettled = 0
    for row in range(len(ahead)):
        for _ in range(TURNS_PER_CALL):
            in_step = ahead[row].table.turns - behind[row].table.turns == periods[row]
            if in_step and _same_position(ahead[row], behind[row]):
                break
            _step(behind[row] if in_step else ahead[row], style_0, style_1)
        else:
            unsettled += 1
    return unsettled


@inline
def _step(game: Record, style_0: int, style_1: int) -> None:
    action_0 = action_of(game.table, game.seats[0], 0, style_0, 0)
    action_1 = action_of(game.table, game.seats[1], 1, style_1, 0)
    play_turn(game, action_0, action_1)


@inline
def _same_position(one: Record, other: Record) -> bool:
    here, there = one.table, other.table
    if here.pile_size[0] != there.pile_size[0] or here.pile_size[1] != there.pile_size[1]:
        return False
    if here.at_war or there.at_war:
        return False
    for seat in range(2):
        for depth in range(here.pile_size[seat]):
            card = one.hidden.card[place_in_pile(here, seat, depth)]
            if card >> 2 != other.hidden.card[place_in_pile(there, seat, depth)] >> 2:
                return False
        if _rank_counts(one.seats[seat].hand) != _rank_counts(other.seats[seat].hand):
            return False
        # Where wars are counted, a circuit that holds one is on its way to an end.
        if here.rules.wars_to_win < NO_LIMIT and here.wars_won[seat] != there.wars_won[seat]:
            return False
    return True


@inline
def _rank_counts(hand: int) -> int:
    """How many cards of each rank, in four bits apiece."""
    clubs = 0x1111111111111
    return (hand & clubs) + (hand >> 1 & clubs) + (hand >> 2 & clubs) + (hand >> 3 & clubs)
