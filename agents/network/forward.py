"""Dense networks in compiled code, from a game or an observation to a choice.

Each row's sums are taken in one fixed order, so its batch and the threads change nothing.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from war_env.agents.base import pick
from war_env.agents.network import sparse
from war_env.agents.network.sparse import PANEL, WORD
from war_env.engine.batch import turn_key
from war_env.engine.chance import fraction
from war_env.engine.encode import write_mask
from war_env.engine.layout import observe
from war_env.engine.state import Array
from war_env.jit import lanes
from war_env.jit.compiled import inline, kernel, prefetch
from war_env.jit.lanes import WIDTH, Lanes, fma, splat
from war_env.jit.threads import BLOCK, Job, blocks, share_rows

Layer = tuple[Array, Array]  # weights[inputs, outputs], biases[outputs]

HEADS = ("softmax", "masked", "greedy")
_HEADS = (*HEADS, "value")  # a critic's one output is left as it is
_SOFTMAX, _MASKED, _GREEDY, _VALUE = range(len(_HEADS))

_ROWS_PER_THREAD = 128  # with fewer, waking a thread costs more than it saves

ACTIVATIONS = ("ReLU", "Tanh", "ELU", "LeakyReLU", "SiLU", "Sigmoid")  # torch's names
_RELU, _TANH, _ELU, _LEAKY_RELU, _SILU, _SIGMOID = range(len(ACTIVATIONS))


class CompiledMLP:
    """A copy of the layers, padded with zeros, in the order in which the kernels read them."""

    def __init__(
        self, layers: Sequence[Layer], activation: str, head: str, slots: int | None = None
    ) -> None:
        """`slots` is the hand's size, where the outputs do not tell it."""
        self._sizes = np.array([len(layers[0][0]), *(len(biases) for _, biases in layers)])
        widths = self._sizes + -self._sizes % WORD
        slots = slots or self._sizes[-1]
        parts = [sparse.less_next(self._sizes[0], slots, widths[0])]
        for index, (weights, biases) in enumerate(layers):
            if index == 0:
                weights = sparse.summed(weights, slots)
            padded = np.zeros((1 + widths[index], widths[index + 1]), np.float32)
            padded[0, : len(biases)], padded[1 : 1 + len(weights), : len(biases)] = biases, weights
            if index < len(layers) - 1:
                parts.append(padded.reshape(len(padded), -1, PANEL).swapaxes(0, 1).ravel())
            else:  # a few outputs only, so each is a dot product
                parts += [padded[1:, : len(biases)].T.ravel(), padded[0]]
        packed = np.concatenate(parts, out=sparse.aligned(sum(map(len, parts))))
        self._model = packed, widths, ACTIVATIONS.index(activation), _HEADS.index(head)

    def probabilities(self, obs: Array, masks: Array, threads: int = 1) -> Array:
        if obs.shape[1:] != (self._sizes[0],) or masks.shape != (len(obs), self._sizes[-1]):
            raise ValueError(f"observations {obs.shape} and masks {masks.shape} do not fit")
        probs = np.empty(masks.shape, np.float32)
        arrays = np.require(obs, np.float32, ["C", "W"]), np.require(masks, np.bool_, ["C", "W"])
        self.run(_probabilities, (*arrays, probs), len(obs), threads)
        return probs

    def values(self, obs: Array) -> Array:
        return self.probabilities(obs, np.ones((len(obs), 1), np.bool_))[:, 0]

    def choose(
        self, games: Array, rows: Array, seat: int, kind: int, likeliest: bool, threads: int
    ) -> Array:
        """An action for `seat` in each of these games, or -1 where the sums overflow."""
        actions = np.empty(len(rows), np.int64)
        masks = np.empty((len(rows), self._sizes[-1]), np.bool_)
        arguments = games, rows, seat, kind, likeliest, masks, actions
        self.run(_choose, arguments, len(rows), threads)
        return actions

    def run(
        self, work: Callable[..., None], arguments: Any, games: int, threads: int, seats: int = 1
    ) -> None:
        """Share a kernel among threads. After `arguments` it gets what `forward` needs."""
        threads = max(min(threads, games * seats // _ROWS_PER_THREAD), 1)
        widths = self._model[1]
        width, rows = int(widths.max()), min(games, BLOCK) * seats
        values = sparse.aligned(threads, len(widths), rows, width + WIDTH)
        values[:, 0] = 0  # the inputs' padding
        present = np.empty((threads, rows, width // WORD), np.int64)
        share_rows(work, (*arguments, self._model, (values, present)), games, threads)


@kernel
def _probabilities(
    obs: Array, masks: Array, probs: Array, model: Any, scratch: Any, job: Job
) -> None:
    values, present = own_scratch(scratch, job)
    for start, stop in blocks(job, len(obs)):
        for row in range(start, stop):
            source, target = obs[row], values[0, row - start]
            for index in range(np.uint64(len(source))):
                target[index] = source[index]
        forward(model, values, present, masks[start:stop])
        for row in range(start, stop):
            for slot in range(probs.shape[1]):
                probs[row, slot] = values[-1, row - start, slot]


@kernel
def _choose(
    games: Array,
    rows: Array,
    seat: int,
    kind: int,
    likeliest: bool,
    masks: Array,
    actions: Array,
    model: Any,
    scratch: Any,
    job: Job,
) -> None:
    values, present = own_scratch(scratch, job)
    for start, stop in blocks(job, len(rows)):
        for index in range(start, stop):
            prefetch(games, rows[min(index + 4, len(rows) - 1)])
            game = games[rows[index]]
            observe(game.table, seat, game.seats[seat].hand, values[0, index - start], kind)
            write_mask(game.table, seat, masks[index])
        forward(model, values, present, masks[start:stop])
        for index in range(start, stop):
            game = games[rows[index]]
            draw = fraction(turn_key(game.table, game.seats[seat]))
            actions[index] = pick(values[-1, index - start][: masks.shape[1]], draw, likeliest)


@inline
def own_scratch(scratch: Any, job: Job) -> tuple[Array, Array]:
    """This thread's `values` and `present`, for `forward`."""
    thread, _, _ = job
    return scratch[0][thread], scratch[1][thread]


@inline
def forward(model: Any, values: Array, present: Array, masks: Array) -> None:
    """From the inputs in `values[0]`, layer by layer, to the probabilities in `values[-1]`.

    It leaves the inputs as differences.
    """
    packed, widths, activation, head = model
    for row in range(len(masks)):
        take_differences(model, values[0, row])
    at, last = widths[0], len(widths) - 2
    for layer in range(last):
        inputs, outputs, words = values[layer], values[layer + 1], widths[layer] // WORD
        for row in range(len(masks)):
            for word in range(words):
                present[row, word] = sparse.nonzero_flags(inputs[row], word * WORD, WORD)
        for column in range(0, widths[layer + 1], PANEL):
            for row in range(len(masks)):
                sums = sparse.times_panel(inputs[row], 0, present[row][:words], packed, at)
                sparse.store_panel(outputs[row], column, sums)
            at += (1 + widths[layer]) * PANEL
        for row in range(len(masks)):
            _activate(activation, outputs[row], widths[layer + 1])
    width, slots = widths[last], masks.shape[1]
    for row in range(len(masks)):
        inputs, outputs = values[last, row], values[-1, row]
        for slot in range(slots):
            bias = packed[at + slots * width + slot]
            outputs[slot] = sparse.dot(inputs, packed, at + slot * width, width) + bias
        if head != _VALUE:
            _apply_head(head, outputs, masks[row])


@inline
def take_differences(model: Any, row: Array) -> None:
    packed, widths, _, _ = model
    for at in range(0, widths[0], WIDTH):
        less = lanes.load(packed, at) * lanes.load(row, at + 1)
        lanes.store(row, at, lanes.load(row, at) - less)


@inline
def _activate(activation: int, row: Array, width: int) -> None:
    zero, half = splat(0), splat(0.5)
    for column in range(0, width, WIDTH):
        values = lanes.load(row, column)
        if activation == _RELU:
            values = lanes.at_least(values, zero)
        elif activation == _LEAKY_RELU:
            values = lanes.at_least(values, splat(0.01) * values)
        elif activation == _ELU:
            values = lanes.at_least(values, zero) + _expm1(lanes.at_most(values, zero))
        elif activation == _TANH:
            values = _tanh(values)
        else:
            gate = fma(half, _tanh(half * values), half)
            values = values * gate if activation == _SILU else gate
        lanes.store(row, column, values)


@inline
def _tanh(values: Lanes) -> Lanes:
    growth = _expm1(values + values)
    return growth / (growth + splat(2))


@inline
def _expm1(values: Lanes) -> Lanes:
    """A short series for a 64th of each value, then six doublings. It is flat beyond ±20."""
    small = lanes.at_most(lanes.at_least(values, splat(-20)), splat(20)) * splat(1 / 64)
    result = splat(0)
    for term in range(7, 0, -1):
        result = small * splat(1 / term) * (result + splat(1))
    for _ in range(6):
        result = result * (result + splat(2))
    return result


@inline
def _apply_head(head: int, outputs: Array, mask: Array) -> None:
    """Turn a row's outputs into probabilities, in place."""
    best = 0
    for slot in range(len(mask)):
        if head == _MASKED and not mask[slot]:
            outputs[slot] = -1e8
        if outputs[slot] > outputs[best]:
            best = slot
    highest, total = outputs[best], np.float32(0)
    for slot in range(len(mask)):
        outputs[slot] = slot == best if head == _GREEDY else math.exp(outputs[slot] - highest)
        total += outputs[slot]
    for slot in range(len(mask)):
        outputs[slot] /= total
