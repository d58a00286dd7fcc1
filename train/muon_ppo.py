"""The recipe of the fast learner in `muon/`. Run it with `python -m war_env.train.muon_ppo`."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

from llvmlite import binding

from war_env.agents.base import Agent
from war_env.agents.heuristics import SIMPLE
from war_env.agents.loading import versioned
from war_env.agents.network.sparse import PANEL
from war_env.envs.core import SELF
from war_env.errors import InputError, one_of
from war_env.machine import rank_count
from war_env.train.learners.base import Learner, UnfitStartError, chosen_device
from war_env.train.muon.config import Config
from war_env.train.ppo import MAX_EPOCHS, PPOSettings
from war_env.train.script import run_as_script
from war_env.train.settings import Arguments, within

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from torch import nn

    from war_env.train.muon.learner import MuonLearner

# Those that self-play leaves hardest are listed again, and so are met more often.
_MIX = (SELF, *SIMPLE, *["steady"] * 2, *["cashier"] * 3, "counter")
_CHAMPION = {
    "steps": 450_000_000,
    "opponents": (SELF, *SIMPLE, "cashier", "counter", "counter"),
    "observation": "recall",
    "layers": (128, 128),
    "critic_layers": (128, 64),
    "self_share": 0.75,
    "num_envs": 4096,
    "batch_size": 32_768,
    "whiten": False,  # its head start is lost in a run this long
    "muon_rate": 0.025,
    "learning_rate": 0.002,
    "weight_decay": 0.002,
    "critic_pace": 1.0,
    "ent_coef": 0.01,
    "last_entropy": 0.6,
    "average_rate": 0.0005,
    "score_points": 20,
}
_EARLIER_DEFAULTS = {
    "threads": 2,
    "steps": 12_000_000,
    "opponents": SIMPLE,
    "learning_rate": 3e-3,
    "gamma": 0.995,
    "batch_size": 8192,
    "ent_coef": 0.01,
    "muon_rate": 0.05,
    "last_entropy": 1.0,
    "learn_share": 1.0,
    "self_share": 0.8,
    "num_envs": 4096,
    "score_points": 10,
    "average_span": 0.1,
    "critic_pace": 1.0,
}
_MOST_RATE_FACTOR = 2
_OF_THE_BUILT_IN = ("layers", "critic_", "keep_critic", "library", "whiten")


class ModuleName(str):
    """A `module` setting whose code is elsewhere, as in a sweep's worker."""

    source: str


