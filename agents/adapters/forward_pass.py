"""An agent around any forward pass that gives logits, and perhaps a value and a state."""

import contextlib
import warnings
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from war_env.agents.base import ActorCriticAgent, PolicyInput
from war_env.agents.base.observing import Method
from war_env.agents.base.sampling import are_probabilities
from war_env.agents.inputs import ModelAgent
from war_env.engine.state import Array

State = tuple[Array, ...]  # each with a row for each game

_ROUNDING = 0.01  # of a row's sum, in half precision


class Outputs(NamedTuple):
    """Of one turn, unchecked."""

    logits: Any
    value: Any = None
    state: Any = None


class ForwardPassAgent(ActorCriticAgent, ModelAgent):
    """It samples by the game's seed, and gives each new game the initial state."""

    masked = False
    _first_state: State = ()  # of one game
    _ends_in_softmax: bool | None = None
    _how_to_declare: str  # that it gives probabilities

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
        logits = self._logits(checked_logits(outputs.logits, batch.masks.shape))
        if self.masked:
            logits = np.where(batch.masks, logits, -np.inf)
        return softmax(logits), outputs.state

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

    def _logits(self, rows: Array) -> Array:
        if self._ends_in_softmax:
            if not are_probabilities(rows, _ROUNDING):
                wrong = next(row for row in rows if not are_probabilities(row[None], _ROUNDING))
                raise ValueError(f"probabilities need rows that add up to 1, not {wrong}")
            with np.errstate(divide="ignore"):
                # A softmax can round to 0 on every card that the mask leaves.
                return np.log(rows + 1e-300 * self.masked)
        if self._ends_in_softmax is None and len(rows):  # its first answer alone is looked at
            if rows.shape[1] > 1 and are_probabilities(rows, _ROUNDING):
                warnings.warn(
                    f"agent {self.name!r} gives rows that look like probabilities, and they are "
                    f"played as logits, which is nearly at random. {self._how_to_declare}",
                    stacklevel=2,
                )
            self._ends_in_softmax = False
        return rows


def _repeated(state: State, count: int) -> State:
    return tuple(part.repeat(count, 0) for part in state)


def outputs_of(answer: Any, recurrent: bool) -> Outputs:
    """What a module's `forward` returned, by name."""
    parts = answer if isinstance(answer, tuple) else (answer,)
    found = f"a tuple of {len(parts)}" if parts is answer else f"a {type(answer).__name__}"
    if recurrent:
        if len(parts) not in (2, 3):
            raise ValueError(f"expected (logits, value, state) or (logits, state), not {found}")
        return Outputs(*parts[:-1])._replace(state=parts[-1])
    if len(parts) not in (1, 2):
        raise ValueError(
            f"expected logits or (logits, value), not {found}. "
            "A module that returns a state needs a method initial_state(n)"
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
