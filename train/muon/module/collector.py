"""The collector that calls a user's module on every turn."""

import functools
import itertools
from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np
import torch

from war_env.agents.base import pick_actions
from war_env.engine.state import Array
from war_env.envs.core import Core
from war_env.train.muon.config import Config
from war_env.train.muon.module.model import ModuleModel, Replica, State
from war_env.train.muon.rollout import Envs, Part, Rollout


class ModuleCollector(Envs):
    """Beside a rollout it keeps the module's values, and the state with which each env began."""

    def __init__(self, config: Config, model: ModuleModel) -> None:
        super().__init__(config, Rollout.empty(config, padded=False), len(model.replicas) > 1)
        self._model = model
        self.values = np.zeros_like(self.rollout.rewards)
        self.next_value = np.zeros(config.num_envs, np.float32)
        self.first_state: State = []
        self._state: State = []

    def reset(self, new_seed: Callable[[], int]) -> None:
        super().reset(new_seed)
        self._state = []
        for envs, core in itertools.chain(*self.parts):
            self.rollout.next_obs[envs] = core.observe(core.rows)[0]

    def collect(self, rng: np.random.Generator, pool: Executor | None) -> Rollout:
        if any(opponent.runs_user_code for opponent in self.opponents):
            pool = None
        play = functools.partial(self._play, rng.random(self.rollout.actions.T.shape))
        found = self._model.share(play, self.parts, pool, training=False)
        self.first_state, self._state = (
            [torch.cat(leaves) for leaves in zip(*states, strict=True)]
            for states in zip(*found, strict=True)
        )
        self._report_games()
        return self.rollout

    @torch.no_grad()
    def _play(self, draws: Array, replica: Replica, part: Part) -> tuple[State, State]:
        """Fill one thread's part of the rollout. Returns the module's states before and after."""
        envs = slice(part[0][0].start, part[-1][0].stop)
        rollout = self.rollout.of(envs)
        obs, rows = rollout.next_obs, np.arange(len(rollout.obs))
        first = [leaf[envs] for leaf in self._state] or replica.initial_state(len(obs))
        state = first
        for step in range(len(draws)):
            rollout.obs[:, step] = obs
            logits, values, state = replica.turn(torch.from_numpy(obs).to(replica.device), state)
            probs = logits.T.softmax(0).T.cpu().numpy()  # torch is slow along a short last axis
            rollout.actions[:, step] = actions = pick_actions(probs, draws[step, envs])
            rollout.probs[:, step] = probs[rows, actions]
            self.values[envs, step] = values.cpu().numpy()
            seen = [self._step(core, self.rollout.of(own), step) for own, core in part]
            obs = np.concatenate(seen) if len(seen) > 1 else seen[0]
            state = replica.restarted(state, rollout.dones[:, step])
        rollout.next_obs[:] = obs
        _, values, _ = replica.turn(torch.from_numpy(obs).to(replica.device), state)
        self.next_value[envs] = values.cpu().numpy()
        return first, state

    def _step(self, core: Core, rollout: Rollout, step: int) -> Array:
        # A diverged policy picks -1. That stays in the rollout, where PPO reports it.
        found, ended, _, info, totals = core.step_and_reset(rollout.actions[:, step].clip(0))
        rollout.rewards[:, step], rollout.dones[:, step] = found.rewards, found.terminated
        if len(ended):
            opponent = info["opponent_index"] if core.seats == 1 else np.full(len(ended), -1)
            result, at_limit = info["result"], info["at_limit"]
            rollout.outcomes[ended, step] = np.stack([opponent, result, totals[:, 1], at_limit], 1)
            rollout.rewards[ended[at_limit & (result > 0)], step] -= self._config.limit_penalty
        return found.obs
