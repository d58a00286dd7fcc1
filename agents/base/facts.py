"""What is settled about an agent as it is loaded, and travels with it from then on."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from war_env.engine.layout import kind_named
from war_env.engine.reward import REWARDS
from war_env.engine.rules import Rules
from war_env.errors import InputError, one_of, real_number

OUTPUTS = ("logits", "probabilities", "action_values", "actions")


@dataclass(frozen=True)
class ValueMeaning:
    """The reward that a critic predicts, and its discount."""

    reward: str
    gamma: float

    def __post_init__(self) -> None:
        one_of("reward", self.reward, REWARDS)
        object.__setattr__(self, "gamma", real_number("gamma", self.gamma, 0, 1))


def declared_value(reward: str | None, gamma: float | None) -> ValueMeaning | None:
    if reward is None and gamma is None:
        return None
    if reward is None or gamma is None:
        raise InputError("give both reward and gamma: together they say what a value stands for")
    return ValueMeaning(reward, gamma)


@dataclass(frozen=True)
class Facts:
    """Each is recorded in the agent's file, proved by running it, or declared. None is unknown."""

    rules: Rules | None = None  # those that it was made for
    observation: str | None = None
    output: str | None = None  # one of OUTPUTS
    value: ValueMeaning | None = None
    trained_against: tuple[str, ...] = ()  # its run's opponents, and those of the runs before it
    version: str | None = None  # of a built-in agent, such as "champion-v2" for "champion"

    def __post_init__(self) -> None:
        if self.observation is not None:
            kind_named(self.observation)
        if self.output is not None:
            one_of("output", self.output, OUTPUTS)

    def __or__(self, other: "Facts") -> "Facts":
        """These facts, with those that `other` knows on top."""
        return replace(self, **{name: fact for name, fact in vars(other).items() if fact})

    def to_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: Any) -> Self:
        rules, value = data["rules"], data["value"]
        return cls(
            rules and Rules().changed(rules),
            data["observation"],
            data["output"],
            value and ValueMeaning(**value),
            tuple(map(str, data["trained_against"])),
            data["version"],
        )
