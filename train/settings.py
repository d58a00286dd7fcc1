"""The settings that every recipe shares, and their checks."""

import ast
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, get_origin, get_type_hints

from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    PlainValidator,
    TypeAdapter,
    ValidationError,
)

from war_env.agents.base import Agent
from war_env.agents.heuristics import SIMPLE
from war_env.agents.loading import NEWEST_CHAMPION
from war_env.arena.evaluate import deal_count
from war_env.arena.match import require_limit
from war_env.engine.layout import kind_named
from war_env.engine.reward import REWARDS
from war_env.engine.rules import Rules, resolve_rules
from war_env.envs.core import SELF
from war_env.errors import InputError, count_of, items_of, one_of, real_number, true_or_false
from war_env.jit.threads import MAX_THREADS
from war_env.train.learners.base import Learner, UnfitStartError

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import VecEnv

MAX_LIST = 1000
# These say how a machine does the work, so they may differ between starts and between ranks.
OF_THE_MACHINE = ("device", "threads", "precision", "library", "checkpoint_seconds")
_OF_THE_LEAGUE = ("snapshot_every", "exploiter_every", "exploiter_steps", "sparring_weight")
_LIST_ERRORS = {
    "too_short": "must not be empty",
    "too_long": f"may list at most {MAX_LIST:,} values",
}


_WORDS = {"true": True, "false": False, "none": None}
_Value = int | FiniteFloat | bool | str | None
_ARGUMENTS = TypeAdapter(dict[str, _Value | tuple[_Value, ...]])


class Arguments(dict[str, Any]):
    """The keyword arguments of a user's module. Settings are hashable, so these are too."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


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
    presets: ClassVar[dict[str, dict[str, Any]]] = {}  # changes by name, for --preset
    before_it_existed: ClassVar[dict[str, Any]] = {}  # what a record without a setting meant
    earlier_defaults: ClassVar[dict[str, Any]] = {}  # for a sweep that an earlier release began
    # Every recipe answers to these, and those that can use one make it a setting.
    init = ""
    module = ""
    keep_critic = False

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

    def __post_init__(self) -> None:
        recipe: type = type(self)
        for name, validator in _validators(recipe).items():
            try:
                object.__setattr__(self, name, validator.validate_python(getattr(self, name)))
            except ValidationError as error:
                first = error.errors()[0]
                words = first["ctx"].get("error") or f"{name} {_LIST_ERRORS[first['type']]}"
                raise InputError(str(words)) from None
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
        """A name `module.NAME` changes that one of the module's arguments."""
        values: dict[str, Any] = {}
        for name, value in changes.items():
            if not self.takes(name):
                one_of(f"a setting of {self.algo}", name, vars(self))
            if name.startswith("module."):
                argument = {name.removeprefix("module."): _literal(value)}
                name, value = (
                    "module_args",
                    _arguments((vars(self) | values)["module_args"]) | argument,
                )
            values[name] = value
        return replace(self, **values)

    @classmethod
    def takes(cls, name: str) -> bool:
        name = "module_args" if name.startswith("module.") else name
        return any(setting.name == name for setting in fields(cls))

    def values(self) -> dict[str, Any]:
        """By the names that `changed` takes."""
        values = dict(vars(self))
        arguments = values.pop("module_args", {})
        return values | {f"module.{name}": value for name, value in arguments.items()}

    def differences(self) -> dict[str, Any]:
        """The defaults of the settings that have other values."""
        defaults = {setting.name: setting.default for setting in fields(self)}
        return {name: value for name, value in defaults.items() if getattr(self, name) != value}

    def versioned(self, opponent: str = NEWEST_CHAMPION, init: str = NEWEST_CHAMPION) -> Self:
        """With "champion" as the version that it stands for, which is how a run records it."""
        names = [opponent if name == "champion" else name for name in self.opponents]
        return self.changed(
            {"opponents": names} | ({"init": init} if self.init == "champion" else {})
        )

    def check(self) -> None:
        """Refuse what cannot be trained, before a folder is made."""

    def idle(self, taken: int) -> Iterator[str]:
        """A warning for each setting that will do nothing, in a run that has `taken` steps."""
        unused = [name for name in _OF_THE_LEAGUE if name in self.differences()]
        if unused and not self.league:
            yield f"without --league nothing uses {', '.join(unused)}"

    def for_ranks(self, count: int) -> Self:
        """The settings of each of `count` learners that share a run under `torchrun`."""
        if count > 1:
            raise InputError(
                f"{self.algo} cannot share a run between {count} ranks: "
                "use --algo muon-ppo, or start it without torchrun"
            )
        return self

    def shape_of(self, start: Any) -> dict[str, Any]:
        """The settings with which the learner can start from a `Network` or `ModuleWeights`."""
        raise UnfitStartError("as only the PPO recipes can", "use --algo muon-ppo")

    @property
    def fits_critics(self) -> bool:
        """Whether its learner can train a saved network's critic alone."""
        return False

    def learner(self, opponents: Sequence[Agent], seed: int) -> Learner:
        from war_env.train.learners.sb3 import SB3Learner, TrainingEnv

        games = self.num_envs, self.rules, self.observation, self.reward, self.limit_penalty
        new_env = functools.partial(TrainingEnv, *games)
        return SB3Learner(self.algo, self.build, new_env, opponents, seed)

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
    items = [f"{name}:{each}" for name, each in value.items()] if isinstance(value, dict) else value
    return ",".join(map(str, items)) if isinstance(items, tuple | list) else str(value)


