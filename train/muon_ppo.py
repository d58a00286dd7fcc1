"""The fast recipe, whose learner is `train/ppo`. Run it with `python -m war_env.train.muon_ppo`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from llvmlite import binding

from war_env.agents.base import Agent
from war_env.agents.network.sparse import PANEL
from war_env.envs.core import SELF
from war_env.errors import InputError, one_of
from war_env.jit.threads import MAX_THREADS
from war_env.train.learners.base import Learner, chosen_device
from war_env.train.ppo import MAX_EPOCHS, PPOSettings
from war_env.train.script import run_as_script
from war_env.train.settings import within

_WIDEST_SPARSE = 256


class ModuleName(str):
    """A `module` setting whose code is elsewhere: at `source`, or with None, not to be run."""

    source: str | None = None


@dataclass(frozen=True)
class MuonPPOSettings(PPOSettings):
    algo = "muon-ppo"
    plays_itself = True

    steps: int = 12_000_000
    num_envs: int = 4096
    learning_rate: float = within(3e-3, 0, 1)  # Adam's
    threads: int = within(2, 1, MAX_THREADS)
    n_steps: int = within(16, 2)
    batch_size: int = within(8192, 2)
    n_epochs: int = within(1, 1, MAX_EPOCHS)
    gae_lambda: float = within(0.8, 0, 1)
    ent_coef: float = 0.01

    muon_rate: float = within(0.05, 0, 1)
    weight_decay: float = within(0.0, 0, 1)
    last_rate: float = within(0.03, 0, 1)  # the share of both rates that is left at the end
    last_entropy: float = 1.0  # the share of `ent_coef` that is left at the end
    average_rate: float = within(0.01, 1e-6, 1)
    average_span: float = within(0.1, 0, 1)  # of the run so far, until `average_rate` is larger
    learn_share: float = within(1.0, 0.01, 1)  # of each minibatch, by importance sampling
    critic_layers: tuple[int, ...] = (64, 64)
    critic_warmup: int = within(8, 0)  # updates in which the critic learns alone, after `init`
    critic_pace: float = within(1.0, 0.01, 100)  # its rates, over those of the actor
    keep_critic: bool = False  # refuse to start without the critic of `init`
    self_share: float = within(0.8, 0.001, 0.999)
    precision: str = "auto"
    library: str = "auto"
    module: str = field(default="", kw_only=True)  # a torch module's class, as "nets.py:Net"
    vf_coef: float = field(default=10.0, kw_only=True)  # the weight of a module's value loss

    def __post_init__(self) -> None:
        given: object = self.module
        if isinstance(given, type):  # a run's record could not hold it
            name = f"{given.__module__}:{given.__qualname__}"
            raise InputError(f"module takes the name of a class, not the class: give {name!r}")
        super().__post_init__()
        one_of("precision", self.precision, ("auto", "float32", "bfloat16"))
        one_of("library", self.library, ("auto", "torch", "onednn", "sparse"))
        if self.module and not all(self.module.rpartition(":")):
            raise InputError(f"module names a file and a class, as nets.py:Net: {self.module!r}")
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
        if not self._mixes() and self.self_share != MuonPPOSettings.self_share:
            raise InputError(
                "self_share divides the games between self-play and other opponents: "
                "give --opponent self beside another opponent or --league"
            )

    @classmethod
    def from_record(cls, values: Mapping[str, Any]) -> Self:
        """Anyone may have written a run's files, so the module that they name is never imported."""
        settings = super().from_record(values)
        return settings.changed({"module": ModuleName(settings.module)})

    def module_source(self) -> str:
        if (source := getattr(self.module, "source", self.module)) is None:
            raise InputError(
                "code that a run's files name is never imported: if you trust it, "
                f"give --set module={self.module} again"
            )
        return source

    def check(self) -> None:
        if self.module:
            self.module_source()  # before torch, which takes seconds to import
            from war_env.train.muon.module.learner import try_module

            try_module(self)

    def self_rows(self) -> int:
        """How many of the `num_envs` rows are self-play."""
        if not self._mixes():
            return self.num_envs if SELF in self.opponents else 0
        games = round(self.self_share * self.num_envs / 2)
        return 2 * min(max(games, 1), (self.num_envs - 1) // 2)

    def for_exploiter(self) -> Self:
        """For a league's exploiter, which meets one opponent and has a trained critic."""
        alone = {"opponents": "learner", "self_share": MuonPPOSettings.self_share}
        return self.changed(alone | {"init": "", "keep_critic": False, "league": False})

    def torch_threads(self) -> int:
        """For each of the learner's two halves."""
        return max(self.threads // 2, 1)

    def arithmetic(self) -> dict[str, str]:
        """By the processor's features and never by timing, so that a run can be repeated."""
        if self.module:
            return {"precision": self.precision.replace("auto", "float32"), "library": "torch"}
        has = (binding.get_host_cpu_features() if self._on_cpu() else {}).get
        precision, library = self.precision, self.library
        if precision == "auto":
            precision = "bfloat16" if has("avx512bf16") and library != "sparse" else "float32"
        # The sparse products take one thread, and gain little on wide layers.
        narrow = max(self.layers + self.critic_layers) <= _WIDEST_SPARSE
        suits = narrow and self.torch_threads() == 1 and self._can_be_sparse()
        if library == "auto" and precision == "float32" and has("avx2") and suits:
            library = "sparse"
        if library == "auto":
            # Torch's own float32 leaves AVX-512 unused on AMD processors, which alone have SSE4a.
            unused = precision == "float32" and has("avx512f") and has("sse4a")
            library = "onednn" if unused else "torch"
        return {"precision": precision, "library": library}

    def learner(self, opponents: Sequence[Agent], seed: int) -> Learner:
        if self.module:
            from war_env.train.muon.module.learner import ModuleLearner

            return ModuleLearner(self, opponents, seed)
        from war_env.train.muon.learner import MuonLearner

        return MuonLearner(self, opponents, seed)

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
