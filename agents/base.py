"""What the rest of the project expects of an agent."""

import contextlib
import copy
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from war_env.agents.inputs import MASK, Inputs, Transform, looks_raw, stacked
from war_env.engine.actions import check_actions
from war_env.engine.batch import observe_rows
from war_env.engine.layout import action_masks, as_observations, could_come_from, observation_size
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


class Agent(ABC):
    """A player under one set of rules. It keeps nothing about the games that it plays."""

    style = ASKED
    reads_memory = True
    runs_user_code = False  # if so it is called from one thread, and never shown a game record
    deterministic = False
    can_be_deterministic = False  # whether it takes its likeliest action when told to
    bytes_per_game = 0  # roughly, what it keeps from turn to turn for each row of a batch
    origin: Origin | None = None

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


class Given(NamedTuple):
    """All that an observing agent is told, one row per game."""

    obs: Any  # an array, or a dict of them for a model that takes one
    masks: Array
    luck: Array  # a number in [0, 1) to sample by
    starts: Array  # True where the row has a new game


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
        self.observation_size = observation_size(rules, observation)
        self.reads_memory = observation == "memory"
        self.generator = np.random.default_rng()  # for `predict`; games bring their own luck

    def take(self, inputs: Inputs) -> None:
        """Be shown observations in this form."""
        self.inputs = inputs
        self.keeps_rows |= inputs.frames > 1
        self.bytes_per_game += 16 * inputs.size(self.rules) * self.keeps_rows  # four copies

    @abstractmethod
    def act(self, given: Given, state: Any, deterministic: bool) -> tuple[Any, Any]:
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
        given, batch_shape = self.read(observation, episode_start)
        if deterministic and not self.can_be_deterministic:
            warn_not_deterministic(self)
        likeliest = self.deterministic if deterministic is None else deterministic
        actions, state = self._checked_act(given, state, likeliest)
        return actions.reshape(batch_shape), state

    def read(
        self, observation: ArrayLike, episode_start: ArrayLike | None = None
    ) -> tuple[Given, tuple[int, ...]]:
        """A caller's observations as a batch, and the shape that they came in."""
        values = as_observations(observation, self.rules)
        if values.shape[-1] < self.observation_size:
            raise InputError(f"agent {self.name!r} needs 'memory' observations, not 'table'")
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
        given = Given(obs, action_masks(obs, self.rules), self.generator.random(len(obs)), starts)
        return given, values.shape[:-1]

    def choose(self, games: Array, rows: Array, seat: int, carry: Any) -> tuple[Array, Any]:
        fresh = self._observe(games, rows, seat)
        if not self.keeps_rows:
            return self._checked_act(fresh, None, self.deterministic)[0], None
        if carry is None:
            # Idle rows borrow a live position: their own games may have no card left to play.
            given, state = Given(*(values[:1].repeat(len(games), 0) for values in fresh)), None
        else:
            # A row that is not this agent's to play repeats its last observation.
            given, state = Given(*(values.copy() for values in carry[0])), carry[1]
        given.starts[:] = False
        for values, update in zip(given, fresh, strict=True):
            values[rows] = update
        given.starts[:] |= carry is None
        shown = Given(*(values.copy() for values in given))
        actions, state = self._checked_act(shown, state, self.deterministic, rows)
        return actions, (given, state)

    def _observe(self, games: Array, rows: Array, seat: int) -> Given:
        seen = observe_rows(games, rows, seat, self.observation_size, self.rules.action_count)
        return Given(*seen, games["table"]["turns"][rows] == 0)

    def _checked_act(
        self, given: Given, state: Any, deterministic: bool, rows: Array | None = None
    ) -> tuple[Array, Any]:
        with self._blamed():
            given, stack, state = self._as_inputs(given, state)
            actions, state = self.act(given, state, deterministic)
        state = state if stack is None else (stack, state)
        try:
            return check_actions(actions, len(given.luck), self.rules.action_count, rows), state
        except InputError as error:
            raise AgentError(f"agent {self.name!r} returned a bad action: {error}") from None

    def _as_inputs(self, given: Given, state: Any) -> tuple[Given, Any, Any]:
        """What the model is shown, the stack of frames to carry if any, and its own state."""
        obs, stack = given.obs, None
        if keys := self.inputs.keys:
            obs = {key: given.masks.astype(np.int8) if key == MASK else obs for key in keys}
        if self.normalize is not None:
            obs = self.normalize(obs)
        if self.inputs.frames > 1:
            earlier, state = (None, None) if state is None else state
            stack = stacked(obs, earlier, given.starts, self.inputs.frames)
            obs = copy.deepcopy(stack)
        if self.normalize_stack is not None:
            obs = self.normalize_stack(obs)
        return given._replace(obs=obs), stack, state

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
    def distribution(self, given: Given, state: Any) -> tuple[Array, Any]:
        """The probabilities for each row, and the new state."""

    def act(self, given: Given, state: Any, deterministic: bool) -> tuple[Any, Any]:
        chances, state = self._checked_distribution(given, state)
        return pick_actions(chances, given.luck, deterministic), state

    def probabilities(
        self, observation: ArrayLike, state: Any = None, episode_start: ArrayLike | None = None
    ) -> Array:
        """Each action's probability, for one observation or a batch."""
        given, batch_shape = self.read(observation, episode_start)
        with self._blamed():
            given, _, state = self._as_inputs(given, state)
            chances, _ = self._checked_distribution(given, state)
        return chances.reshape(*batch_shape, self.rules.action_count)

    def _checked_distribution(self, given: Given, state: Any) -> tuple[Array, Any]:
        chances, state = self.distribution(given, state)
        if not np.isfinite(chances).all():
            raise ValueError("its probabilities are not finite")
        return chances, state


class RuleAgent(PolicyAgent):
    """An agent that works out its one action, and so gives that all the probability."""

    @abstractmethod
    def act(self, given: Given, state: Any, deterministic: bool) -> tuple[Any, Any]: ...

    def distribution(self, given: Given, state: Any) -> tuple[Array, Any]:
        actions, state = self.act(given, state, True)
        return np.eye(self.rules.action_count)[actions], state


def warn_not_deterministic(agent: Agent) -> None:
    warnings.warn(
        f"deterministic=True does nothing for agent {agent.name!r}, which has no likeliest action "
        "to take: it plays as it would without",
        stacklevel=3,
    )


def pick_actions(chances: Array, luck: Array, likeliest: bool = False) -> Array:
    """An action for each row of probabilities, by that row's number in [0, 1)."""
    if chances.ndim != 2 or len(chances) != len(luck):
        raise ValueError(f"expected {len(luck)} rows of probabilities, not {chances.shape}")
    actions = np.empty(len(luck), np.int64)
    _pick_each(np.array(chances, np.float64, order="C"), luck, bool(likeliest), actions)
    return actions


@kernel
def _pick_each(chances: Array, luck: Array, likeliest: bool, actions: Array) -> None:
    for row in range(len(actions)):
        actions[row] = pick(chances[row], luck[row], likeliest)


@inline
def pick(chances: Array, luck: float, likeliest: bool) -> int:
    """-1 if the probabilities are NaN."""
    total, best = 0.0, 0
    for slot in range(len(chances)):
        total += chances[slot]
        if chances[slot] > chances[best]:
            best = slot
    # Scaled by the total, so that rounding never picks an action of probability 0.
    running, drawn = 0.0, 0
    for slot in range(len(chances) - 1):
        running += chances[slot]
        drawn += running <= luck * total
    return -1 if total != total else best if likeliest else drawn
