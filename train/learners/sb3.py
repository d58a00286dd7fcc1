"""Any of Stable-Baselines3's algorithms as a `Learner`."""

import numbers
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from war_env.agents.adapters.sb3 import chooses_as_stock, wrapping_of
from war_env.agents.base import Agent
from war_env.agents.generators import seed_generators
from war_env.agents.inputs import OBSERVATION
from war_env.agents.network import Network, NetworkAgent
from war_env.agents.network.from_sb3 import network_from_policy
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.envs.sb3 import WarVecEnv
from war_env.errors import InputError
from war_env.train.learners.base import Log, OnGame, diverged

Build = Callable[[VecEnv], BaseAlgorithm]

_RECENT_GAMES = 100  # as for SB3's own means


@dataclass
class SB3Learner:
    name: str
    build: Build
    new_env: Callable[[Sequence[Agent]], "TrainingEnv"]
    opponents: Sequence[Agent]
    seed: int
    trained_against: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.env = self.new_env(self.opponents)
        self.model = new_model(self.build, self.env, self.seed)
        self._saved = NetworkAgent(self.name, self.env.rules, self.snapshot())
        found = wrapping_of(self.model)
        if found.normalizers:
            raise self._unsaved("normalises the observations (VecNormalize's norm_obs=True)")
        if found.altering:
            raise self._unsaved(f"has {found.altering[0]} in its env")
        if not chooses_as_stock(self.model.policy):
            raise self._unsaved("has a policy that chooses in its own way")
        if (env := self.model.get_env()) and env.unwrapped is not self.env.games:
            raise InputError(
                f"recipe {self.name} learns in an env of its own, which the run's opponents, "
                "rules and reward do not reach: give the model the env that build is given"
            )

    @property
    def num_timesteps(self) -> int:
        return self.model.num_timesteps

    @num_timesteps.setter
    def num_timesteps(self, steps: int) -> None:
        self.model.num_timesteps = steps

    def learn(self, steps: int, between_updates: Callable[[], None], log: Log) -> None:
        model: Any = self.model
        model.set_logger(Logger(None, [_LogWriter(log)]))
        self.env.watched = model.get_env() is not self.env
        if hasattr(model, "learning_starts"):  # the replay buffer starts empty, also on a resume
            model.learning_starts += self.num_timesteps
        callback = _Callback(self, between_updates)
        try:
            model.learn(steps - self.num_timesteps, callback, reset_num_timesteps=False)
        except (RuntimeError, ValueError) as error:
            # Torch's words for probabilities that are NaN, with its checks on and with them off.
            if not any(words in str(error) for words in ("invalid values", "probability tensor")):
                raise
            raise diverged(self.num_timesteps) from error
        self.dump_metrics()

    def snapshot(self) -> Network:
        if not all(weights.isfinite().all() for weights in self.model.policy.parameters()):
            raise diverged(self.num_timesteps)
        network = network_from_policy(self.model.policy, self.env.rules, self.env.observation)
        return replace(network, trained_against=self.trained_against)

    def read_snapshot(self, file: BinaryIO) -> Network:
        return Network.load(file)

    def start_from(self, network: Network) -> None:
        policy: Any = self.model.policy
        for name in ("activation", "layers", "input_size"):
            if (ours := getattr(self._saved.network, name)) != (theirs := getattr(network, name)):
                raise InputError(
                    f"recipe {self.name} builds a network with {name}={ours}, "
                    f"so it cannot start from one with {theirs}"
                )
        for layer, (weights, biases) in zip(linear_layers(policy)[0], network.dense, strict=True):
            layer.load_state_dict({"weight": torch.tensor(weights).T, "bias": torch.tensor(biases)})
        for weights, biases in network.lstm:
            parts = *np.split(weights.T, [network.input_size], 1), biases, np.zeros_like(biases)
            for own, part in zip(policy.lstm_actor.parameters(), parts, strict=True):
                own.data.copy_(torch.tensor(part))

    def set_opponents(
        self, opponents: Sequence[Agent], weights: Sequence[float], on_game: OnGame
    ) -> None:
        self.env.games.set_opponent(opponents, weights)
        self.env.on_game = on_game

    def exploiter(self, target: Agent, seed: int) -> "SB3Learner":
        rival = replace(self, opponents=[target], seed=seed)
        rival.model.policy.load_state_dict(self.model.policy.state_dict())
        return rival

    def save(self, file: BinaryIO) -> None:
        self.model.save(file)  # type: ignore[arg-type]

    def set_parameters(self, path: str) -> None:
        self.model.set_parameters(load_from_zip_file(path, False, device=self.model.device)[1])

    def set_random_seed(self, seed: int) -> None:
        seed_model(self.model, seed)

    def dump_metrics(self) -> None:
        """SB3 itself would give an update's metrics only after the next rollout."""
        if at_limit := self.env.at_limit:
            self.model.logger.record("rollout/limit_share", sum(at_limit) / len(at_limit))
        self.model.logger.dump(self.num_timesteps)

    def check_wrappers(self, step: dict[str, Any]) -> None:
        """A user's wrappers may do anything, so what passes through them is watched."""
        if self.env.last_step is None:
            return
        (actions, obs), shown = self.env.last_step, step["new_obs"]
        shown = shown[OBSERVATION] if isinstance(shown, dict) else shown
        size = self._saved.observation_size
        if not np.allclose(shown[:, -size:], obs[:, :size], atol=1e-3):
            raise self._unsaved("has a wrapper that changes the observations")
        if not np.array_equal(np.ravel(step["actions"]), actions):
            raise self._unsaved("has a wrapper that changes the actions")

    def _unsaved(self, cause: str) -> InputError:
        return InputError(
            f"recipe {self.name} {cause}, which agent.npz cannot hold, so the agent that "
            "is saved and scored would not be the one that learns. Drop that, or call the "
            "model's own learn and give evaluate the live model"
        )


