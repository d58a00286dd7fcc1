"""The rollout buffer, and the collector that fills it in compiled code."""

import functools
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np

from war_env.agents.base import Agent, pick
from war_env.agents.network.forward import (
    CompiledMLP,
    Layer,
    forward,
    own_scratch,
    take_differences,
)
from war_env.agents.network.sparse import aligned, less_next
from war_env.engine.layout import observation_size, observe
from war_env.engine.state import BY_LIMIT, Array
from war_env.engine.turn import result_for
from war_env.envs.core import Core
from war_env.envs.episodes import begin, play
from war_env.jit import lanes
from war_env.jit.compiled import inline, kernel, prefetch
from war_env.jit.lanes import WIDTH
from war_env.jit.threads import BLOCK, Job, blocks
from war_env.train.learners.base import OnGame
from war_env.train.muon.config import Config


class Rollout(NamedTuple):
    """Indexed by [env, step]. An env is one seat of a game, and starts anew when that ends."""

    obs: Array  # for the built-in network, as `as_differences` gives them
    next_obs: Array  # each env's, after its last step
    actions: Array  # -1 where the policy's sums overflowed
    probs: Array  # of those actions
    rewards: Array
    dones: Array  # whether this step ended the game
    # Where it did: the opponent's index (-1 in self-play), the result, the turns, 1 at the limit.
    outcomes: Array

    @classmethod
    def empty(cls, config: Config, padded: bool = True) -> "Rollout":
        shape = config.num_envs, config.n_steps
        size = observation_size(config.rules, config.observation)
        width = size + -size % WIDTH * padded
        obs, next_obs = aligned(*shape, width), aligned(config.num_envs, width)
        actions, probs = np.zeros(shape, np.int64), np.ones(shape, np.float32)
        rewards, dones = np.zeros(shape, np.float32), np.zeros(shape, np.bool_)
        return cls(obs, next_obs, actions, probs, rewards, dones, np.zeros((*shape, 4), np.int64))

    def of(self, envs: slice) -> "Rollout":
        return Rollout(*(each[envs] for each in self))


def as_differences(obs: Array, slots: int) -> Array:
    """Observations as a rollout holds them: padded, with each thermometer as differences."""
    size = obs.shape[1]
    rows = np.pad(obs, ((0, 0), (0, -size % WIDTH)))
    rows[:, : size - 1] -= less_next(size, slots, size)[:-1] * obs[:, 1:]
    return rows


Part = list[tuple[slice, Core]]  # one thread's envs: self-play, and then games against opponents


class Envs:
    """A collector's games and opponents, and the rollout that it fills."""

    def __init__(self, config: Config, rollout: Rollout, halves: bool) -> None:
        self._config, self.rollout, self.parts = config, rollout, _parts(config, halves)

    def set_opponents(
        self, opponents: Sequence[Agent], weights: Sequence[float] | None, on_game: OnGame
    ) -> None:
        self.opponents, self._on_game = tuple(opponents), on_game
        for _, core in itertools.chain(*self.parts):
            if opponents and core.seats == 1:
                core.set_opponent(list(opponents), weights)

    def reset(self, new_seed: Callable[[], int]) -> None:
        for part in self.parts:
            seed = new_seed()
            for envs, core in part:
                core.reset(core.rows, range(seed + envs.start, seed + envs.stop))

    def _report_games(self) -> None:
        for opponent, result, turns, _ in self.rollout.outcomes[self.rollout.dones].tolist():
            if opponent >= 0:
                self._on_game(opponent, result, turns)


