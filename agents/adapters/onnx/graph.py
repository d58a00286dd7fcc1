"""An ONNX graph in onnxruntime: what its inputs stand for, and one turn through it."""

import functools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from war_env.agents.adapters.forward_pass import State
from war_env.agents.adapters.onnx.limits import within_time
from war_env.agents.adapters.onnx.session import TENSOR_BYTES, new_session
from war_env.engine.state import Array
from war_env.errors import InputError

STARTS = "episode_start"
_NAMED = STARTS, "action_mask", "action_masks"
_STATE_NAME = re.compile(r"(?i).*(state|hidden|memory|recurrent|rnn|lstm|gru).*|[hc]x?_?\d*")
_STATE_BYTES = 4 * 2**20  # of one game
_DTYPES = {"float": "float32", "double": "float64"}  # ONNX's names where NumPy's differ
_ROWS_AT_ONCE = 1024  # more would leave the cache, and onnxruntime keeps the memory
_HOW_TO_NAME = (
    "The first input is the observation. Declare any other by its name in the graph (input_names= "
    "in torch.onnx.export): 'action_mask' for the slots that hold a card, 'episode_start' for a "
    "new game, or, for a state, any NAME whose next value is the output next_NAME"
)


class _Input(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # -1 where any number of games will do
    axis: int  # that of the games
    row: tuple[int, ...]  # the shape without it

    @classmethod
    def of(cls, declared: Any, batch: int) -> "_Input":
        shape = _shape(declared)
        kind = declared.type.removeprefix("tensor(").removesuffix(")")
        if shape.count(-1) > 1 or (batch not in shape and batch != 1):
            raise InputError(
                f"its input {declared.name!r} has shape {declared.shape}, and needs one axis for "
                "the games, as in its observations, and a fixed length for each other axis"
            )
        axis = next((shape.index(size) for size in (-1, batch) if size in shape), None)
        row = shape if axis is None else shape[:axis] + shape[axis + 1 :]
        return cls(declared.name, np.dtype(_DTYPES.get(kind, kind)), shape, axis or 0, row)

    def fed(self, rows: Array) -> Array:
        return np.asarray(_moved(rows, 0, self.axis), self.dtype, "C").reshape(self.shape)

    def rows(self, values: Array) -> Array:
        shape = *self.row[: self.axis], -1, *self.row[self.axis :]
        return _moved(values.reshape(shape), self.axis, 0)


class Graph:
    """docs/onnx.md says how its inputs are read. With `any_state`, a state may have any name."""

    def __init__(self, content: bytes, any_state: bool, fixed_cost: bool) -> None:
        self._fixed_cost, self._timed = fixed_cost, set[int]()  # numbers of games
        self._session = new_session(content)
        inputs = sorted(self._session.get_inputs(), key=lambda each: each.name in _NAMED)
        shape = _shape(inputs[0]) if inputs else ()
        if len(shape) not in (1, 2) or shape[-1] < 1:
            raise InputError(
                "its first input must be observations of shape [games, size] with a fixed size, "
                f"not {inputs[0].shape if inputs else 'absent'}"
            )
        outputs = [each.name for each in self._session.get_outputs()]
        state = [each.name for each in inputs[1:] if each.name not in _NAMED]
        self._next_state = _next_values(state, outputs, any_state)
        self.heads = [name for name in outputs if name not in self._next_state]
        self.input_size = shape[-1]
        self._batch = shape[0] if len(shape) == 2 else 1
        self._step = _ROWS_AT_ONCE if self._batch == -1 else self._batch
        self._running: list[None] = []  # an item for each thread
        self._inputs = [_Input.of(each, self._batch) for each in inputs]
        self._state = self._inputs[1 : 1 + len(state)]
        self._state_pairs = list(zip(self._state, self._next_state, strict=True))
        size = sum(math.prod(each.row) * each.dtype.itemsize for each in self._state)
        if size > _STATE_BYTES or size * self._batch > TENSOR_BYTES:
            raise InputError(f"its state is too large: the limit is {_STATE_BYTES // 2**20} MiB")

    def zero_state(self) -> State:
        """Of one game."""
        return tuple(np.zeros((1, *each.row), each.dtype) for each in self._state)

    def run(
        self, heads: Sequence[str], obs: Array, masks: Array, starts: Array, state: Sequence[Array]
    ) -> tuple[dict[str, Array], State]:
        """Those of `heads` that have a row for each game, and the next state."""
        named = self._inputs[1 + len(state) :]
        given = obs, *state, *(starts if each.name == STARTS else masks for each in named)
        blocks: list[dict[str, Array]] = []
        for rows in _split(given, max(self._step, _ROWS_AT_ONCE)):
            turn, games = functools.partial(self._blocks, heads, rows), len(rows[0])
            blocks += turn(None) if games in self._timed else within_time(turn, games)
            if self._fixed_cost:
                self._timed.add(games)
        found = {
            name: np.concatenate([block[name] for block in blocks])
            for name in (*heads, *self._next_state)
            if all(name in block for block in blocks)
        }
        if unfit := [each.name for each, name in self._state_pairs if name not in found]:
            raise InputError(f"it gives no next value of the shape of {unfit[0]!r}. {_HOW_TO_NAME}")
        after = tuple(found.pop(name) for name in self._next_state)
        return found, after

    def _blocks(self, heads: Sequence[str], given: Sequence[Array], options: Any) -> list[Any]:
        """Games that do not fit in memory together are taken a few at a time."""
        while True:
            step = min(self._step, len(given[0]))
            self._running.append(None)
            try:
                return [self._block(heads, rows, options) for rows in _split(given, step)]
            except Exception as error:
                if "Available memory" not in str(error):
                    raise
                if self._batch == -1 and step > 1:
                    self._step = -(-step // 4)
                elif len(self._running) == 1:  # or other threads may have held the memory
                    limit = f"{TENSOR_BYTES // 2**20} MiB of tensors"
                    raise InputError(f"it is too large: the limit is {limit}") from None
            finally:
                self._running.pop()

    def _block(
        self, heads: Sequence[str], given: Sequence[Array], options: Any
    ) -> dict[str, Array]:
        games = len(given[0])
        if games < self._batch:  # a graph for a fixed number of games is filled up
            given = [np.resize(values, (self._batch, *values.shape[1:])) for values in given]
        fed = {each.name: each.fed(rows) for each, rows in zip(self._inputs, given, strict=True)}
        names, found = [*heads, *self._next_state], {}
        outputs = dict(zip(names, self._session.run(names, fed, options), strict=True))
        for name in heads:
            values = np.asarray(outputs[name])
            values = values.reshape(1, -1) if self._batch == 1 else values  # it may lack that axis
            if values.shape[:1] == given[0].shape[:1] and values.size <= given[0].size:
                found[name] = values[:games].copy()  # the original is held in the arena
        for each, name in self._state_pairs:
            if np.size(outputs[name]) == fed[each.name].size:
                found[name] = each.rows(outputs[name])[:games].copy()
        return found


def _moved(values: Array, axis: int, place: int) -> Array:
    return values if axis == place else np.moveaxis(values, axis, place)  # which is slow


def _split(given: Sequence[Array], step: int) -> list[list[Array]]:
    return [[values[at : at + step] for values in given] for at in range(0, len(given[0]), step)]


def _shape(declared: Any) -> tuple[int, ...]:
    return tuple(size if isinstance(size, int) else -1 for size in declared.shape)


def _next_values(state: list[str], outputs: list[str], any_name: bool) -> list[str]:
    """The output that holds the next value of each of these inputs."""
    found: list[str] = []
    for index, name in enumerate(state):
        names = f"next_{name}", f"{name}_out", re.sub(r"_in(?=_|\d|$)", "_out", name)
        fitting = [each for each in names if each in outputs and each != name]
        if len(outputs) > len(state) and (any_name or _STATE_NAME.fullmatch(name)):
            fitting.append(outputs[index - len(state)])
        if not fitting or fitting[0] in (*found, "logits", "value", "values"):
            raise InputError(f"its input {name!r} is not one that we know. {_HOW_TO_NAME}")
        found.append(fitting[0])
    return found