@dataclass(frozen=True)
class MuonPPOSettings(PPOSettings):
    algo = "muon-ppo"
    plays_itself = True
    before_it_existed: ClassVar = {"whiten": False}
    presets: ClassVar = {"champion": _CHAMPION}
    earlier_defaults: ClassVar = _EARLIER_DEFAULTS

    steps: int = 26_000_000
    opponents: tuple[str, ...] = _MIX
    num_envs: int = 2048
    learning_rate: float = within(5e-3, 0, 1)  # Adam's
    gamma: float = within(0.998, 0, 1)
    score_points: int = 5
    n_steps: int = within(16, 2)
    batch_size: int = within(16_384, 2)
    n_epochs: int = within(1, 1, MAX_EPOCHS)
    gae_lambda: float = within(0.8, 0, 1)
    ent_coef: float = 0.025

    muon_rate: float = within(0.035, 0, 1)
    weight_decay: float = within(0.0, 0, 1)
    last_rate: float = within(0.03, 0, 1)  # the share of both rates that is left at the end
    last_entropy: float = 0.1  # the share of `ent_coef` that is left at the end
    average_rate: float = within(0.01, 1e-6, 1)
    average_span: float = within(0.2, 0, 1)  # of the run so far, until `average_rate` is larger
    learn_share: float = within(0.25, 0.01, 1)  # of each minibatch, by importance sampling
    critic_layers: tuple[int, ...] = (64, 64)
    critic_warmup: int = within(8, 0)  # updates in which the critic learns alone, after `init`
    critic_pace: float = within(1.5, 0.01, 100)  # its rates, over those of the actor
    keep_critic: bool = False  # refuse to start without the critic of `init`
    self_share: float = within(0.55, 0.001, 0.999)
    precision: str = "auto"
    library: str = "auto"
    module: str = field(default="", kw_only=True)  # a torch module's class, as "nets.py:Net"
    module_args: Mapping[str, Any] = field(default=Arguments(), kw_only=True)
    whiten: bool = field(default=True, kw_only=True)  # the observations, in Muon's steps
    vf_coef: float = field(default=10.0, kw_only=True)  # the weight of a module's value loss

    def __post_init__(self) -> None:
        given: object = self.module
        if isinstance(given, type):  # a run's record could not hold it
            name = f"{given.__module__}:{given.__qualname__}"
            raise InputError(f"module takes the name of a class, not the class: give {name!r}")
        super().__post_init__()
        one_of("precision", self.precision, ("auto", "float32", "bfloat16"))
        if self.library != "onednn":  # stored runs may name it, and go on in torch
            one_of("library", self.library, ("auto", "torch", "sparse"))
        if self.module and not all(self.module.rpartition(":")):
            raise InputError(f"module names a file and a class, as nets.py:Net: {self.module!r}")
        if self.module_args and not self.module:
            raise InputError(f"module.{min(self.module_args)} needs --set module=FILE:CLASS")
        if self.library == "sparse" and not self._can_be_sparse():
            raise InputError(
                f"library=sparse needs the CPU, float32, and layers that are multiples of {PANEL}: "
                "set library to auto"
            )
        if self._mixes() and self.num_envs < 3:
            raise InputError("self-play beside other opponents needs num_envs of 3 or more")
        if self.self_rows() % 2:
            raise InputError(
                "in self-play each game takes two rows, so num_envs must be even: "
                f"use {self.num_envs + 1}, not {self.num_envs}"
            )

    @property
    def fits_critics(self) -> bool:
        return not self.module

    def check(self) -> None:
        if self.module:
            from war_env.train.muon.module.learner import try_module

            try_module(self.config(), self.new_module, self.module)

    def idle(self, taken: int) -> Iterator[str]:
        yield from super().idle(taken)
        # A resumed run may hold an earlier release's defaults, which nobody chose.
        changed = {} if taken else self.differences()
        if "self_share" in changed and not self._mixes():
            yield "nothing uses self_share without --opponent self beside another one or --league"
        warmup = self.critic_warmup * self.num_envs * self.n_steps * rank_count()
        if self.module:
            if unused := [name for name in changed if name.startswith(_OF_THE_BUILT_IN)]:
                yield f"a module is its own network, so nothing uses {', '.join(unused)}"
            return
        if "vf_coef" in changed:
            yield "without a module nothing uses vf_coef: the built-in critic has critic_pace"
        if not self.init and "critic_warmup" in changed and warmup:
            yield "without --init nothing uses critic_warmup"
        if self.init and self.steps <= warmup:
            yield (
                f"only the critic will learn, and the agent will play as {self.init} does: "
                f"critic_warmup={self.critic_warmup} takes {warmup:,} steps, and the run has "
                f"{self.steps:,}. To train the policy, raise steps or lower critic_warmup"
            )

    def for_ranks(self, count: int) -> Self:
        """Each update has `count` times the samples, so there are fewer and they may be larger."""
        factor = min(math.sqrt(count), _MOST_RATE_FACTOR)
        rates = {"learning_rate": self.learning_rate, "muon_rate": self.muon_rate}
        return self.changed({name: min(factor * rate, 1) for name, rate in rates.items()})

    def shape_of(self, start: Any) -> dict[str, Any]:
        if not self.module:
            critic = {"critic_layers": start.critic.layers} if start.critic else {}
            return super().shape_of(start) | critic
        from war_env.train.muon.module.learner import mismatch

        make = self.changed({"observation": start.agent.facts.observation}).new_module
        if cause := mismatch(make, start):
            advice = "give it as it was trained, or load Run(folder).state_dict() in its __init__"
            raise UnfitStartError(f"as {cause}", advice)
        return {}

    def self_rows(self) -> int:
        """How many of the `num_envs` rows are self-play."""
        if not self._mixes():
            return self.num_envs if SELF in self.opponents else 0
        games = round(self.self_share * self.num_envs / 2)
        return 2 * min(max(games, 1), (self.num_envs - 1) // 2)

    def torch_threads(self) -> int:
        """For each of the learner's two halves."""
        return max(self.threads // 2, 1)

    def arithmetic(self) -> dict[str, str]:
        """By the processor's features and never by timing, so that a run can be repeated."""
        has = (binding.get_host_cpu_features() if self._on_cpu() and not self.module else {}).get
        precision = self.precision.replace("auto", "bfloat16" if has("avx512bf16") else "float32")
        # The sparse products take one thread, and torch's overtake them on wide layers.
        narrow = max(self.layers + self.critic_layers) <= (128 if precision == "bfloat16" else 256)
        suits = has("avx2") and narrow and self.torch_threads() == 1 and self._can_be_sparse()
        if not self.module and (self.library == "sparse" or (self.library == "auto" and suits)):
            return {"precision": "float32", "library": "sparse"}
        return {"precision": precision, "library": "torch"}

    def config(self) -> Config:
        opponents = dict.fromkeys(map(versioned, self.opponents))
        values: dict[str, Any] = vars(self) | self.arithmetic()
        values |= {
            "trained_against": (*opponents, *["league"] * self.league),
            "self_rows": self.self_rows(),
            "critic_warmup": self.critic_warmup if self.init else 0,
            "torch_threads": self.torch_threads(),
            "device": chosen_device(self.device),
        }
        return Config(**{each.name: values[each.name] for each in fields(Config)})

    def learner(self, opponents: Sequence[Agent], seed: int) -> Learner:
        if not self.module:
            return self.built_in_learner(opponents, seed)
        from war_env.train.muon.module.learner import ModuleLearner

        return ModuleLearner(self.config(), self.new_module, self.module, opponents, seed)

    def built_in_learner(
        self, opponents: Sequence[Agent], seed: int, freeze_actor: bool = False
    ) -> "MuonLearner":
        from war_env.train.muon.learner import MuonLearner

        return MuonLearner(self.config(), *self._sb3_model(seed), opponents, seed, freeze_actor)

    def new_module(self) -> "nn.Module":
        from war_env.train.muon.module.model import new_module

        source = getattr(self.module, "source", self.module)
        return new_module(self.module, source, self.rules, self.observation, self.module_args)

    def _sb3_model(self, seed: int) -> tuple["BaseAlgorithm", list[list["nn.Linear"]]]:
        """It gives the first weights, and is the form in which the trained ones are saved."""
        from torch import nn

        from war_env.envs.sb3 import WarVecEnv
        from war_env.train.learners.sb3 import linear_layers, new_model

        env = WarVecEnv(self.num_envs, "random", self.rules, self.observation)
        with warnings.catch_warnings(action="ignore"):  # they are about SB3's own minibatches
            model = new_model(self.build, env, seed)
        activation = getattr(model.policy, "activation_fn", None)
        if model.get_env() is not env or activation is not nn.ReLU:
            raise InputError(
                "muon-ppo plays its own games with ReLU layers, so a recipe made from it cannot "
                "wrap the env or change the activation: subclass PPOSettings for that"
            )
        return model, linear_layers(model.policy)

    def policy_kwargs(self) -> dict[str, Any]:
        sizes = {"pi": list(self.layers), "vf": list(self.critic_layers)}
        return super().policy_kwargs() | {"net_arch": sizes}

    def _can_be_sparse(self) -> bool:
        whole = not any(width % PANEL for width in self.layers + self.critic_layers)
        return whole and self._on_cpu() and self.precision != "bfloat16"

    def _on_cpu(self) -> bool:
        return chosen_device(self.device) == "cpu"

    def _mixes(self) -> bool:
        return SELF in self.opponents and (self.league or set(self.opponents) != {SELF})


if __name__ == "__main__":
    run_as_script(MuonPPOSettings.algo)
