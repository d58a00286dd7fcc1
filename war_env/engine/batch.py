"""The engine's entry points from Python, over an array of games or of just one."""

import numpy as np

from war_env.engine.cards import Piles
from war_env.engine.chance import DEAL, fraction, mix
from war_env.engine.deal import deal_in_order, deal_shuffled
from war_env.engine.encode import write_mask
from war_env.engine.layout import Kind, observe
from war_env.engine.resample import apply_guess, start_guess, stir_all
from war_env.engine.rules import Rules
from war_env.engine.shuffle import read_outcome
from war_env.engine.state import Array, Record
from war_env.engine.turn import play_turn
from war_env.jit.compiled import inline, kernel

ONLY_ROW = np.zeros(1, np.int64)  # the `rows` of an array of one game

_RESAMPLE_SWEEPS = 100


@inline
def turn_key(table: Record, own: Record) -> int:
    """The key of the draws that a seat may use for its choice this turn."""
    return mix(own.key, table.turns)


@kernel
def deal_games(games: Array, stream: int, first: int, stride: int) -> None:
    """Deal games `first`, `first + stride`, ... of a stream. Each `stride` of them share a deal."""
    for row in range(len(games)):
        number = first + stride * row
        deal_key = mix(mix(stream, number - number % stride), DEAL)
        deal_shuffled(games[row], deal_key, mix(stream, number))


def deal_piles(games: Array, rows: Array, piles: Piles) -> None:
    """Start dealt games again from the given piles. Their shuffles still come from their seeds."""
    _deal_piles(games, rows, np.array(piles[0] + piles[1], np.int8), len(piles[0]))


@kernel
def _deal_piles(games: Array, rows: Array, cards: Array, first_pile: int) -> None:
    for row in rows:
        deal_in_order(games[row], cards, first_pile, games[row].hidden.key)


@kernel
def step_game(games: Array, action_0: int, action_1: int, outcome: Array | None) -> None:
    """An `outcome` must hold the cards that `last_outcome` gives after this turn, in any order."""
    play_turn(games[0], action_0, action_1, outcome)


@kernel
def last_outcome(games: Array, outcome: Array) -> None:
    read_outcome(games[0], outcome)


def observe_rows(
    games: Array, rows: Array, seat: int, kind: Kind, rules: Rules
) -> tuple[Array, Array, Array]:
    """All that a seat is given: observations, bool masks, and a number in [0, 1) to sample by."""
    obs = np.empty((len(rows), kind.size(rules)), np.float32)
    masks = np.empty((len(rows), rules.action_count), np.bool_)
    draws = np.empty(len(rows))
    _observe_rows(games, rows, seat, kind.number, obs, masks, draws)
    return obs, masks, draws


@kernel
def _observe_rows(
    games: Array, rows: Array, seat: int, kind: int, obs: Array, masks: Array, draws: Array
) -> None:
    for index in range(len(rows)):
        game = games[rows[index]]
        own = game.seats[seat]
        observe(game.table, seat, own.hand, obs[index], kind)
        write_mask(game.table, seat, masks[index])
        draws[index] = fraction(turn_key(game.table, own))


@kernel
def resample_game(games: Array, seat: int, key: int, guesses: Array) -> None:
    """Redraw, in place, all that `seat` cannot know. `guesses` is one `GUESS` to work in."""
    game, guess = games[0], guesses[0]
    start_guess(game.table, seat, game.seats[seat].hand, guess, key)
    stir_all(guess, game.table.dealt, key, _RESAMPLE_SWEEPS)
    apply_guess(guess, game, seat, key)