class CompiledCollector(Envs):
    """`policy` gives the actor's present layers, which play as a saved agent's do."""

    def __init__(self, config: Config, policy: Callable[[], Sequence[Layer]]) -> None:
        super().__init__(config, Rollout.empty(config), halves=config.threads > 1)
        self._policy = policy
        self._masks = np.ones((2 * BLOCK, config.rules.action_count), np.bool_)

    def collect(self, rng: np.random.Generator, pool: Executor | None) -> Rollout:
        rollout, (first, *rest) = self.rollout, self.parts
        actor = CompiledMLP(self._policy(), "ReLU", "softmax")
        play_part = functools.partial(self._play, actor, rng.random(rollout.actions.shape))
        if any(opponent.runs_user_code for opponent in self.opponents):
            pool = None
        others = (pool.map if pool else map)(play_part, rest)
        play_part(first)
        list(others)
        self._report_games()
        return rollout

    def _play(self, actor: CompiledMLP, draws: Array, part: Part) -> None:
        config = self._config
        for envs, core in part:
            state = core.games, core.episodes, core.pool, core.seats, core.kind.number
            buffers = self._masks, config.limit_penalty, draws[envs], tuple(self.rollout.of(envs))
            at_once = 1 if core.asks else config.n_steps
            for turn in range(0, config.n_steps, at_once):
                asked = core.ask() if core.asks else core.rows  # unread if nobody is asked
                args = *state, *buffers, asked, turn, turn + at_once
                actor.run(_play_turns, args, len(core.games), config.torch_threads, core.seats)


def _parts(config: Config, halves: bool) -> list[Part]:
    """One part, or two halves that each have their share of the self-play."""

    def part(start: int, stop: int, self_rows: int) -> Part:
        options = config.rules, config.observation, config.reward, config.torch_threads
        spans = (start, start + self_rows, True), (start + self_rows, stop, False)
        return [
            (slice(low, high), Core(high - low, *options, both_seats=both_seats))
            for low, high, both_seats in spans
            if low < high
        ]

    size, self_rows = config.num_envs, config.self_rows
    if not halves or size < 4:
        return [part(0, size, self_rows)]
    first_self = self_rows // 4 * 2
    middle = first_self + (size - self_rows + 1) // 2
    return [part(0, middle, first_self), part(middle, size, self_rows - first_self)]


@kernel
def _play_turns(
    games: Array,
    episodes: Array,
    pool: Array,
    seats: int,
    kind: int,
    masks: Array,
    limit_penalty: float,
    draws: Array,
    rollout: Any,
    asked: Array,
    first_turn: int,
    stop_turn: int,
    model: Any,
    scratch: Any,
    job: Job,
) -> None:
    """A block of games plays all its turns before the next begins, and so stays in the cache."""
    obs, next_obs, actions, probs, rewards, dones, outcomes = rollout
    values, present = own_scratch(scratch, job)
    turns = draws.shape[1]
    for start, stop in blocks(job, len(games)):
        first, count = start * seats, (stop - start) * seats
        # The rollout's end has one more pass, which only observes.
        for turn in range(first_turn, stop_turn + (stop_turn == turns)):
            for at in range(count):
                # `divmod(at, seats)` for one or two seats, without a division.
                game, seat = games[start + (at >> seats - 1)], at & seats - 1
                observe(game.table, seat, game.seats[seat].hand, values[0, at], kind)
                prefetch(obs[first + at], turn)
                if turn == first_turn:
                    prefetch(games, start + (at >> seats - 1) + 2)
            if turn == turns:
                for at in range(count):
                    take_differences(model, values[0, at])
                    _copy(values[0, at], next_obs[first + at])
                break
            forward(model, values, present, masks[:count])
            for at in range(count):
                row, policy = first + at, values[-1, at][: masks.shape[1]]
                _copy(values[0, at], obs[row, turn])
                actions[row, turn] = pick(policy, draws[row, turn], False)
                probs[row, turn] = policy[actions[row, turn]]
            for index in range(start, stop):
                game, episode, row = games[index], episodes[index], index * seats
                theirs = actions[row + 1, turn] if seats == 2 else asked[index]
                reward, _ = play(game, episode, max(actions[row, turn], 0), max(theirs, 0))
                for seat in range(seats):
                    rewards[row + seat, turn] = 0.0 - reward if seat else reward
                    dones[row + seat, turn] = episode.done
                    if episode.done:
                        outcome, result = outcomes[row + seat, turn], result_for(game.table, seat)
                        outcome[0] = episode.opponent if seats == 1 else -1
                        outcome[1], outcome[2] = result, game.table.turns
                        outcome[3] = game.table.ending == BY_LIMIT
                        if result > 0 and outcome[3]:
                            rewards[row + seat, turn] -= limit_penalty
                if episode.done:
                    begin(game, episode, pool)


@inline
def _copy(source: Array, target: Array) -> None:
    for at in range(0, len(target), WIDTH):
        lanes.store(target, at, lanes.load(source, at))
