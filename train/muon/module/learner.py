"""A user's module as a `Learner`, and the trial that it must pass first."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
import torch

from war_env.agents.adapters.onnx.export import export_module
from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.base import Agent, Facts, ValueMeaning
from war_env.agents.generators import kept_generators
from war_env.agents.loading import make_agents
from war_env.engine.state import Array
from war_env.errors import InputError, MissingExtraError
from war_env.train.learners.base import DivergedError, torch_tuned
from war_env.train.muon.config import Config
from war_env.train.muon.learner import PPOLearner
from war_env.train.muon.module.collector import ModuleCollector
from war_env.train.muon.module.model import ModuleModel
from war_env.train.muon.module.saved import ModuleWeights
from war_env.train.muon.module.update import ModulePPO
from war_env.train.muon.optimizer import MuonAdam
from war_env.train.muon.state import write_states

Maker = Callable[[], torch.nn.Module]

# One update, whose rates are 0 so that the module alone can be at fault.
_TRIAL: dict[str, Any] = {
    "num_envs": 7,
    "n_steps": 5,
    "batch_size": 35,
    "n_epochs": 1,
    "learn_share": 1,
}
_TRIAL |= {"muon_rate": 0, "learning_rate": 0, "ent_coef": 0, "vf_coef": 1, "limit_penalty": 0}


class ModuleLearner(PPOLearner):
    """Its agents are ONNX graphs, so the league and the run's files need none of its code."""

    collector: ModuleCollector
    _exported: tuple[int, OnnxPolicy] | None = None  # with the steps at which that was done

    def __init__(
        self, config: Config, make: Maker, name: str, opponents: Sequence[Agent], seed: int
    ) -> None:
        _seed_globals(seed)
        self._make, self._name = make, name
        self.model = model = ModuleModel(config, make)
        optimizer, collector = MuonAdam(model, config), ModuleCollector(config, model)
        ppo = ModulePPO(config, collector, np.random.default_rng(seed), model, optimizer)
        super().__init__(ppo, collector, [optimizer], opponents)
        np.empty(31 * 2**20, np.uint8)  # see `Products`: glibc then reuses the activations' memory

    def _another(self, config: Config, opponents: Sequence[Agent], seed: int) -> Self:
        return type(self)(config, self._make, self._name, opponents, seed)

    def snapshot(self) -> OnnxPolicy:
        if not self._exported or self._exported[0] != self.num_timesteps:
            config = self.config
            critic = ValueMeaning(config.reward, config.gamma)
            facts = Facts(config.rules, config.observation, "logits", critic, self.trained_against)
            agent = export_module(self._average(), facts)
            self._exported = self.num_timesteps, agent
        return self._exported[1]

    def read_snapshot(self, file: BinaryIO) -> OnnxPolicy:
        return OnnxPolicy.load(file)

    def start_from(self, network: Any) -> None:
        """A graph has no weights by name, so this takes `ModuleWeights`."""
        self._load(network.tensors)

    def exploiter(self, target: Agent, seed: int) -> Self:
        rival = super().exploiter(target, seed)
        rival._load(self._tensors())  # the buffers and frozen parameters too
        return rival

    def set_random_seed(self, seed: int) -> None:
        super().set_random_seed(seed)
        _seed_globals(seed)

    def save(self, file: BinaryIO) -> None:
        write_states(file, self.optimizers[0].state())
        ModuleWeights(self.snapshot(), self._tensors()).write(file)

    def set_parameters(self, path: str) -> None:
        tensors = ModuleWeights.load(Path(path)).tensors
        if cause := _difference(self._average(), tensors):
            raise ValueError(f"module {self._name} has changed: {cause}")
        self._load(tensors)
        super().set_parameters(path)

    def _average(self) -> torch.nn.Module:
        return self.model.module_with(self.optimizers[0].average)

    def _tensors(self) -> dict[str, Array]:
        return {name: each.numpy().copy() for name, each in self._average().state_dict().items()}

    def _load(self, tensors: dict[str, Array]) -> None:
        self.model.load_state_dict({name: torch.tensor(each) for name, each in tensors.items()})
        self.optimizers[0].start_from(self.model.weights)
        self._exported = None


def try_module(config: Config, make: Maker, name: str) -> None:
    """Refuse a module that cannot play, learn or be saved."""
    refusal = f"module {name} cannot be trained"
    with kept_generators(), torch_tuned(1):
        make()  # whose refusals name it already
        try:
            trial = replace(config.for_exploiter(), **_TRIAL)
            learner = ModuleLearner(trial, make, name, make_agents("random", config.rules), 0)
            learner.learn(1, lambda: None, lambda *_: None)
            learner.snapshot()
            learner._tensors()
        except DivergedError as error:
            raise InputError(
                f"{refusal}: it gives {_not_finite(learner)} NaN or infinite"
            ) from error
        except (InputError, ValueError) as error:
            raise InputError(f"{refusal}: {error}") from error
        except MissingExtraError:
            raise
        except Exception as error:
            raise InputError(f"{refusal}: {type(error).__name__}: {error}") from error


def misfit(make: Maker, weights: ModuleWeights) -> str | None:
    """Why the module cannot take these weights, if it cannot."""
    with kept_generators():
        return _difference(make(), weights.tensors)


def _not_finite(learner: ModuleLearner) -> str:
    collector = learner.collector
    if not np.isfinite(collector.rollout.probs).all():
        return "logits that are"
    return "a gradient that is" if np.isfinite(collector.values).all() else "a value that is"


def _difference(module: torch.nn.Module, tensors: dict[str, Array]) -> str | None:
    own = {name: tuple(each.shape) for name, each in module.state_dict().items()}
    saved = {name: each.shape for name, each in tensors.items()}
    for name in own | saved:
        if own.get(name) != saved.get(name):
            here, there = (each.get(name, "missing") for each in (own, saved))
            return f"{name} is {here} in the module, and {there} in the saved weights"
    return None


def _seed_globals(seed: int) -> None:
    """The module's first weights and its dropout come from them, as may an opponent's moves."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.manual_seed(seed)
