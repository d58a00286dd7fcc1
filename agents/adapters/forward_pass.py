"""An agent around any forward pass that gives a policy, and perhaps a value and a state."""

import contextlib
import functools
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from war_env.agents.base import ActorCriticAgent, PolicyInput
from war_env.agents.base.observing import Method
from war_env.agents.base.sampling import are_probabilities
from war_env.agents.inputs import ModelAgent
from war_env.engine.actions import check_actions
from war_env.engine.game import Game
from war_env.engine.rules import Rules
from war_env.engine.state import Array

State = tuple[Array, ...]  # each with a row for each game

_ROUNDING = 0.01  # of a row's sum, in half precision


class Outputs(NamedTuple):
    """Of one turn, unchecked."""

    logits: Any  # or whatever else the agent's `facts.output` says
    value: Any = None
    state: Any = None


class ForwardPassAgent(ActorCriticAgent, ModelAgent):
    """It samples by the game's seed, and gives each new game the initial state."""

    masked = False
    _first_state: State = ()  # of one game

    @abstractmethod
    def forward(self, batch: PolicyInput, state: State) -> Outputs: ...

    def initial_state(self) -> State:
        return self._first_state

    def carry_state(self, first: State) -> None:
        self._first_state, self.keeps_rows = first, bool(first)
        self.bytes_per_game = 4 * sum(part.nbytes for part in first)  # four copies

    @property
    def carries_state(self) -> bool:
        return self.keeps_rows

    def distribution(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        outputs = self._outputs(batch, state)
        count, slots = batch.masks.shape
        if self.facts.output == "actions":
            actions = check_actions(np.ravel(detached(outputs.logits)), count, slots)
            return np.eye(slots)[actions], outputs.state
        logits = checked_logits(outputs.logits, (count, slots))
        if self.facts.output == "probabilities":
            # A softmax can round to 0 on every card that the mask leaves.
            logits = _logarithms(logits, floor=1e-300 * self.masked)
        if self.masked:
            logits = np.where(batch.masks, logits, -np.inf)
        probs = softmax(logits)
        if self.facts.output == "action_values":
            probs = np.eye(slots)[logits.argmax(1)]
        return probs, outputs.state

    def _values(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        outputs = self._outputs(batch, state)
        return checked_values(outputs.value, len(batch.draws)), outputs.state

    def _outputs(self, batch: PolicyInput, state: Any) -> Outputs:
        if not self.keeps_rows:
            return self.forward(batch, ())
        count, first = len(batch.draws), self.initial_state()
        if state is None:
            batch, state = batch._replace(starts=np.ones(count, np.bool_)), _repeated(first, count)
        elif [np.shape(part) for part in state] != [(count, *part.shape[1:]) for part in first]:
            raise ValueError(f"the state is not that of the last turn of these {count} games")
        state = tuple(map(np.array, state))
        for part, start in zip(state, first, strict=True):
            part[batch.starts] = start
        return self.forward(batch, state)

    def _on_games(
        self, respond: Method, games: Array, rows: Array, seat: int, carry: Any
    ) -> tuple[Any, Any]:
        """Its state has a row for each game, so it need not be run on other agents' games."""
        own = carry and tuple(part[rows] for part in carry)
        response, state = respond(self.observe(games, rows, seat), own, self.deterministic)
        if not self.keeps_rows:
            return response, None
        whole = tuple(map(np.array, carry)) if carry else _repeated(self._first_state, len(games))
        for part, update in zip(whole, state, strict=True):
            part[rows] = update
        return response, whole


def proved_output(rows: Any) -> str | None:
    """The kind of output that an answer for many observations can only be, if there is one."""
    rows = np.asarray(detached(rows))
    if rows.dtype.kind in "iu" and rows.size == len(rows):
        return "actions"
    if rows.dtype.kind not in "fiub" or rows.ndim != 2 or rows.min() < 0:
        return None
    # A clamp or a mask may have spoilt some sums. Such rows are refused in play, not made logits.
    return "probabilities" if np.median(abs(rows.sum(1) - 1)) <= 3 * _ROUNDING else None


@functools.cache
def sample_observations(rules: Rules, observation: str, count: int) -> Array:
    """From some games of random play."""
    rng, game, seen = np.random.default_rng(0), Game(rules, 0), list[Array]()
    while len(seen) < count:
        game = Game(rules, len(seen)) if game.over else game
        seen.append(game.observe(0, observation))
        if not game.over:
            game.step(*rng.integers(rules.action_count, size=2).tolist())
    return np.array(seen)


def _logarithms(probs: Array, floor: float) -> Array:
    if not are_probabilities(probs, _ROUNDING):
        wrong = next(row for row in probs if not are_probabilities(row[None], _ROUNDING))
        cure = "divide each by its sum, or pass output='logits' if they are logits"
        raise ValueError(f"probabilities need rows that add up to 1, not {wrong}: {cure}")
    with np.errstate(divide="ignore"):
        return np.log(probs + floor)


def _repeated(state: State, count: int) -> State:
    return tuple(part.repeat(count, 0) for part in state)


def outputs_of(answer: Any, recurrent: bool) -> Outputs:
    """What a module's `forward` returned, by name. A `Categorical` stands for its logits."""
    parts = answer if isinstance(answer, tuple) else (answer,)
    found = f"a tuple of {len(parts)}" if parts is answer else f"a {type(answer).__name__}"
    parts = tuple(part.logits if hasattr(part, "log_prob") else part for part in parts)
    if recurrent:
        if len(parts) not in (2, 3):
            raise ValueError(f"expected (logits, value, state) or (logits, state), not {found}")
        return Outputs(*parts[:-1])._replace(state=parts[-1])
    if len(parts) not in (1, 2):
        raise ValueError(
            f"expected logits or (logits, value), not {found}. "
            "A module that returns a state needs a method initial_state(n). For one that returns "
            "an action and its log-probability, give the part that computes the logits"
        )
    return Outputs(*parts)


def softmax(logits: Array) -> Array:
    highest = logits.max(1, keepdims=True)
    if not np.isfinite(highest).all():
        raise ValueError(
            "expected finite logits, or -inf for some of a row's slots, "
            f"not {logits[np.isfinite(highest).argmin()]}"
        )
    exps = np.exp(logits - highest)
    probs: Array = exps / exps.sum(1, keepdims=True)
    return probs


def checked_logits(answer: Any, shape: tuple[int, ...]) -> Array:
    return _checked(answer, [shape], f"logits of shape {shape}, one for each hand slot")


def checked_values(answer: Any, count: int) -> Array:
    shapes = [(count,), (count, 1), *[()] * (count == 1)]  # as `squeeze()` leaves one game's
    values = _checked(answer, shapes, f"{count} values, one for each row").ravel()
    if not np.isfinite(values).all():
        raise ValueError("its values contain infs or NaNs")
    return values


def _checked(answer: Any, shapes: list[tuple[int, ...]], wanted: str) -> Array:
    answer = detached(answer)
    found = f"a {type(answer).__name__}"
    with contextlib.suppress(RuntimeError, TypeError, ValueError):
        values = np.asarray(answer, np.float64)
        if values.shape in shapes:
            return values
        found = f"{found} of shape {values.shape}"
    raise ValueError(f"expected {wanted}, not {found}")


def detached(values: Any) -> Any:
    """A tensor as an array, and anything else as it is."""
    if not hasattr(values, "detach"):
        return values
    is_half = values.is_floating_point() and values.element_size() < 4  # NumPy has no bfloat16
    return (values.float() if is_half else values).detach().cpu().numpy()
