"""Agents that may have a critic beside their policy."""

from abc import abstractmethod
from typing import Any

from numpy.typing import ArrayLike

from war_env.agents.base.contract import Answer
from war_env.agents.base.facts import ValueMeaning
from war_env.agents.base.observing import PolicyAgent, PolicyInput
from war_env.engine.state import Array
from war_env.errors import InputError


class ActorCriticAgent(PolicyAgent):
    """A policy that may give values too."""

    gives_value = False

    @property
    def critic(self) -> ValueMeaning | None:
        """What its values stand for. None if it gives none, or if nobody has said."""
        return self.facts.value if self.facts.value and self.gives_value else None

    def require_critic(self) -> ValueMeaning:
        if self.critic is None:
            raise InputError(
                f"the value of agent {self.name!r} has no recorded meaning: declare the reward "
                "that it predicts and its discount, as in reward='lead', gamma=0.998"
            )
        return self.critic

    @abstractmethod
    def _values(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        """A value for each row, and the new state."""

    def value(
        self, observation: ArrayLike, state: Any = None, episode_start: ArrayLike | None = None
    ) -> Array:
        if not self.gives_value:
            return super().value(observation)
        batch, batch_shape = self.read(observation, episode_start)
        return self.values(batch, state).reshape(batch_shape)

    def values(self, batch: PolicyInput, state: Any = None) -> Array:
        """`value`, for a batch that needs no check."""
        values: Array = self._run(self._values, batch, state)[0]
        return values

    def ask(self, games: Array, rows: Array, seat: int, carry: Any = None) -> Answer:
        def respond(
            batch: PolicyInput, state: Any, deterministic: bool, only: Array | None = None
        ) -> tuple[Any, Any]:
            shown = batch.copy() if self.runs_user_code else batch  # which may write into it
            probs, after = self.answer(shown, state, deterministic, only)
            values = self.values(batch, state) if self.critic else None
            return (probs, values if values is None or only is None else values[only]), after

        (probs, values), carry = self._on_games(respond, games, rows, seat, carry)
        return Answer(probs, carry, values)
