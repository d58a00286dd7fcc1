"""A user's module as a `Learner`, and the trial that it must pass first."""

import functools
import re
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from torch import Tensor, nn

from war_env.agents.adapters.onnx.export import export_module
from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.base import Agent, Facts, ValueMeaning
from war_env.agents.generators import kept_generators, seed_generators
from war_env.agents.loading import make_agents
from war_env.engine.state import Array
from war_env.errors import InputError, MissingExtraError
from war_env.train.learners.base import DivergedError, torch_tuned
from war_env.train.muon.config import Config
from war_env.train.muon.learner import PPOLearner
from war_env.train.muon.module.collector import ModuleCollector
from war_env.train.muon.module.model import Maker, ModuleModel, Replica
from war_env.train.muon.module.saved import ModuleWeights
from war_env.train.muon.module.update import ModulePPO
from war_env.train.muon.optimizer import MuonAdam
from war_env.train.muon.state import write_states

# Autograd's names of operations that cannot spread a row's logits any further apart.
_RESHAPING = re.compile("Stack|View|Squeeze|Slice|Select|MaskedFill|ToCopy|Clone|LogSoftmax|Sub")


class ModuleLearner(PPOLearner):
    """Its agents are ONNX graphs, so the league and the run's files need none of its code."""

    collector: ModuleCollector
    _exported: tuple[int, OnnxPolicy] | None = None  # the latest snapshot, and its steps

    def __init__(
        self, config: Config, make: Maker, name: str, opponents: Sequence[Agent], seed: int
    ) -> None:
        seed_generators(seed)  # for the module's first weights and its dropout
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
            # Beside a `critic`, the value that `forward` gives is not trained.
            value = None if self.model.spare.critic else ValueMeaning(config.reward, config.gamma)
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
        seed_generators(seed)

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

    def _iterate(self, iteration: int, steps: int, pool: Executor | None) -> None:
        super()._iterate(iteration, steps, pool)
        if self.model.spare.after_update:
            ranks = self._ranks
            taken = self.num_timesteps + self.collector.values.size * (ranks.size if ranks else 1)
            tensors = self.model.after_update(taken)
            self.model.load_state_dict(ranks.first(tensors) if ranks else tensors)

    def _average(self) -> nn.Module:
        return self.model.module_with(self.optimizers[0].average)

    def _load(self, tensors: dict[str, Tensor]) -> None:
        self.model.load_state_dict(tensors)
        self.optimizers[0].start_from(self.model.weights)
        self._exported = None


def mismatch(make: Maker, saved: ModuleWeights) -> str | None:
    """How the module differs from the one that these weights came from, if it does."""
    with kept_generators():
        module = make().cpu().eval().requires_grad_(False)
    try:
        module.load_state_dict(saved.state_dict())
    except RuntimeError as error:
        return f"the saved weights do not fit it ({str(error).splitlines()[1].strip():.100})"
    if not saved.plays_as(export_module(module, saved.agent.facts)):
        return "with the saved weights it does not play as the saved agent"
    return None


def try_module(config: Config, make: Maker, name: str) -> None:
    """Refuse a module that cannot play, learn or be saved."""
    refusal = f"module {name} cannot be trained"
    # One update, whose rates are 0 so that the module alone can be at fault.
    trial = replace(config.for_exploiter(), num_envs=7, n_steps=5, batch_size=35, n_epochs=1)
    trial = replace(trial, muon_rate=0, learning_rate=0, learn_share=1)
    trial = replace(trial, ent_coef=0, vf_coef=1, limit_penalty=0)
    with kept_generators(), torch_tuned(1):
        make()  # whose refusals name it already
        try:
            learner = ModuleLearner(trial, make, name, make_agents("random", config.rules), 0)
            learner.learn(1, lambda: None, lambda *_: None)
            learner.saved()
            _check_outputs(learner, make())
        except DivergedError as error:
            raise InputError(f"{refusal}: {_not_finite(learner)} NaN or infinite") from error
        except (InputError, ValueError) as error:
            raise InputError(f"{refusal}: {error}") from error
        except MissingExtraError:
            raise
        except Exception as error:
            raise InputError(f"{refusal}: {type(error).__name__}: {error}") from error


def _not_finite(learner: ModuleLearner) -> str:
    if learner.collector.rollout.actions.min() < 0:
        return "its logits are"
    return "its gradient is" if np.isfinite(learner.collector.values).all() else "its value is"


def _check_outputs(learner: ModuleLearner, fresh: nn.Module) -> None:
    """These faults raise no error, but train a poor agent."""
    trained, collector = learner.model.replicas[0].module.cpu(), learner.collector
    obs, config = collector.rollout.obs, replace(learner.config, precision="float32")
    full_state = functools.partial(collector.full_states, collector.positions)

    def outputs(module: nn.Module, obs: Array) -> list[Tensor]:
        replica = Replica(module, (), config)
        state = replica.initial_state(len(obs))
        return replica.unrolled(obs, collector.rollout.dones, state, full_state)

    def agree(module: nn.Module, others: Array) -> bool:
        """With the trained module, on the last game."""
        pairs = zip(outputs(trained, obs), outputs(module, others), strict=True)
        return all(one[-1].allclose(other[-1], 1e-4, 1e-6) for one, other in pairs)

    for training in (True, False):
        if squashing := _squashing(outputs(trained.train(training), obs)[0]):
            raise ValueError(
                f"its policy ends in a {squashing}, so it could never favour a card strongly. "
                f"forward must return logits: leave out the {squashing}"
            )
    if not agree(trained, obs[[-1] * len(obs)]):
        raise ValueError(
            "its answer for one game depends on the other games in the batch. Axis 0 of obs is the "
            "games: no softmax, normalisation, attention or recurrent layer may run along it"
        )
    fresh.load_state_dict(trained.state_dict())
    if not agree(fresh.eval(), obs):
        raise ValueError(
            "a new one with the same state_dict plays otherwise, so a checkpoint could not restore "
            "it. Keep whatever is drawn at random or changes in a parameter or a persistent buffer"
        )


def _squashing(logits: Tensor) -> str | None:
    """The function that confines these logits to a narrow range, if one does."""
    sums = logits.sum(2)  # which a smoothed or scaled softmax keeps constant too
    is_fixed = (sums - sums.median()).abs() < 0.01 * (logits - logits[0, 0]).abs().median()
    if ((logits >= 0).all(2) & (is_fixed | ((sums - 1).abs() < 1e-4))).float().mean() > 0.5:
        return "softmax"
    step = logits.grad_fn
    while step and _RESHAPING.match(step.name()):
        step = step.next_functions[0][0]
    found = re.match("Softmax|Sigmoid|Tanh", step.name() if step else "")
    return found[0].lower() if found else None
