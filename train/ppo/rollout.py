"""The games of a learner that can take both seats, and the kernel that plays its rollouts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from war_env.agents.base import Agent, pick
from war_env.agents.network.forward import CompiledMLP, forward, own_scratch, take_differences
from war_env.agents.network.sparse import aligned
from war_env.engine.observation.spec import observation_size, observe
from war_env.engine.state import BY_LIMIT, Array
from war_env.engine.turn import result_for
from war_env.envs.core import Core
from war_env.envs.episodes import begin, play
from war_env.jit import lanes
from war_env.jit.compiled import inline, kernel, prefetch
from war_env.jit.lanes import WIDTH
from war_env.jit.threads import BLOCK, Job, blocks
from war_env.train.settings import Settings


class Rollout:
    """What each row met in each turn. Observations are as `CompiledMLP` reads them: differences."""

    def __init__(self, settings: Settings, turns: int) -> None:
        shape = settings.num_envs, turns
        size = observation_size(settings.rules, settings.observation)
        width = size + -size % WIDTH
        self.obs, self.last_obs = aligned(*shape, width), aligned(settings.num_envs, width)
        self.actions, self.chances = np.zeros(shape, np.int64), np.ones(shape, np.float32)
        self.rewards, self.ended = np.zeros(shape, np.float32), np.zeros(shape, np.bool_)
        # Where a game ended: its opponent's index (-1 in self-play), its result and its turns.
        self.outcomes = np.zeros((*shape, 3), np.int64)

    def of(self, rows: slice) -> tuple[Array, ...]:
        seen = self.obs, self.last_obs, self.actions, self.chances
        return tuple(each[rows] for each in (*seen, self.rewards, self.ended, self.outcomes))


class Games:
    """Some of a learner's `rows`. The first `self_rows` are self-play; the rest meet opponents."""

    def __init__(self, settings: Settings, rows: slice, self_rows: int, threads: int) -> None:
        self.rows = rows
        self._limit_penalty, self._threads = float(settings.limit_penalty), threads
        self._masks = np.ones((2 * BLOCK, settings.rules.action_count), np.bool_)
        options = settings.rules, settings.observation, settings.reward, threads
        middle = rows.start + self_rows
        self._cores = [
            (slice(start, stop), Core(stop - start, *options, both_seats=both_seats))
            for start, stop, both_seats in ((rows.start, middle, True), (middle, rows.stop, False))
            if start < stop
        ]

    def seat(self, opponents: Sequence[Agent], weights: Sequence[float] | None) -> None:
        for _, core in self._cores:
            if core.seats == 1:
                core.set_opponent(list(opponents), weights)

    def reset(self, seed: int) -> None:
        for own, core in self._cores:
            core.reset(core.rows, range(seed + own.start, seed + own.stop))

    def roll_out(self, actor: CompiledMLP, draws: Array, rollout: Rollout) -> None:
        """Fill these rows. A game that ends starts anew. An action of -1 marks an overflow."""
        turns = draws.shape[1]
        for own, core in self._cores:
            state = core.games, core.episodes, core.pool, core.seats, core.kind.number
            given = *state, self._masks, self._limit_penalty, draws[own], rollout.of(own)
            at_once = 1 if core.asks else turns
            for turn in range(0, turns, at_once):
                asked = core.ask() if core.asks else core.rows  # unread if nobody is asked
                span = asked, turn, turn + at_once
                actor.run(_play_turns, (*given, *span), len(core.games), self._threads, core.seats)


def divided(settings: Settings, self_rows: int) -> list[Games]:
    """With two threads or more, two halves. Each has its share of the self-play."""
    size, threads = settings.num_envs, settings.torch_threads()
    if settings.threads == 1 or size < 4:
        return [Games(settings, slice(0, size), self_rows, threads)]
    first_self = self_rows // 4 * 2
    middle = first_self + (size - self_rows + 1) // 2
    return [
        Games(settings, slice(0, middle), first_self, threads),
        Games(settings, slice(middle, size), self_rows - first_self, threads),
    ]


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
    obs, last_obs, actions, chances, rewards, ended, outcomes = rollout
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
            if turn == turns:
                for at in range(count):
                    take_differences(model, values[0, at])
                    _copy(values[0, at], last_obs[first + at])
                break
            forward(model, values, present, masks[:count])
            for at in range(count):
                row, odds = first + at, values[-1, at][: masks.shape[1]]
                _copy(values[0, at], obs[row, turn])
                actions[row, turn] = pick(odds, draws[row, turn], False)
                chances[row, turn] = odds[actions[row, turn]]
            for index in range(start, stop):
                game, episode, row = games[index], episodes[index], index * seats
                theirs = actions[row + 1, turn] if seats == 2 else asked[index]
                reward, _ = play(game, episode, max(actions[row, turn], 0), max(theirs, 0))
                for seat in range(seats):
                    rewards[row + seat, turn] = 0.0 - reward if seat else reward
                    ended[row + seat, turn] = episode.done
                    if episode.done:
                        outcome, result = outcomes[row + seat, turn], result_for(game.table, seat)
                        outcome[0] = episode.opponent if seats == 1 else -1
                        outcome[1], outcome[2] = result, game.table.turns
                        if result > 0 and game.table.ending == BY_LIMIT:
                            rewards[row + seat, turn] -= limit_penalty
                if episode.done:
                    begin(game, episode, pool)


@inline
def _copy(source: Array, target: Array) -> None:
    for at in range(0, len(target), WIDTH):
        lanes.store(target, at, lanes.load(source, at))
