"""The compiled half of the envs: resets, opponent draws and rewards around the engine's turn."""

from collections.abc import Callable
from typing import Any

import numpy as np

from war_env.agents.heuristics import action_of
from war_env.engine.chance import DEAL, OPPONENT, fraction, mix
from war_env.engine.deal import deal_shuffled
from war_env.engine.encode import write_mask
from war_env.engine.layout import observe
from war_env.engine.reward import gain_in_lead
from war_env.engine.state import BY_LIMIT, PLAYING, Array, Record
from war_env.engine.turn import play_turn, result_for
from war_env.jit.bits import opaque
from war_env.jit.compiled import inline, kernel, prefetch
from war_env.jit.threads import Job, blocks

# The rows of a step's `flags`, and of its `numbers`.
TERMINATED, TRUNCATED, AT_LIMIT = range(3)
OPPONENT_INDEX, OPPONENT_ACTION, RESULT = range(3)

_FIT_IN_CACHE = 8192  # the most games whose observations do

EPISODE = np.dtype(
    [
        ("stream", "i8"),  # the key of this env's seed
        ("number", "i8"),  # games begun on that stream
        ("max_steps", "i8"),
        ("draw", "f8"),  # picks the opponent
        ("paid", "f8"),  # the return so far
        ("opponent", "i4"),
        ("style", "i1"),
        ("observation", "i1"),  # the number of its kind
        ("pays_lead", "?"),
        ("done", "?"),
    ],
    align=True,
)

POOL = np.dtype([("up_to", "f8"), ("style", "i8")])  # `up_to` is the running sum of the shares


@inline
def _draw_opponent(episode: Record, pool: Array) -> None:
    index = 0
    while index < len(pool) - 1 and episode.draw >= pool[index].up_to:
        index += 1
    episode.opponent = index
    episode.style = pool[index].style


@inline
def begin(game: Record, episode: Record, pool: Array) -> None:
    key = mix(episode.stream, episode.number)
    episode.number += 1
    episode.paid = 0
    episode.done = False
    episode.draw = fraction(mix(key, OPPONENT))
    _draw_opponent(episode, pool)
    deal_shuffled(game, mix(key, DEAL), key)


@inline
def play(game: Record, episode: Record, action: int, asked: int) -> tuple[float, int]:
    """One turn. Returns seat 0's reward and the other seat's action."""
    table = game.table
    theirs = action_of(table, game.seats[1], 1, episode.style, asked)
    play_turn(game, action, theirs)
    if table.ending != PLAYING:
        reward = result_for(table, 0) - episode.paid
    else:
        reward = gain_in_lead(table) if episode.pays_lead else 0.0
    episode.paid += reward
    episode.done = (table.ending != PLAYING) | (table.turns >= episode.max_steps)
    return reward, theirs


@kernel
def begin_games(games: Array, episodes: Array, pool: Array, rows: Array) -> None:
    for row in rows:
        begin(games[row], episodes[row], pool)


@kernel
def draw_opponents(episodes: Array, pool: Array, rows: Array) -> None:
    for row in rows:
        _draw_opponent(episodes[row], pool)


@kernel
def step_one(
    games: Array, episodes: Array, action: int, asked: int, obs: Array, mask: Array
) -> tuple[float, bool, int, int, int, bool]:
    """A batch of one, answering in scalars: arrays would cost more than the turn."""
    game = games[0]
    table = game.table
    reward, theirs = 0.0, -1
    if table.ending == PLAYING:  # Ctrl-C can keep a caller from hearing of the end
        reward, theirs = play(game, episodes[0], action, asked)
    observe(table, 0, game.seats[0].hand, obs, episodes[0].observation)
    write_mask(table, 0, mask)
    over, at_limit = table.ending != PLAYING, table.ending == BY_LIMIT
    return reward, over, episodes[0].opponent, theirs, result_for(table, 0), at_limit


def _step_kernel(seats: int) -> Callable[..., None]:
    """A game has a row for each of `seats`. As a constant, it makes the observations cheaper."""

    @kernel
    def step(
        games: Array, episodes: Array, pool: Array, actions: Array, asked: Array, out: Any, job: Job
    ) -> None:
        """Play a turn in each game, or deal it anew if it had finished. Threads share the games."""
        for start, stop in blocks(job, len(games)):
            for counted in range(start, stop):
                index = np.uint64(opaque(counted))  # or LLVM steps a dozen pointers on the stack
                row, other_row = np.uint64(seats * index), np.uint64(seats * index + 1)
                prefetch(games, counted + 2)
                if len(games) > _FIT_IN_CACHE:
                    prefetch(out[0], seats * (counted + 2))
                game, episode = games[index], episodes[index]
                if episode.done:
                    begin(game, episode, pool)
                    reward, own, theirs = 0.0, -1, -1
                else:
                    own, theirs = actions[row], actions[other_row] if seats == 2 else asked[index]
                    reward, theirs = play(game, episode, own, theirs)
                _report(game, episode, 0, row, reward, theirs, out)
                if seats == 2:
                    _report(game, episode, 1, other_row, 0.0 - reward, own, out)

    return step


STEPS = {seats: _step_kernel(seats) for seats in (1, 2)}


@inline
def _report(
    game: Record, episode: Record, seat: int, row: Any, reward: float, theirs: int, out: Any
) -> None:
    """Fill a row with how the game stands for one seat."""
    obs, masks, rewards, flags, numbers = out
    table = game.table
    observe(table, seat, game.seats[seat].hand, obs[row], episode.observation)
    write_mask(table, seat, masks[row])
    rewards[row] = reward
    flags[TERMINATED, row] = table.ending != PLAYING
    flags[TRUNCATED, row] = table.turns >= episode.max_steps
    flags[AT_LIMIT, row] = table.ending == BY_LIMIT
    numbers[OPPONENT_INDEX, row] = episode.opponent
    numbers[OPPONENT_ACTION, row] = theirs
    numbers[RESULT, row] = result_for(table, seat)
