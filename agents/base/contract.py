"""What the rest of the project expects of an agent."""

import copy
import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from war_env.agents.base.facts import Facts
from war_env.agents.history_keys import Histories
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import AgentError, InputError
from war_env.files import PathLike

if TYPE_CHECKING:
    from torch.nn import Module

ASKED = -1  # the style of an agent that is asked from Python, not compiled into the step


@dataclass(frozen=True)
class Origin:
    """What `make_agent` was given, so that it can build the agent again with other options."""

    source: Any  # a heuristic's name, a saved agent, a `Blueprint` or a user's object
    recorded: Facts
    declared: Facts
    allow_other_rules: bool = False
    deterministic: bool | None = None
    normalize: Any = None


class Blueprint(ABC):
    """A source that builds its own agent, under whichever rules it is to play."""

    @abstractmethod
    def build(self, name: str, rules: Rules | None, allow_other_rules: bool) -> "Agent": ...


class Answer(NamedTuple):
    """An agent's probabilities and values in some games."""

    probs: Array  # [row, slot]
    carry: Any = None
    values: Array | None = None  # its critic's, if it has one


class Agent(ABC):
    """A player under one set of rules. It keeps nothing about the games that it plays.

    `make_agent` makes one. All but those that plan have `predict`, as in Stable-Baselines3.
    """

    facts = Facts()
    style = ASKED
    reads_memory = True
    runs_user_code = False  # if so it is called from one thread, and never shown a game record
    keeps_rows = False  # if so it is given every row on every turn, and its state is carried
    deterministic = False
    can_be_deterministic = False  # whether it takes its likeliest action when told to
    bytes_per_game = 0  # roughly, what it keeps from turn to turn for each row of a batch
    origin: Origin | None = None
    allows_other_rules = False
    sees_seats = False  # whether it may play otherwise in the other seat

    def __init__(self, name: str, rules: Rules) -> None:
        self.name = name
        self.rules = rules

    def __repr__(self) -> str:
        return f"<agent {self.name!r}>"

    @abstractmethod
    def choose(self, games: Array, rows: Array, seat: int, carry: Any) -> tuple[Array, Any]:
        """Valid actions for `seat` in the given rows, and the `carry` for the next turn."""

    def choose_on(
        self, threads: int, games: Array, rows: Array, seat: int, carry: Any
    ) -> tuple[Array, Any]:
        """The same choice, from an agent that may share the work among this many threads."""
        return self.choose(games, rows, seat, carry)

    def ask(self, games: Array, rows: Array, seat: int, carry: Any = None) -> Answer:
        """The probabilities by which it plays, or 1 for its choice if it gives none."""
        actions, carry = self.choose(games, rows, seat, carry)
        return Answer(np.eye(self.rules.action_count)[actions], carry)

    def ask_in_tree(self, games: Array, rows: Array, seat: int, histories: Histories) -> Array:
        """Its probabilities for the exact tools, which know each history and have no `carry`."""
        return self.ask(games, rows, seat).probs

    def value(
        self, observation: ArrayLike, state: Any = None, episode_start: ArrayLike | None = None
    ) -> Array:
        """Its critic's discounted reward to come, for one observation or a batch."""
        raise InputError(
            f"agent {self.name!r} has no critic, so it gives no value. champion-v1 has one, and so "
            "has what muon-ppo saves: war-env train --init AGENT adds one"
        )

    def to_onnx(self, path: PathLike) -> None:
        """Write it as an ONNX file, with its rules, its observation and its critic."""
        raise InputError(
            f"agent {self.name!r} cannot be exported: only a saved network can, such as a run, a "
            "champion or a Stable-Baselines3 zip, or a torch module in war_env.policy"
        )

    def with_mode(self, deterministic: bool) -> Self:
        """A copy that takes its likeliest action if it can, or one that samples."""
        agent = copy.copy(self)
        agent.deterministic = deterministic and self.can_be_deterministic
        return agent

    def seeded(self, seed: int) -> Self:
        """A copy whose `predict` repeats."""
        return self

    def starting_in(self, joined: Array) -> Self:
        """A copy for one turn, which takes these games for new ones."""
        return self

    def blamed_for(self, error: Exception) -> AgentError:
        return AgentError(f"agent {self.name!r} raised {type(error).__name__}: {error}")

    @property
    def gives_probabilities(self) -> bool:
        return False

    @property
    def carries_state(self) -> bool:
        """Whether its play depends on earlier turns in a way that `histories` cannot tell it."""
        return False

    @property
    def sees_suits(self) -> bool:
        """The card memory's `habits` compare cards, so the suits of a pair count."""
        return self.reads_memory

    if TYPE_CHECKING:  # each is on the agents that docs/agents.md names, and absent from the rest

        def predict(
            self,
            observation: ArrayLike,
            state: Any = None,
            episode_start: ArrayLike | None = None,
            deterministic: bool | None = None,
            action_masks: ArrayLike | None = None,
        ) -> tuple[Array, Any]: ...

        def probabilities(
            self, observation: ArrayLike, state: Any = None, episode_start: ArrayLike | None = None
        ) -> Array: ...

        def to_torch(self) -> Module: ...


def require_probabilities(agent: Agent) -> None:
    """Refuse an agent whose play cannot be followed down every line."""
    if agent.carries_state:
        raise InputError(
            f"agent {agent.name!r} carries a state from turn to turn, which exact results cannot "
            "follow: estimate with evaluate, or take an agent without one, such as 'solver'"
        )
    if not agent.gives_probabilities:
        raise InputError(
            f"agent {agent.name!r} can only be sampled: it gives actions, and exact results need "
            "their probabilities. Give a model or war_env.policy(f), or estimate with evaluate"
        )


def warn_not_deterministic(agent: Agent) -> None:
    warnings.warn(
        f"deterministic=True does nothing for agent {agent.name!r}, which has no likeliest action "
        "to take: it plays as it would without",
        stacklevel=3,
    )
