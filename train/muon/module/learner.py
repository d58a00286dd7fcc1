"""A user's module as a `Learner`."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
import torch

from war_env.agents.adapters.onnx.export import export_module
from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.base import Agent, Facts, ValueMeaning
from war_env.agents.generators import kept_generators
from war_env.errors import InputError
from war_env.train.muon.config import Config
from war_env.train.muon.learner import PPOLearner
from war_env.train.muon.module.collector import ModuleCollector
from war_env.train.muon.module.model import Maker, ModuleModel
from war_env.train.muon.module.saved import ModuleWeights
from war_env.train.muon.module.update import ModulePPO
from war_env.train.muon.optimizer import MuonAdam
from war_env.train.muon.state import write_states


class ModuleLearner(PPOLearner):
    """Its agents are ONNX graphs, so the league and the run's files need none of its code."""

    collector: ModuleCollector
    _exported: tuple[int, OnnxPolicy] | None = None  # the latest snapshot, and its steps

    def __init__(
        self, config: Config, make: Maker, name: str, opponents: Sequence[Agent], seed: int
    ) -> None:
        _seed_globals(seed)
        self._make, self._name = make, name
        self.model = model = ModuleModel(config, make)
        optimizer, collector = MuonAdam(model, config), ModuleCollector(config, model)
        ppo = ModulePPO(config, collector, np.random.default_rng(seed), model, optimizer)
        super().__init__(ppo, collector, [optimizer], opponents)
        np.empty(31 * 2**20, np.uint8)  # once this is freed, glibc reuses the activations' memory

    def _another(self, config: Config, opponents: Sequence[Agent], seed: int) -> Self:
        return type(self)(config, self._make, self._name, opponents, seed)

    def snapshot(self) -> OnnxPolicy:
        if not self._exported or self._exported[0] != self.num_timesteps:
            config = self.config
            value = ValueMeaning(config.reward, config.gamma)
            facts = Facts(config.rules, config.observation, "logits", value, self.trained_against)
            self._exported = self.num_timesteps, export_module(self._average(), facts)
        return self._exported[1]

    def read_snapshot(self, file: BinaryIO) -> OnnxPolicy:
        return OnnxPolicy.load(file)

    def start_from(self, network: Any) -> None:
        """A graph has no weights by name, so `network` is a `ModuleWeights`."""
        self._load(network.state_dict())

    def exploiter(self, target: Agent, seed: int) -> Self:
        rival = super().exploiter(target, seed)
        rival._load(self._average().state_dict())  # the buffers and frozen parameters too
        return rival

    def set_random_seed(self, seed: int) -> None:
        super().set_random_seed(seed)
        _seed_globals(seed)

    def save(self, file: BinaryIO) -> None:
        write_states(file, self.optimizers[0].state())
        self.saved().write(file)

    def set_parameters(self, path: str) -> None:
        saved = ModuleWeights.load(Path(path))
        if cause := mismatch(self._make, saved):
            raise InputError(
                f"module {self._name} has changed: {cause}. Undo the edit, or start a new run"
            )
        self._load(saved.state_dict())
        super().set_parameters(path)

    def saved(self) -> ModuleWeights:
        tensors = {name: each.numpy().copy() for name, each in self._average().state_dict().items()}
        return ModuleWeights(self.snapshot(), tensors)

    def _average(self) -> torch.nn.Module:
        return self.model.module_with(self.optimizers[0].average)

    def _load(self, tensors: dict[str, torch.Tensor]) -> None:
        self.model.load_state_dict(tensors)
        self.optimizers[0].start_from(self.model.weights)
        self._exported = None


def mismatch(make: Maker, saved: ModuleWeights) -> str | None:
    """How the module differs from the one that these weights came from, if it does."""
    with kept_generators():
        module = make().cpu().eval().requires_grad_(False)
    own = {name: tuple(each.shape) for name, each in module.state_dict().items()}
    theirs = {name: each.shape for name, each in saved.tensors.items()}
    for name in own | theirs:
        if own.get(name) != theirs.get(name):
            here, there = (each.get(name, "missing") for each in (own, theirs))
            return f"{name} is {here} in the module, and {there} in the saved weights"
    module.load_state_dict(saved.state_dict())
    if not saved.plays_as(export_module(module, saved.agent.facts)):
        return "with the saved weights it does not play as the saved agent"
    return None


def _seed_globals(seed: int) -> None:
    """The module's first weights and its dropout come from them, as may an opponent's moves."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.manual_seed(seed)