class TrainingEnv(VecEnvWrapper):
    """Pays less for a win by the turn limit, and tells `on_game` of each finished game."""

    def __init__(
        self,
        num_envs: int,
        rules: Rules,
        observation: str,
        reward: str,
        limit_penalty: float,
        opponents: Sequence[Agent],
    ) -> None:
        self.games = WarVecEnv(num_envs, list(opponents), rules, observation, reward, num_threads=1)
        super().__init__(self.games)
        self.on_game: OnGame | None = None
        self.rules, self.observation, self._limit_penalty = rules, observation, limit_penalty
        self.at_limit: deque[bool] = deque(maxlen=_RECENT_GAMES)
        self.watched = False
        self.last_step: tuple[Array, Array] | None = None  # its actions and observations, if so

    def reset(self) -> VecEnvObs:
        return self.games.reset()

    def step_async(self, actions: Array) -> None:
        self._actions = actions
        self.games.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        obs, rewards, dones, infos = self.games.step_wait()
        if self.watched:
            self.last_step = np.array(self._actions).ravel(), np.array(obs)
        for row in np.flatnonzero(dones):
            info = infos[row]
            self.at_limit.append(bool(info["at_limit"]))
            if info["at_limit"] and info["result"] > 0:
                rewards[row] -= self._limit_penalty
            if self.on_game:
                self.on_game(info["opponent_index"], info["result"], info["episode"]["l"])
        return obs, rewards, dones, infos


class _Callback(BaseCallback):
    def __init__(self, learner: SB3Learner, between_updates: Callable[[], None]) -> None:
        super().__init__()
        self._learner, self._between_updates = learner, between_updates

    def _on_rollout_start(self) -> None:
        self._learner.dump_metrics()
        self._between_updates()

    def _on_step(self) -> bool:
        self._learner.check_wrappers(self.locals)
        return True


class _LogWriter(KVWriter):
    def __init__(self, log: Log) -> None:
        self._log = log

    def write(
        self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0
    ) -> None:
        shown = {
            name: float(value)
            for name, value in key_values.items()
            if isinstance(value, numbers.Real) and "tensorboard" not in key_excluded[name]
        }
        self._log(step, shown)


def new_model(build: Build, env: VecEnv, seed: int) -> BaseAlgorithm:
    seed_generators(seed)
    model = build(env)
    model.set_logger(Logger(None, []))
    seed_model(model, seed)
    return model


def seed_model(model: BaseAlgorithm, seed: int) -> None:
    """SB3's own `set_random_seed` would also reseed GPUs that the run does not use."""
    seed_generators(seed)
    model.action_space.seed(seed)
    if model.env:
        model.env.seed(seed)


def linear_layers(policy: Any) -> list[list[torch.nn.Linear]]:
    """The actor's and the critic's, in one of the PPO family's policies."""
    hidden = policy.mlp_extractor
    sides = (hidden.policy_net, policy.action_net), (hidden.value_net, policy.value_net)
    return [[*layers[::2], last] for layers, last in sides]  # an activation follows each