@functools.cache
def _validators(recipe: Any) -> dict[str, TypeAdapter[Any]]:
    kinds = get_type_hints(recipe)
    return {
        each.name: TypeAdapter(_schema(each.name, kinds[each.name], each.metadata.get("range")))
        for each in fields(recipe)
    }


def _schema(name: str, kind: Any, bounds: Any) -> Any:
    """A single value is read as in the rest of the package, so that "1e3" is a count."""
    if get_origin(kind) in (tuple, list, Sequence) and len(set(kind.__args__) - {...}) == 1:
        item = _schema(name, kind.__args__[0], bounds)
        length = Field(min_length=1, max_length=MAX_LIST)
        return Annotated[tuple[item, ...], length, BeforeValidator(items_of)]  # type: ignore[valid-type]
    readers = {
        int: lambda value: count_of(name, value, *bounds or (1,)),
        float: lambda value: real_number(name, value, *bounds or (0,)),
        bool: lambda value: true_or_false(name, value),
        str: lambda value: _text(name, value),
        Rules: lambda value: resolve_rules(value),
        Mapping[str, Any]: lambda value: _arguments(value),
    }
    if kind not in readers:
        raise TypeError(
            f"the setting {name} has the type {kind}, but it must be "
            "an int, float, bool, str or Rules, or a tuple of one of those"
        )
    return Annotated[Any, PlainValidator(readers[kind])]


def _arguments(given: Any) -> Arguments:
    try:
        return Arguments(sorted(_ARGUMENTS.validate_python(given).items()))
    except ValidationError:
        raise InputError(
            f"a module's arguments must be finite numbers, text, true, false, none, "
            f"or lists of those, each under a name: {given!r:.80}"
        ) from None


def _literal(value: Any) -> Any:
    """Text from a command line as the value that it spells, or else as it is."""
    if not isinstance(value, str):
        return value.tolist() if hasattr(value, "tolist") else value
    try:
        return _WORDS[word] if (word := value.lower()) in _WORDS else ast.literal_eval(value)
    except (SyntaxError, TypeError, ValueError):
        return value


def _text(name: str, value: object) -> object:
    """Pydantic's own `str` would turn a `StoredName` into a name that the user gave."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    raise InputError(f"{name} must be text: {value!r}")
