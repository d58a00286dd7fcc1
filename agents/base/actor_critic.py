"""Agents that may have a critic beside their policy."""

from abc import abstractmethod
from typing import Any, NamedTuple, Protocol

from numpy.typing import ArrayLike

from war_env.agents.base.contract import Answer
from war_env.agents.base.observing import PolicyAgent, PolicyInput
from war_env.agents.history_keys import Histories
from war_env.engine.state import Array


class ValueMeaning(NamedTuple):
    """The reward that a critic predicts, and its discount. Unless declared, they are these."""

    reward: str = "lead"
    gamma: float = 0.998


class HasValueMeaning(Protocol):
    @property
    def reward(self) -> str: ...

    @property
    def gamma(self) -> float: ...


class ActorCriticAgent(PolicyAgent):
    """It gives values if its `critic` is not None."""

    critic: HasValueMeaning | None

    @abstractmethod
    def _values(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        """A value for each row, and the new state."""

    def value(
        self, observation: ArrayLike, state: Any = None, episode_start: ArrayLike | None = None
    ) -> Array:
        if not self.critic:
            return super().value(observation)
        reader = self.reader_of(observation)
        batch, batch_shape = reader.read(observation, episode_start)
        return reader.values(batch, state).reshape(batch_shape)

    def values(self, batch: PolicyInput, state: Any = None) -> Array:
        """`value`, for a batch that needs no check."""
        values: Array = self._run(self._values, batch, state)[0]
        return values

    def ask(
        self,
        games: Array,
        rows: Array,
        seat: int,
        carry: Any = None,
        histories: Histories | None = None,
    ) -> Answer:
        def respond(
            batch: PolicyInput, state: Any, deterministic: bool, only: Array | None = None
        ) -> tuple[Any, Any]:
            shown = batch.copy() if self.runs_user_code else batch  # which may write into it
            probs, after = self.answer(shown, state, deterministic, only)
            values = self.values(batch, state) if self.critic else None
            return (probs, values if values is None or only is None else values[only]), after

        (probs, values), carry = self._on_games(respond, games, rows, seat, carry)
        return Answer(probs, carry, values)
