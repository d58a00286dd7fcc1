"""The settings that every recipe shares, and their checks."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, get_args, get_origin, get_type_hints

from war_env.agents.base import Agent
from war_env.agents.heuristics import SIMPLE
from war_env.arena.evaluate import deal_count
from war_env.arena.match import require_limit
from war_env.engine.layout import kind_named
from war_env.engine.reward import REWARDS
from war_env.engine.rules import Rules, resolve_rules
from war_env.envs.core import SELF
from war_env.errors import (
    InputError,
    count_of,
    items_of,
    one_of,
    real_number,
    true_or_false,
)
from war_env.jit.threads import MAX_THREADS
from war_env.train.learners.base import Learner

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import VecEnv

MAX_LIST = 1000
# These say how a machine does the work, so they may differ between starts and between ranks.
OF_THE_MACHINE = ("device", "threads", "precision", "library", "checkpoint_seconds")


def within(default: Any, low: float, high: float | None = None) -> Any:
    """A numeric setting with its range. Without one, ints start at 1 and floats at 0."""
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Settings:
    """A recipe is a subclass that adds its algorithm's settings and builds the model.

    Each field is a keyword argument. docs/training.md says what each one does.
    """

    algo: ClassVar[str]
    plays_itself: ClassVar[bool] = False

    steps: int = 8_000_000
    seed: int = within(0, 0, 2**32 - 1)
    rules: Rules = field(default_factory=Rules)
    opponents: tuple[str, ...] = SIMPLE
    observation: str = "memory"
    reward: str = "lead"
    limit_penalty: float = 0.0  # taken off the reward for a win by the turn limit
    num_envs: int = 512
    layers: tuple[int, ...] = (64, 64)
    learning_rate: float = within(1e-3, 0, 1)  # falls in a straight line to a tenth of this
    gamma: float = within(0.995, 0, 1)
    device: str = "cpu"
    threads: int = within(1, 1, MAX_THREADS)  # torch's; small networks gain little from more

    league: bool = False  # also meet sparring partners, past versions and exploiters
    snapshot_every: int = 2_000_000
    exploiter_every: int = 20_000_000
    exploiter_steps: int = within(2_000_000, 0)  # on top of `steps`; 0 for no exploiters

    score_points: int = 10  # how often in a run the agent is scored for the curves
    score_games: int = 200
    checkpoint_seconds: float = 15.0  # a checkpoint is also written at each score point

    _: KW_ONLY  # so that a recipe's own settings keep their places among the arguments
    sparring_weight: float = within(1.0, 0.01, 100)  # multiplies their share of the league

    def __init_subclass__(cls) -> None:
        for name, kind in get_type_hints(cls).items():
            if ClassVar not in (kind, get_origin(kind)) and not _is_known(kind):
                raise TypeError(
                    f"{cls.__name__}.{name} has the type {kind}, but a setting must be "
                    "an int, float, bool, str or Rules, or a tuple of one of those"
                )

    def __post_init__(self) -> None:
        kinds = get_type_hints(type(self))
        for setting in fields(self):
            name = setting.name
            value = _checked(name, kinds[name], getattr(self, name), setting.metadata)
            object.__setattr__(self, name, value)
        kind_named(self.observation)
        one_of("reward", self.reward, REWARDS)
        require_limit(self.rules)
        deal_count(self.score_games)
        if self.rules.hand_size < 2:
            raise InputError(
                f"there is nothing to learn with hand_size={self.rules.hand_size}: "
                "a player never has a choice"
            )
        if SELF in self.opponents and not self.plays_itself:
            raise InputError(f"{self.algo} cannot play itself: use --algo muon-ppo for self-play")

    def changed(self, changes: Mapping[str, Any]) -> Self:
        for name in changes:
            one_of(f"a setting of {self.algo}", name, [setting.name for setting in fields(self)])
        return replace(self, **changes)

    @classmethod
    def from_record(cls, values: Mapping[str, Any]) -> Self:
        """The settings that a run's file gives."""
        return cls().changed(values)

    def check(self) -> None:
        """Refuse what cannot be trained, before a folder is made."""

    def learner(self, opponents: Sequence[Agent], seed: int) -> Learner:
        from war_env.train.learners.sb3 import SB3Learner

        return SB3Learner(self, opponents, seed)

    def torch_threads(self) -> int:
        return self.threads

    def arithmetic(self) -> dict[str, str]:
        """What the recipe chooses for this machine, for the run's record."""
        return {}

    def build(self, env: "VecEnv") -> "BaseAlgorithm":
        """The untrained model. Recipes import torch here, so that bad settings are refused fast."""
        raise InputError("Settings is not a recipe: use one of its subclasses")

    def falling_rate(self) -> Any:
        from stable_baselines3.common.utils import LinearSchedule

        return LinearSchedule(self.learning_rate, self.learning_rate / 10, 1.0)

    def policy_kwargs(self) -> dict[str, Any]:
        """SB3's `policy_kwargs`."""
        import torch

        return {"net_arch": list(self.layers), "activation_fn": torch.nn.ReLU}


def format_value(value: Any) -> str:
    """A setting's value as one word."""
    if isinstance(value, Rules):
        changes = value.differences(Rules())
        return ",".join(f"{name}:{each}" for name, each in changes.items()) or "arneson"
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _is_known(kind: Any) -> bool:
    if get_origin(kind) in (tuple, list, Sequence):
        items = set(get_args(kind)) - {...}
        return len(items) == 1 and _is_known(items.pop())
    return kind in (int, float, bool, str, Rules, KW_ONLY)


def _checked(name: str, kind: Any, value: Any, metadata: Mapping[str, Any]) -> Any:
    """`value` as the setting's type."""
    if kind is Rules:
        return resolve_rules(value)
    if kind is int:
        return count_of(name, value, *metadata.get("range", ()))
    if kind is float:
        return real_number(name, value, *metadata.get("range", (0,)))
    if kind is bool:
        return true_or_false(name, value)
    if kind is str:
        if isinstance(value, str | os.PathLike):
            return os.fspath(value)
        raise InputError(f"{name} must be text: {value!r}")
    items = list(itertools.islice(items_of(value), MAX_LIST + 1))
    if not items:
        raise InputError(f"{name} must not be empty")
    if len(items) > MAX_LIST:
        raise InputError(f"{name} may list at most {MAX_LIST:,} values")
    return tuple(_checked(name, kind.__args__[0], item, metadata) for item in items)
