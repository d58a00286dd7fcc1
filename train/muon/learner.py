"""`muon-ppo` as a `Learner`: PPO with its parts, and their export to SB3's zip."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol, Self

import numpy as np
import torch

from war_env.agents.base import Agent
from war_env.agents.inputs import Inputs
from war_env.agents.network import Critic, Network
from war_env.train.learners.base import Log, OnGame, diverged, torch_tuned, tune_thread
from war_env.train.muon.algorithm import PPO, TwoNetworkPPO
from war_env.train.muon.config import Config
from war_env.train.muon.mlp import MLP, TorchMLP, flattened
from war_env.train.muon.optimizer import MuonAdam, WhitenedMuonAdam
from war_env.train.muon.rollout import CompiledCollector, Envs
from war_env.train.muon.sparse_mlp import SparseMLP
from war_env.train.muon.state import read_states, write_states

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm


class Ranks(Protocol):
    """The processes that share a run."""

    size: int

    def average(self, *gradients: torch.Tensor) -> None: ...

    def first(self, value: Any) -> Any: ...


class PPOLearner(ABC):
    """What every network's learner does alike. Its agent is the running average of the weights."""

    def __init__(
        self,
        ppo: PPO,
        collector: Envs,
        optimizers: Sequence[MuonAdam[Any]],
        opponents: Sequence[Agent],
    ) -> None:
        self.config, self.ppo = ppo.config, ppo
        self.collector, self.optimizers = collector, optimizers
        self.num_timesteps, self.trained_against = 0, self.config.trained_against
        self._ranks: Ranks | None = None
        self.set_opponents(opponents, None, lambda *_: None)

    @abstractmethod
    def _another(self, config: Config, opponents: Sequence[Agent], seed: int) -> Self:
        """A new learner of the same network."""

    def learn(self, steps: int, between_updates: Callable[[], None], log: Log) -> None:
        config = self.config
        rollout_size = (self._ranks.size if self._ranks else 1) * config.num_envs * config.n_steps
        threads = config.torch_threads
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
        self._ranks, models = ranks, [each.model for each in self.optimizers]
        if ranks.size > 1:
            self.ppo.all_reduce = lambda: ranks.average(*(each.gradient for each in models))
            for optimizer in self.optimizers:
                optimizer.all_reduce = ranks.average

    def exploiter(self, target: Agent, seed: int) -> Self:
        rival = self._another(self.config.for_exploiter(), [target], seed)
        for own, theirs in zip(self.optimizers, rival.optimizers, strict=True):
            theirs.start_from(own.average)
        if self._ranks:
            rival.share(self._ranks)
        return rival

    def set_random_seed(self, seed: int) -> None:
        self.ppo.rng = np.random.default_rng(seed)

    def set_parameters(self, path: str) -> None:
        for optimizer, state in zip(self.optimizers, read_states(path), strict=True):
            optimizer.load_state(state)
        if not self._is_finite():
            raise ValueError("its weights are not finite")

    def _takes_two_threads(self) -> bool:
        return self.config.threads > 1

    def _iterate(self, iteration: int, steps: int, pool: Executor | None) -> None:
        self.ppo.iterate(self.num_timesteps, steps, pool)

    def _is_finite(self) -> bool:
        return all(each.model.weights.isfinite().all() for each in self.optimizers)


class MuonLearner(PPOLearner):
    """The learner of the built-in network: an actor and a critic of ReLU layers."""

    ppo: TwoNetworkPPO
    algorithm = TwoNetworkPPO

    def __init__(
        self,
        config: Config,
        model: "BaseAlgorithm",
        layers: Sequence[Sequence[torch.nn.Linear]],
        opponents: Sequence[Agent],
        seed: int,
        freeze_actor: bool = False,
    ) -> None:
        """`layers` are the actor's and the critic's in SB3's `model`, which is what gets saved."""
        self.model, self._layers, self._freeze_actor = model, layers, freeze_actor
        slots, is_sparse = config.rules.action_count, config.library == "sparse"
        self.actor, self.critic = actor, critic = [
            SparseMLP(own, slots) if is_sparse else TorchMLP(own, slots, config.precision)
            for own in layers
        ]
        optimizer = WhitenedMuonAdam if config.whiten else MuonAdam[MLP]
        optimizers = optimizer(actor, config), optimizer(critic, config)
        collector = CompiledCollector(config, lambda: actor.arrays(actor.weights))
        rng = np.random.default_rng(seed)
        ppo = self.algorithm(config, collector, rng, actor, critic, *optimizers)
        super().__init__(ppo, collector, optimizers, opponents)

    def _another(self, config: Config, opponents: Sequence[Agent], seed: int) -> Self:
        return type(self)(config, self.model, self._layers, opponents, seed)

    def snapshot(self) -> Network:
        config = self.config
        policy, value = (tuple(each.model.arrays(each.average)) for each in self.optimizers)
        critic = Critic(value, config.reward, config.gamma, config.trained_against)
        game = config.rules, Inputs(config.observation)
        return Network(policy, "ReLU", "softmax", (), *game, critic, self.trained_against)

    def read_snapshot(self, file: BinaryIO) -> Network:
        return Network.load(file)

    def start_from(self, network: Network) -> None:
        for optimizer, part in zip(self.optimizers, (network, network.critic), strict=True):
            if part:
                optimizer.start_from(flattened(part.dense))

    def save(self, file: BinaryIO) -> None:
        for own, layers in zip(self.optimizers, self._layers, strict=True):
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
        self.ppo.freeze_actor = self._freeze_actor or iteration < self.config.critic_warmup
        super()._iterate(iteration, steps, pool)
