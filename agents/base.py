"""What the rest of the project expects of an agent."""

import contextlib
import copy
import functools
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from war_env.agents.inputs import MASK, Inputs, Transform, looks_raw, stacked
from war_env.agents.tabular.history_keys import Histories
from war_env.engine.actions import check_actions
from war_env.engine.batch import observe_rows
from war_env.engine.game import Game
from war_env.engine.observation.decode import action_masks, as_observations, could_come_from
from war_env.engine.observation.spec import kind_named, kinds_of_width
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import AgentError, InputError
from war_env.jit.compiled import inline, kernel

if TYPE_CHECKING:
    from torch.nn import Module

ASKED = -1  # the style of an agent that is asked from Python, not compiled into the step


class Origin(NamedTuple):
    """What `make_agent` built an agent from, so that it can do so again under other rules."""

    source: object
    observation: str | None
    allow_other_rules: bool


class Answer(NamedTuple):
    """What an agent makes of some games."""

    probs: Array  # [row, slot]
    carry: Any = None
    values: Array | None = None  # its critic's, if it has one


class Agent(ABC):
    """A player under one set of rules. It keeps nothing about the games that it plays."""

    style = ASKED
    reads_memory = True
    runs_user_code = False  # if so it is called from one thread, and never shown a game record
    deterministic = False
    can_be_deterministic = False  # whether it takes its likeliest action when told to
    bytes_per_game = 0  # roughly, what it keeps from turn to turn for each row of a batch
    origin: Origin | None = None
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

    def ask(
        self,
        games: Array,
        rows: Array,
        seat: int,
        carry: Any = None,
        histories: Histories | None = None,
    ) -> Answer:
        """The probabilities by which it plays. Without `gives_probabilities`, all on its choice.

        A caller that follows no one game from turn to turn has no `carry`, and gives `histories`.
        """
        actions, carry = self.choose(games, rows, seat, carry)
        return Answer(np.eye(self.rules.action_count)[actions], carry)

    @property
    def gives_probabilities(self) -> bool:
        return False

    @property
    def carries_state(self) -> bool:
        """Whether its play hangs on earlier turns in a way that `histories` cannot tell it."""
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


class PolicyInput(NamedTuple):
    """All that an observing agent is told, one row per game."""

    obs: Any  # an array, or a dict of them for a model that takes one
    masks: Array
    draws: Array  # a number in [0, 1) to sample by
    starts: Array  # True where the row has a new game

    @property
    def luck(self) -> Array:
        """The released name of `draws`."""
        return self.draws


Given = PolicyInput  # its released name


