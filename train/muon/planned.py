"""Rollouts that a planner plays, by the learner's networks as they stand."""

from abc import ABC, abstractmethod
from concurrent.futures import Executor
from typing import cast

import numpy as np

from war_env.agents.base import Agent
from war_env.agents.loading import make_agent
from war_env.agents.network import NetworkAgent
from war_env.agents.planning.asking import values_of
from war_env.engine.state import Array
from war_env.envs.core import Core
from war_env.train.muon.learner import MuonLearner
from war_env.train.muon.rollout import Rollout, as_differences


class PlannerCollector(ABC):
    """Against `opponent`, or with none in both seats."""

    def __init__(self, learner: MuonLearner, opponent: Agent | None, steps: int) -> None:
        self._learner = learner
        config = self._config = learner.config
        form = config.rules, config.observation, config.reward, config.threads
        self._core = core = Core(config.num_envs, *form, both_seats=opponent is None)
        self._rollout = Rollout.empty(config)
        prior, seed = make_agent(learner.snapshot()), int(learner.ppo.rng.integers(2**62))
        core.reset(core.rows, range(seed, seed + core.size))
        if opponent:
            core.set_opponent(opponent)
        # Games that began together would all be at one stage of the game in each rollout.
        turns = min((config.rules.max_turns or 0) // 2, steps // core.size)
        games = np.arange(len(core.games))
        for turn in range(turns):
            actions = [
                prior.choose_on(config.threads, core.games, games, seat, None)[0]
                for seat in range(core.seats)
            ]
            core.step_and_reset(np.stack(actions, 1).ravel())
            core.reset(core.rows.reshape(-1, core.seats)[turn::turns].ravel())

    @abstractmethod
    def plan(self, network: NetworkAgent, turn: int) -> tuple[Array, Array]:
        """Each row's action, and the value that the planner expects of its play."""

    def collect(self, rng: np.random.Generator, pool: Executor | None) -> Rollout:
        config, core, rollout = self._config, self._core, self._rollout
        network = cast(NetworkAgent, make_agent(self._learner.snapshot()))
        obs, _ = core.observe(core.rows)
        for turn in range(config.n_steps):
            rollout.obs[:, turn] = as_differences(obs, core.action_count)
            actions, expected = self.plan(network, turn)
            step = core.step_and_reset(actions).step
            obs = step.obs
            # With this as the reward, a step's TD target is the value that the planner expected,
            # which is free of the luck of the reply and of the draw.
            following = values_of(network, obs, core.action_count) * ~step.terminated
            rollout.rewards[:, turn] = expected - config.gamma * following
            rollout.dones[:, turn] = step.terminated
        rollout.next_obs[:] = as_differences(obs, core.action_count)
        return rollout
