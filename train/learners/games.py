"""The games of a learner that can take both seats."""

from collections.abc import Sequence

import numpy as np

from war_env.agents.base import Agent
from war_env.engine.state import Array
from war_env.envs.core import Core
from war_env.train.settings import Settings


class Games:
    """Some of a learner's `rows`. The first `self_rows` are self-play; the rest meet opponents."""

    def __init__(self, settings: Settings, rows: slice, self_rows: int, threads: int) -> None:
        self.rows = rows
        self.outcomes: list[list[int]] = []  # each ended game's opponent index, result and turns
        self._limit_penalty = settings.limit_penalty
        options = settings.rules, settings.observation, settings.reward, threads
        kinds = (0, self_rows, True), (self_rows, rows.stop - rows.start, False)
        self._cores = [
            (slice(start, stop), Core(stop - start, *options, both_seats=both_seats))
            for start, stop, both_seats in kinds
            if start < stop
        ]

    def seat(self, opponents: Sequence[Agent], weights: Sequence[float] | None) -> None:
        for _, core in self._cores:
            if core.seats == 1:
                core.set_opponent(list(opponents), weights)

    def reset(self, seed: int) -> None:
        for own, core in self._cores:
            core.reset(core.rows, range(seed + own.start, seed + own.stop))
        self._show([core.observe(core.rows)[0] for _, core in self._cores])

    def step(self, actions: Array, rewards: Array, ended: Array) -> None:
        """Fills `rewards` and `ended`, and renews `obs`. A game that ends starts anew."""
        parts = []
        for own, core in self._cores:
            step, finished, _, info, totals = core.step_and_reset(actions[own])
            parts.append(step.obs)
            if self._limit_penalty:
                step.rewards[finished[info["at_limit"] & (info["result"] > 0)]] -= (
                    self._limit_penalty
                )
            rewards[own], ended[own] = step.rewards, step.terminated
            if core.seats == 1 and len(finished):
                facts = info["opponent_index"], info["result"], totals[:, 1]
                self.outcomes += np.array(facts, np.int64).T.tolist()
        self._show(parts)

    def _show(self, parts: list[Array]) -> None:
        self.obs = parts[0] if len(parts) == 1 else np.concatenate(parts)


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