class ObservingAgent(Agent):
    """An agent that plays from observations alone, so it offers SB3's `predict`."""

    keeps_rows = False  # if so it is given every row on every turn, and its state is carried
    depends_on_rules = False  # if so it plays worse from another game's observations
    can_be_deterministic = True
    normalize: Transform | None = None
    normalize_stack: Transform | None = None  # applied after the frames are stacked
    # What is known to be amiss with a trained model.
    misfit: str | None = None
    unknown_wrappers: tuple[str, ...] = ()
    trained_elsewhere = False

    def __init__(self, name: str, rules: Rules, observation: str = "memory") -> None:
        super().__init__(name, rules)
        self.observation = observation
        self.inputs = Inputs(observation)
        self.kind = kind_named(observation)
        self.observation_size = self.kind.size(rules)
        self.reads_memory = self.kind.needs_memory
        self.generator = np.random.default_rng()  # for `predict`; games bring their own draws

    def take(self, inputs: Inputs) -> None:
        """Be shown observations in this form."""
        self.inputs = inputs
        self.keeps_rows |= inputs.frames > 1
        self.bytes_per_game += 16 * inputs.size(self.rules) * self.keeps_rows  # four copies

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
        if deterministic and not self.can_be_deterministic:
            warn_not_deterministic(self)
        likeliest = self.deterministic if deterministic is None else deterministic
        actions, state = self._checked_act(batch, state, likeliest)
        return actions.reshape(batch_shape), state

    def read(
        self, observation: ArrayLike, episode_start: ArrayLike | None = None
    ) -> tuple[PolicyInput, tuple[int, ...]]:
        """A caller's observations as a batch, and the shape that they came in."""
        values = as_observations(observation, self.rules)
        kinds = kinds_of_width(values.shape[-1], self.rules)
        if not any(kind.begins_with(self.kind) for kind in kinds):
            own, other = self.observation, kinds[0].name
            raise InputError(f"agent {self.name!r} needs {own!r} observations, not {other!r}")
        if self.depends_on_rules and not could_come_from(values, self.rules):
            warnings.warn(
                f"agent {self.name!r} was made for other rules than these observations come "
                "from, so it plays them wrongly: make it with env.unwrapped.make_agent",
                stacklevel=3,
            )
        obs = values.reshape(-1, values.shape[-1])[:, : self.observation_size].copy()
        if self.misfit and looks_raw(obs, self.rules):
            warnings.warn(f"agent {self.name!r} plays wrongly: {self.misfit}", stacklevel=3)
        starts = np.zeros(len(obs), np.bool_)
        if episode_start is not None:
            flags = np.ravel(episode_start)
            if len(flags) not in (1, len(obs)):
                raise InputError(f"episode_start has {len(flags)} flags for {len(obs)} games")
            starts[:] = flags
        batch = PolicyInput(
            obs, action_masks(obs, self.rules), self.generator.random(len(obs)), starts
        )
        return batch, values.shape[:-1]

    def choose(self, games: Array, rows: Array, seat: int, carry: Any) -> tuple[Array, Any]:
        return self._shown(self._checked_act, games, rows, seat, carry)

    def ask(
        self,
        games: Array,
        rows: Array,
        seat: int,
        carry: Any = None,
        histories: Histories | None = None,
    ) -> Answer:
        return Answer(*self._shown(self.answer, games, rows, seat, carry))

    def answer(
        self, batch: PolicyInput, state: Any, deterministic: bool, rows: Array | None = None
    ) -> tuple[Array, Any]:
        """`ask` on observations: the probabilities in `rows`, or in all, and the new state."""
        if deterministic or not self.gives_probabilities:
            actions, after = self._checked_act(batch, state, deterministic, rows)
            doubted = self.runs_user_code and self.gives_probabilities and after is None
            if doubted and (actions != self._checked_act(batch, state, True, rows)[0]).any():
                raise AgentError(f"agent {self.name!r} samples although it is to be deterministic")
            return np.eye(self.rules.action_count)[actions], after
        with self._blamed():
            batch, stack, state = self._as_inputs(batch, state)
            probs, state = self._checked_distribution(batch, state)
        return probs if rows is None else probs[rows], state if stack is None else (stack, state)

    @property
    def gives_probabilities(self) -> bool:
        return hasattr(self._speaker, "probabilities") and not self.carries_state

    @functools.cached_property
    def carries_state(self) -> bool:
        dealt = Game(self.rules, 0).records
        return self.keeps_rows and self.choose(dealt, np.arange(1), 0, None)[1][1] is not None

    @property
    def _speaker(self) -> Any:
        """Whose `probabilities` method speaks for it, if there is one."""
        return self

    def _checked_distribution(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        probs = np.asarray(self._speaker.probabilities(batch.obs), np.float64)
        if probs.shape != batch.masks.shape or not (
            (probs >= 0).all() and np.allclose(probs.sum(1), 1, atol=0.01)
        ):
            raise ValueError("it gave probabilities that do not add up to 1")
        return probs / probs.sum(1, keepdims=True), state

    def _shown(
        self, respond: Callable[..., Any], games: Array, rows: Array, seat: int, carry: Any
    ) -> tuple[Array, Any]:
        """What it responds to these games, and the carry."""
        seen = observe_rows(games, rows, seat, self.kind, self.rules)
        fresh = PolicyInput(*seen, games["table"]["turns"][rows] == 0)
        if not self.keeps_rows:
            return respond(fresh, None, self.deterministic)[0], None
        if carry is None:
            # Idle rows borrow a live position: their own games may have no card left to play.
            batch, state = (
                PolicyInput(*(values[:1].repeat(len(games), 0) for values in fresh)),
                None,
            )
        else:
            # A row that is not this agent's to play repeats its last observation.
            batch, state = PolicyInput(*(values.copy() for values in carry[0])), carry[1]
        batch.starts[:] = False
        for values, update in zip(batch, fresh, strict=True):
            values[rows] = update
        batch.starts[:] |= carry is None
        shown = PolicyInput(*(values.copy() for values in batch))
        response, state = respond(shown, state, self.deterministic, rows)
        return response, (batch, state)

    def _checked_act(
        self, batch: PolicyInput, state: Any, deterministic: bool, rows: Array | None = None
    ) -> tuple[Array, Any]:
        with self._blamed():
            batch, stack, state = self._as_inputs(batch, state)
            actions, state = self.act(batch, state, deterministic)
        state = state if stack is None else (stack, state)
        try:
            return check_actions(actions, len(batch.draws), self.rules.action_count, rows), state
        except InputError as error:
            raise AgentError(f"agent {self.name!r} returned a bad action: {error}") from None

    def _as_inputs(self, batch: PolicyInput, state: Any) -> tuple[PolicyInput, Any, Any]:
        """What the model is shown, the stack of frames to carry if any, and its own state."""
        obs, stack = batch.obs, None
        if keys := self.inputs.keys:
            obs = {key: batch.masks.astype(np.int8) if key == MASK else obs for key in keys}
        if self.normalize is not None:
            obs = self.normalize(obs)
        if self.inputs.frames > 1:
            earlier, state = (None, None) if state is None else state
            stack = stacked(obs, earlier, batch.starts, self.inputs.frames)
            obs = copy.deepcopy(stack)
        if self.normalize_stack is not None:
            obs = self.normalize_stack(obs)
        return batch._replace(obs=obs), stack, state

    @contextlib.contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise AgentError(
                f"agent {self.name!r} raised {type(error).__name__}: {error}"
            ) from error


class PolicyAgent(ObservingAgent):
    """An agent with a probability for each action. It samples unless told otherwise."""

    @abstractmethod
    def distribution(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        """The probabilities for each row, and the new state."""

    def act(self, batch: PolicyInput, state: Any, deterministic: bool) -> tuple[Any, Any]:
        probs, state = self._checked_distribution(batch, state)
        return pick_actions(probs, batch.draws, deterministic), state

    def probabilities(
        self, observation: ArrayLike, state: Any = None, episode_start: ArrayLike | None = None
    ) -> Array:
        """Each action's probability, for one observation or a batch."""
        batch, batch_shape = self.read(observation, episode_start)
        return self.answer(batch, state, False)[0].reshape(*batch_shape, self.rules.action_count)

    @property
    def gives_probabilities(self) -> bool:
        return True

    def _checked_distribution(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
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


def require_probabilities(agent: Agent) -> None:
    """Refuse an agent whose play cannot be followed down every line."""
    if agent.carries_state:
        raise InputError(
            f"agent {agent.name!r} carries a state from turn to turn, which exact results cannot "
            "follow: estimate with evaluate"
        )
    if not agent.gives_probabilities:
        raise InputError(
            f"agent {agent.name!r} can only be sampled: it gives actions, and exact results need "
            "their probabilities. Give a model or war_env.policy(f), or estimate with evaluate"
        )


def by_card(probs: Array, masks: Array) -> Array:
    """An empty slot plays the highest card held, so its probability is added to that card's."""
    highest = np.arange(masks.shape[-1]) == masks.sum(-1, keepdims=True) - 1
    return np.asarray(probs * masks + highest * (probs * (masks == 0)).sum(-1, keepdims=True))


def warn_not_deterministic(agent: Agent) -> None:
    warnings.warn(
        f"deterministic=True does nothing for agent {agent.name!r}, which has no likeliest action "
        "to take: it plays as it would without",
        stacklevel=3,
    )


def pick_actions(probs: Array, draws: Array, likeliest: bool = False) -> Array:
    """An action for each row of probabilities, by that row's number in [0, 1)."""
    if probs.ndim != 2 or len(probs) != len(draws):
        raise ValueError(f"expected {len(draws)} rows of probabilities, not {probs.shape}")
    actions = np.empty(len(draws), np.int64)
    _pick_each(np.array(probs, np.float64, order="C"), draws, bool(likeliest), actions)
    return actions


@kernel
def _pick_each(probs: Array, draws: Array, likeliest: bool, actions: Array) -> None:
    for row in range(len(actions)):
        actions[row] = pick(probs[row], draws[row], likeliest)


@inline
def pick(probs: Array, draw: float, likeliest: bool) -> int:
    """-1 if the probabilities are NaN."""
    total, best = 0.0, 0
    for slot in range(len(probs)):
        total += probs[slot]
        if probs[slot] > probs[best]:
            best = slot
    # Scaled by the total, so that rounding never picks an action of probability 0.
    running, drawn = 0.0, 0
    for slot in range(len(probs) - 1):
        running += probs[slot]
        drawn += running <= draw * total
    return -1 if total != total else best if likeliest else drawn
