"""The collector that calls a user's module on every turn."""

import functools
import itertools
from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np
import torch

from war_env.agents.base import pick_actions
from war_env.engine.full_state import full_states
from war_env.engine.layout import kind_named
from war_env.engine.state import GAME, Array
from war_env.envs.core import Core
from war_env.train.muon.config import Config
from war_env.train.muon.module.model import ModuleModel, Replica, State
from war_env.train.muon.rollout import Envs, Part, Rollout


class ModuleCollector(Envs):
    """Beside a rollout it keeps the module's outputs, and the state with which each env began."""

    def __init__(self, config: Config, model: ModuleModel) -> None:
        super().__init__(config, Rollout.empty(config, padded=False), len(model.replicas) > 1)
        self._model = model
        self.values = np.zeros_like(self.rollout.rewards)
        self.logits = np.zeros((*self.values.shape, config.rules.action_count), np.float32)
        # Each step's game as bytes, and its seat: enough to build a `full_state` that a hook reads.
        self._has_hooks = bool(model.spare.loss or model.spare.critic)
        layout = [("game", f"V{GAME.itemsize * self._has_hooks}"), ("seat", np.int64)]
        self.positions = np.zeros(self.values.shape, layout)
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

    def full_states(self, positions: Array) -> Array:
        games, seats = positions["game"].flatten().view(GAME), positions["seat"].ravel()
        both = full_states(games, 2, kind_named(self._config.observation), self._config.rules)
        own: Array = both.take(2 * np.arange(len(games)) + seats, 0)
        return own.reshape(*positions.shape, -1)

    @torch.no_grad()
    def _play(self, draws: Array, replica: Replica, part: Part) -> tuple[State, State]:
        """Fill one thread's part of the rollout. Returns the module's states before and after."""
        envs = slice(part[0][0].start, part[-1][0].stop)
        rollout = self.rollout.of(envs)
        obs = rollout.next_obs
        first = [leaf[envs] for leaf in self._state] or replica.initial_state(len(obs))
        state = first

        def full_state() -> Array:
            return np.concatenate([core.state() for _, core in part])

        for step in range(len(draws)):
            rollout.obs[:, step] = obs
            logits, values, state = replica.turn(replica.tensor(obs), state, full_state)
            probs = logits.T.softmax(0).T.cpu().numpy()  # torch is slow along a short last axis
            rollout.actions[:, step] = pick_actions(probs, draws[step, envs])
            self.logits[envs, step], self.values[envs, step] = logits.cpu(), values.cpu()
            seen = [self._step(core, own, step) for own, core in part]
            obs = np.concatenate(seen) if len(seen) > 1 else seen[0]
            state = replica.restarted(state, rollout.dones[:, step])
        rollout.next_obs[:] = obs
        self.next_value[envs] = replica.turn(replica.tensor(obs), state, full_state)[1].cpu()
        return first, state

    def _step(self, core: Core, envs: slice, step: int) -> Array:
        rollout, kept = self.rollout.of(envs), self.positions[envs, step].reshape(-1, core.seats)
        if self._has_hooks:
            kept["game"], kept["seat"] = core.games.view(kept.dtype[0])[:, None], range(core.seats)
        # A diverged policy picks -1. That stays in the rollout, where PPO reports it.
        found, ended, _, info, totals = core.step_and_reset(rollout.actions[:, step].clip(0))
        rollout.rewards[:, step], rollout.dones[:, step] = found.rewards, found.terminated
        if len(ended):
            opponent = info["opponent_index"] if core.seats == 1 else np.full(len(ended), -1)
            result, at_limit = info["result"], info["at_limit"]
            rollout.outcomes[ended, step] = np.stack([opponent, result, totals[:, 1], at_limit], 1)
            rollout.rewards[ended[at_limit & (result > 0)], step] -= self._config.limit_penalty
        return found.obs
