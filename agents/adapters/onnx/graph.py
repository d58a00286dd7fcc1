"""An ONNX graph in onnxruntime: what its inputs and outputs stand for, and one turn through it."""

import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from war_env.agents.adapters.forward_pass import Outputs, State
from war_env.engine.state import Array
from war_env.errors import InputError

STARTS = "episode_start"
_MASKS = "action_mask", "action_masks"
_DTYPES = {"float": "float32", "double": "float64"}  # ONNX's names where NumPy's differ
_ROWS_AT_ONCE = 1024  # more would leave the cache, and onnxruntime keeps the memory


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
                "the games, as in its first input, and a fixed length for each other axis"
            )
        axis = next((shape.index(size) for size in (-1, batch) if size in shape), None)
        row = shape if axis is None else shape[:axis] + shape[axis + 1 :]
        return cls(declared.name, np.dtype(_DTYPES.get(kind, kind)), shape, axis or 0, row)

    def fed(self, rows: Array) -> Array:
        return np.asarray(np.moveaxis(rows, 0, self.axis), self.dtype, "C").reshape(self.shape)

    def rows(self, values: Array) -> Array:
        shape = *self.row[: self.axis], -1, *self.row[self.axis :]
        return np.moveaxis(values.reshape(shape), self.axis, 0)


class Graph:
    """The first input is the observation. The others, but for two that are known by name, are a
    state, whose next values are the last outputs. docs/agents.md has the whole convention.
    """

    def __init__(self, content: bytes) -> None:
        self._session = _session(content)
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        shape = _shape(inputs[0]) if inputs else ()
        if len(shape) not in (1, 2) or shape[-1] < 1:
            raise InputError(
                "its first input must be observations of shape [games, size] with a fixed size, "
                f"not {inputs[0].shape if inputs else 'absent'}"
            )
        self.input_size = shape[-1]
        self._batch = shape[0] if len(shape) == 2 else 1
        self._obs, *rest = (_Input.of(each, self._batch) for each in inputs)
        self._named = [each for each in rest if each.name in (STARTS, *_MASKS)]
        self._state = [each for each in rest if each not in self._named]
        heads = outputs[: max(len(outputs) - len(self._state), 0)]
        if not heads:
            raise InputError(
                f"its inputs {[each.name for each in self._state]} are taken for a state, and it "
                f"has no output for the next value of each. Only {_MASKS[0]} and {STARTS} are given"
            )
        self.logits, self.value = _logits_and_value(heads)
        self._outputs = [each.name for each in outputs[len(heads) :]]
        self._outputs += [self.logits] if self.value is None else [self.logits, self.value]

    def zero_state(self) -> State:
        """Of one game."""
        return tuple(np.zeros((1, *each.row), each.dtype) for each in self._state)

    def run(self, obs: Array, masks: Array, starts: Array, state: Sequence[Array]) -> Outputs:
        if not len(obs):
            return Outputs(np.zeros(masks.shape), self.value and np.zeros(0), tuple(state) or None)
        given = obs, *(starts if each.name == STARTS else masks for each in self._named), *state
        step = _ROWS_AT_ONCE if self._batch == -1 else self._batch
        blocks = [
            self._run_block([values[start : start + step] for values in given])
            for start in range(0, len(obs), step)
        ]
        found = [np.concatenate(parts)[: len(obs)] for parts in zip(*blocks, strict=True)]
        return Outputs(*found[len(state) :])._replace(state=tuple(found[: len(state)]) or None)

    def _run_block(self, given: list[Array]) -> list[Array]:
        if len(given[0]) < self._batch:  # a graph for a fixed number of games is filled up
            given = [np.resize(values, (self._batch, *values.shape[1:])) for values in given]
        inputs = zip((self._obs, *self._named, *self._state), given, strict=True)
        found = self._session.run(
            self._outputs, {each.name: each.fed(rows) for each, rows in inputs}
        )
        state = [each.rows(values) for each, values in zip(self._state, found, strict=False)]
        heads = found[len(state) :]
        if self._batch == 1:  # which may have no axis for the games
            heads = [values.reshape(1, -1) for values in heads]
        if any(np.shape(values)[:1] != given[0].shape[:1] for values in (*state, *heads)):
            shapes = [np.shape(values) for values in (*heads, *state)]
            raise ValueError(f"expected outputs for {len(given[0])} games, not of shapes {shapes}")
        return [*state, *heads]


def _shape(declared: Any) -> tuple[int, ...]:
    return tuple(size if isinstance(size, int) else -1 for size in declared.shape)


def _logits_and_value(heads: Sequence[Any]) -> tuple[str, str | None]:
    """Their names: by name if the graph has ours, and else by position."""
    names = [each.name for each in heads]
    if logits := next((name for name in ("logits", "probabilities") if name in names), None):
        return logits, next((name for name in ("value", "values") if name in names), None)
    is_value = (
        len(heads) == 2 and "int" not in heads[1].type and math.prod(_shape(heads[1])[1:]) < 2
    )
    if len(heads) > 1 and not is_value:
        raise InputError(f"its outputs are {names}: name the one that holds the logits 'logits'")
    return names[0], names[1] if is_value else None


def _session(content: bytes) -> Any:
    # Official builds report their use to Microsoft, unless this is set before they start.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # callers share games among threads, and a pool cannot fork
    options.log_severity_level = 4  # an error is raised, and need not be printed too
    return onnxruntime.InferenceSession(
        content, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )
