"""The pieces that a run and its exploiters both learn with."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn
from threadpoolctl import threadpool_limits

from war_env.agents.base import Agent
from war_env.envs.sb3 import WarVecEnv
from war_env.errors import InputError
from war_env.train.settings import Settings


class TrainingEnv(VecEnvWrapper):
    """Pays less for a win by the turn limit, and tells `on_game` of each finished game."""

    def __init__(self, settings: Settings, opponents: Sequence[Agent]) -> None:
        self.games = WarVecEnv(
            settings.num_envs,
            list(opponents),
            settings.rules,
            settings.observation,
            settings.reward,
            num_threads=1,
        )
        super().__init__(self.games)
        self.on_game: Callable[[int, int, int], None] | None = None
        self._limit_penalty = settings.limit_penalty

    def reset(self) -> VecEnvObs:
        return self.games.reset()

    def step_wait(self) -> VecEnvStepReturn:
        obs, rewards, dones, infos = self.games.step_wait()
        for row in np.flatnonzero(dones):
            info = infos[row]
            if info["at_limit"] and info["result"] > 0:
                rewards[row] -= self._limit_penalty
            if self.on_game:
                self.on_game(info["opponent_index"], info["result"], info["episode"]["l"])
        return obs, rewards, dones, infos


class BetweenUpdates(BaseCallback):
    """Calls a function before each rollout, when the model has learnt from all its steps."""

    def __init__(self, function: Callable[[], None]) -> None:
        super().__init__()
        self._function = function

    def _on_rollout_start(self) -> None:
        self._function()

    def _on_step(self) -> bool:
        return True


def derived_seed(*numbers: int) -> int:
    """Env `i` plays seed + i, so neighbouring seeds would share nearly all their deals."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def new_model(settings: Settings, env: TrainingEnv, seed: int) -> BaseAlgorithm:
    torch.manual_seed(seed)
    model = settings.build(env)
    model.set_logger(Logger(None, []))
    model.set_random_seed(seed)
    return model


def learn(model: BaseAlgorithm, steps: int, between_updates: Callable[[], None]) -> None:
    """Train on until the model has taken `steps` steps in all."""
    learner: Any = model
    if hasattr(learner, "learning_starts"):  # the replay buffer starts empty, also on a resume
        learner.learning_starts += model.num_timesteps
    callback = BetweenUpdates(between_updates)
    try:
        learner.learn(steps - model.num_timesteps, callback, reset_num_timesteps=False)
    except ValueError as error:
        if "invalid values" not in str(error):  # torch's words for probabilities that are NaN
            raise
        raise _diverged(model) from error


def require_finite(model: BaseAlgorithm) -> None:
    if not all(weights.isfinite().all() for weights in model.policy.parameters()):
        raise _diverged(model)


def _diverged(model: BaseAlgorithm) -> InputError:
    return InputError(
        f"training diverged within {model.num_timesteps:,} steps: lower learning_rate"
    )


@contextlib.contextmanager
def torch_tuned(threads: int) -> Iterator[None]:
    """Fix the thread counts, on which rounding depends, and drop subnormals, which are slow."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)
