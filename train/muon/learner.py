"""`muon-ppo` as a `Learner`: PPO with its parts, and their export to SB3's zip."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, BinaryIO, Self

import numpy as np
import torch

from war_env.agents.base import Agent
from war_env.agents.inputs import Inputs
from war_env.agents.network import Critic, Network
from war_env.envs.sb3 import WarVecEnv
from war_env.errors import InputError
from war_env.train.learners.base import Log, OnGame, diverged, torch_tuned, tune_thread
from war_env.train.learners.sb3 import linear_layers, new_model
from war_env.train.muon.algorithm import PPO, TwoNetworkPPO
from war_env.train.muon.matmul import Products
from war_env.train.muon.mlp import MLP, flattened
from war_env.train.muon.optimizer import MuonAdam
from war_env.train.muon.rollout import CompiledCollector, Envs
from war_env.train.muon.sparse_matmul import SparseProducts
from war_env.train.muon.state import read_states, write_states
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.runs.ranks import Ranks


class PPOLearner(ABC):
    """What every network's learner does alike. Its agent is the running average of the weights."""

    ppo: PPO
    collector: Envs
    optimizers: Sequence[MuonAdam[Any]]

    def __init__(self, settings: MuonPPOSettings, opponents: Sequence[Agent], seed: int) -> None:
        self.settings, self.num_timesteps, self.ranks = settings, 0, Ranks()
        self._build(seed)
        self.set_opponents(opponents, None, lambda *_: None)

    @abstractmethod
    def _build(self, seed: int) -> None:
        """Make the models, with `optimizers`, `collector` and `ppo`."""

    def learn(self, steps: int, between_updates: Callable[[], None], log: Log) -> None:
        settings = self.settings
        rollout_size = self.ranks.size * settings.num_envs * settings.n_steps
        threads = settings.torch_threads()
        self.collector.reset(lambda: int(self.ppo.rng.integers(2**62)))
        second_thread = ThreadPoolExecutor(1, initializer=tune_thread, initargs=(threads,))
        with torch_tuned(threads), second_thread:
            pool = second_thread if self._takes_two_threads() else None
            while self.num_timesteps < steps:
                between_updates()
                iteration = self.num_timesteps // rollout_size
                self._iterate(iteration, steps, pool)
                for optimizer in self.optimizers:
                    optimizer.update_average(iteration)
                self.num_timesteps += rollout_size
                if not self._is_finite():
                    raise diverged(self.num_timesteps)
                log(self.num_timesteps, self.ppo.metrics.means())

    def set_opponents(
        self, opponents: Sequence[Agent], weights: Sequence[float] | None, on_game: OnGame
    ) -> None:
        self.collector.set_opponents(opponents, weights, on_game)

    def share(self, ranks: Ranks) -> None:
        self.ranks, models = ranks, [each.model for each in self.optimizers]
        if ranks.size > 1:
            self.ppo.all_reduce = lambda: ranks.average(*(each.gradient for each in models))

    def exploiter(self, target: Agent, seed: int) -> Self:
        rival = type(self)(self.settings.for_exploiter(), [target], seed)
        for own, theirs in zip(self.optimizers, rival.optimizers, strict=True):
            theirs.start_from(own.average)
        rival.share(self.ranks)
        return rival

    def set_random_seed(self, seed: int) -> None:
        self.ppo.rng = np.random.default_rng(seed)

    def set_parameters(self, path: str) -> None:
        for optimizer, state in zip(self.optimizers, read_states(path), strict=True):
            optimizer.load_state(state)
        if not self._is_finite():
            raise ValueError("its weights are not finite")

    def _takes_two_threads(self) -> bool:
        return self.settings.threads > 1

    def _iterate(self, iteration: int, steps: int, pool: Executor | None) -> None:
        self.ppo.iterate(self.num_timesteps, steps, pool)

    def _is_finite(self) -> bool:
        return all(each.model.weights.isfinite().all() for each in self.optimizers)


class MuonLearner(PPOLearner):
    """Of the built-in network."""

    ppo: TwoNetworkPPO

    def _build(self, seed: int) -> None:
        settings = self.settings
        # SB3's model gives the first weights, and is the form in which the average is saved.
        env = WarVecEnv(settings.num_envs, "random", settings.rules, settings.observation)
        with warnings.catch_warnings(action="ignore"):  # they are about SB3's own minibatches
            self.model = new_model(settings, env, seed)
        activation = getattr(self.model.policy, "activation_fn", None)
        if self.model.get_env() is not env or activation is not torch.nn.ReLU:
            raise InputError(
                "muon-ppo plays its own games with ReLU layers, so a recipe made from it cannot "
                "wrap the env or change the activation: subclass PPOSettings for that"
            )
        arithmetic = settings.arithmetic()
        products = (
            SparseProducts()
            if arithmetic["library"] == "sparse"
            else Products(**arithmetic, device=self.model.device)
        )
        self.actor, self.critic = actor, critic = [
            MLP(layers, products, settings.rules.action_count)
            for layers in linear_layers(self.model.policy)
        ]
        self.optimizers = optimizers = MuonAdam(actor, settings), MuonAdam(critic, settings)
        self.collector = collector = CompiledCollector(
            settings, lambda: actor.arrays(actor.weights)
        )
        rng = np.random.default_rng(seed)
        self.ppo = TwoNetworkPPO(settings, collector, rng, actor, critic, *optimizers)

    def snapshot(self) -> Network:
        settings = self.settings
        policy, value = (tuple(each.model.arrays(each.average)) for each in self.optimizers)
        met = (*dict.fromkeys(settings.opponents), *["league"] * settings.league)
        critic = Critic(value, settings.reward, settings.gamma, met)
        inputs = Inputs(settings.observation)
        return Network(policy, "ReLU", "softmax", (), settings.rules, inputs, critic)

    def read_snapshot(self, file: BinaryIO) -> Network:
        return Network.load(file)

    def start_from(self, network: Network) -> None:
        for optimizer, part in zip(self.optimizers, (network, network.critic), strict=True):
            if part:
                optimizer.start_from(flattened(part.dense))

    def save(self, file: BinaryIO) -> None:
        for own, layers in zip(self.optimizers, linear_layers(self.model.policy), strict=True):
            for layer, (weights, biases) in zip(layers, own.model.split(own.average), strict=True):
                layer.load_state_dict({"weight": weights.T, "bias": biases})
        self.model.num_timesteps = self.num_timesteps
        self.model.save(file)  # type: ignore[arg-type]
        write_states(file, *(optimizer.state() for optimizer in self.optimizers))

    def _takes_two_threads(self) -> bool:
        # Torch's MPS backend is not safe from two threads.
        return super()._takes_two_threads() and self.model.device.type != "mps"

    def _iterate(self, iteration: int, steps: int, pool: Executor | None) -> None:
        # A new critic's advantages are noise, which would only damage a trained actor.
        self.ppo.freeze_actor = bool(self.settings.init) and iteration < self.settings.critic_warmup
        super()._iterate(iteration, steps, pool)
