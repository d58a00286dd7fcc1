"""Agents that play from observations alone."""

import copy
import functools
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from war_env.agents.base.contract import Agent, Answer, warn_not_deterministic
from war_env.agents.base.sampling import are_probabilities, pick_actions
from war_env.engine.actions import check_actions
from war_env.engine.batch import ONLY_ROW, observe_rows
from war_env.engine.game import Game
from war_env.engine.layout import (
    action_masks,
    as_observations,
    could_come_from,
    kind_named,
    kinds_of_width,
)
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import AgentError, InputError

Method = Callable[..., tuple[Any, Any]]  # from a batch and a state to a response and the new state


class PolicyInput(NamedTuple):
    """All that an observing agent is told, one row per game."""

    obs: Any  # an array, or a dict of them for a model that takes one
    masks: Array
    draws: Array  # a number in [0, 1) to sample by
    starts: Array  # True where the row has a new game

    def copy(self) -> "PolicyInput":
        return PolicyInput(*(values.copy() for values in self))


class ObservingAgent(Agent):
    """An agent that plays from observations alone, so it offers SB3's `predict`.

    A subclass passes on its name, its rules and the kind of `observation`, and writes `act`.
    """

    depends_on_rules = False  # if so it plays worse from another game's observations
    can_be_deterministic = True
    is_seeded = False
    _joined: Array | None = None

    def __init__(self, name: str, rules: Rules, observation: str = "memory") -> None:
        super().__init__(name, rules)
        self.observation = observation
        self.kind = kind_named(observation)
        self.observation_size = self.kind.size(rules)
        self.reads_memory = self.kind.needs_memory
        self.generator = np.random.default_rng()  # for `predict`; games bring their own draws

    @abstractmethod
    def act(self, batch: PolicyInput, state: Any, deterministic: bool) -> tuple[Any, Any]:
        """Unchecked actions, and the new state."""

    def predict(
        self,
        observation: ArrayLike,
        state: Any = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool | None = None,
        action_masks: ArrayLike | None = None,
    ) -> tuple[Array, Any]:
        """The action for one observation or a batch, and the state to pass back next turn.

        `action_masks` is accepted and not needed, since an observation shows the hand.
        """
        batch, batch_shape = self.read(observation, episode_start)
        given = np.ravel(() if action_masks is None else action_masks)
        if given.size == batch.masks.size and (batch.masks.ravel() > given).any():
            raise InputError(
                f"action_masks forbids a card that is held, but agent {self.name!r} chooses among "
                "all the cards in the observation: pass the env's own mask, or none"
            )
        if deterministic and not self.can_be_deterministic:
            warn_not_deterministic(self)
        likeliest = self.deterministic if deterministic is None else deterministic
        actions, state = self._checked_act(batch, state, likeliest)
        return actions.reshape(batch_shape), state

    def seeded(self, seed: int) -> Self:
        agent = copy.copy(self)
        agent.generator, agent.is_seeded = np.random.default_rng(seed), True
        return agent

    def starting_in(self, joined: Array) -> Self:
        agent = copy.copy(self)
        agent._joined = joined
        return agent

    def read(
        self, observation: ArrayLike, episode_start: ArrayLike | None = None
    ) -> tuple[PolicyInput, tuple[int, ...]]:
        """A caller's observations as a batch, and the shape that they came in."""
        values = as_observations(observation, self.rules)
        kinds = kinds_of_width(values.shape[-1], self.rules)
        if not any(kind.begins_with(self.kind) for kind in kinds):
            raise self.wrong_observation(kinds[0].name)
        rows = values.reshape(-1, values.shape[-1])
        self._check_observations(rows)
        obs = rows[:, : self.observation_size].copy()
        starts = np.zeros(len(obs), np.bool_)
        if episode_start is not None:
            flags = np.ravel(episode_start)
            if len(flags) not in (1, len(obs)):
                raise InputError(f"episode_start has {len(flags)} flags for {len(obs)} games")
            starts[:] = flags
        masks, draws = action_masks(obs, self.rules), self.generator.random(len(obs))
        return PolicyInput(obs, masks, draws, starts), values.shape[:-1]

    def wrong_observation(self, given: str) -> InputError:
        own = self.observation
        cure = f"make the env with observation={own!r}"
        if self.facts.version == "champion-v2" and given == "memory":
            cure += ", or name 'champion-v1', which takes 'memory'"
        return InputError(f"agent {self.name!r} takes {own!r} observations, not {given!r}: {cure}")

    def _check_observations(self, obs: Array) -> None:
        """Refuse observations that it would play wrongly from."""
        checked = self.depends_on_rules and not self.allows_other_rules
        if checked and not could_come_from(obs, self.rules):
            raise InputError(
                f"agent {self.name!r} was made for other rules than these observations come from, "
                "or no env gave them as they are: make it with env.unwrapped.make_agent, or pass "
                "allow_other_rules=True"
            )

    def choose(self, games: Array, rows: Array, seat: int, carry: Any) -> tuple[Array, Any]:
        return self._on_games(self._checked_act, games, rows, seat, carry)

    def ask(self, games: Array, rows: Array, seat: int, carry: Any = None) -> Answer:
        return Answer(*self._on_games(self.answer, games, rows, seat, carry))

    def answer(
        self, batch: PolicyInput, state: Any, deterministic: bool, rows: Array | None = None
    ) -> tuple[Array, Any]:
        """`ask` on observations: the probabilities in `rows`, or in all, and the new state."""
        if self.gives_probabilities and not (deterministic and self.can_be_deterministic):
            probs, state = self._run(self._probabilities, batch, state)
            if probs.shape != batch.masks.shape or not are_probabilities(probs, tolerance=0.01):
                raise AgentError(f"agent {self.name!r} gave probabilities that do not add up to 1")
            return probs if rows is None else probs[rows], state
        actions, after = self._checked_act(batch.copy(), state, deterministic, rows)
        may_sample = self.runs_user_code and self.gives_probabilities and after is None
        if may_sample and (actions != self._checked_act(batch, state, True, rows)[0]).any():
            raise AgentError(f"agent {self.name!r} samples although it is to be deterministic")
        return np.eye(self.rules.action_count)[actions], after

    @property
    def gives_probabilities(self) -> bool:
        return hasattr(self, "probabilities") and not self.carries_state

    @functools.cached_property
    def carries_state(self) -> bool:
        if not self.keeps_rows:
            return False
        _, (_, state) = self.choose(Game(self.rules, 0).records, ONLY_ROW, 0, None)
        return state is not None

    def _probabilities(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        return np.asarray(self.probabilities(batch.obs), np.float64), state

    def observe(self, games: Array, rows: Array, seat: int) -> PolicyInput:
        seen = observe_rows(games, rows, seat, self.kind, self.rules)
        starts = games["table"]["turns"][rows] == 0
        return PolicyInput(*seen, starts if self._joined is None else starts | self._joined[rows])

    def _on_games(
        self, respond: Method, games: Array, rows: Array, seat: int, carry: Any
    ) -> tuple[Any, Any]:
        """Its response to what its seat sees in these games, and the carry."""
        fresh = self.observe(games, rows, seat)
        if not self.keeps_rows:
            return respond(fresh, None, self.deterministic)[0], None
        if carry is None:
            # Idle rows borrow a live position: their own games may have no card left to play.
            batch = PolicyInput(*(values[:1].repeat(len(games), 0) for values in fresh))
        else:
            batch = carry[0].copy()  # a row that is not its to play repeats its last observation
        batch.starts[:] = False
        for values, update in zip(batch, fresh, strict=True):
            values[rows] = update
        batch.starts[:] |= carry is None
        response, state = respond(batch.copy(), carry and carry[1], self.deterministic, rows)
        return response, (batch, state)

    def _checked_act(
        self, batch: PolicyInput, state: Any, deterministic: bool, rows: Array | None = None
    ) -> tuple[Array, Any]:
        actions, state = self._run(self.act, batch, state, deterministic)
        try:
            return check_actions(actions, len(batch.draws), self.rules.action_count, rows), state
        except InputError as error:
            raise AgentError(f"agent {self.name!r} returned a bad action: {error}") from None

    def _run(self, method: Method, batch: PolicyInput, state: Any, *more: Any) -> tuple[Any, Any]:
        """Call one of its methods, and name it in any error."""
        try:
            return method(batch, state, *more)
        except Exception as error:
            raise self.blamed_for(error) from error


class PolicyAgent(ObservingAgent):
    """An agent with a probability for each action. It samples unless told otherwise."""

    gives_probabilities = True

    @abstractmethod
    def distribution(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        """The probabilities for each row, and the new state."""

    def act(self, batch: PolicyInput, state: Any, deterministic: bool) -> tuple[Any, Any]:
        probs, state = self._probabilities(batch, state)
        return pick_actions(probs, batch.draws, deterministic), state

    def probabilities(
        self, observation: ArrayLike, state: Any = None, episode_start: ArrayLike | None = None
    ) -> Array:
        """Each action's probability, for one observation or a batch."""
        batch, batch_shape = self.read(observation, episode_start)
        probs: Array = self._run(self._probabilities, batch, state)[0]
        return probs.reshape(*batch_shape, self.rules.action_count)

    def _probabilities(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        probs, state = self.distribution(batch, state)
        if not np.isfinite(probs).all():
            raise ValueError("its probabilities are not finite")
        return probs, state


class RuleAgent(PolicyAgent):
    """An agent that works out its one action, and so gives that all the probability."""

    @abstractmethod
    def act(self, batch: PolicyInput, state: Any, deterministic: bool) -> tuple[Any, Any]: ...

    def distribution(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        actions, state = self.act(batch, state, True)
        return np.eye(self.rules.action_count)[actions], state
