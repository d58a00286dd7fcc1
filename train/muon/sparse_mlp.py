"""The same network in compiled code, for small layers on a CPU. Its products skip zeros."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from war_env.agents.network.sparse import (
    PANEL,
    WORD,
    add_rows,
    aligned,
    dot,
    less_next,
    load_panel,
    nonzero_flags,
    store_panel,
    times_panel,
)
from war_env.engine.state import Array
from war_env.jit import lanes
from war_env.jit.compiled import inline, kernel, prefetch
from war_env.jit.lanes import WIDTH, Lanes, fma, splat
from war_env.train.muon.mlp import MLP

_AHEAD = 8  # rows by which a prefetch leads


class SparseMLP(MLP):
    """Hidden layers are whole panels wide."""

    def __init__(self, layers: Sequence[torch.nn.Linear], slots: int) -> None:
        super().__init__(layers, slots)
        self._arrays = [  # each layer's weights and biases, and their gradients
            tuple(each.numpy() for each in (*layer, *gradients))
            for layer, gradients in zip(self.layers, self.gradients, strict=True)
        ]
        self._scratch = []
        for index, (size, width) in enumerate(self.shapes[:-1]):
            differences = less_next(size, slots, size) * (index == 0)
            panels, block = aligned((1 + size) * (1 + width)), aligned(WORD, size + -size % WIDTH)
            flags = np.empty((-(-max(size, width) // WORD), WORD), np.int64)
            self._scratch.append((differences, panels, block, flags))

    def forward(self, obs: Array) -> Array:
        self.inputs = inputs = [obs]
        for (weights, biases, *_), scratch in zip(self._arrays, self._scratch, strict=False):
            inputs.append(aligned(len(obs), len(biases)))
            _hidden_forward(inputs[-2], weights, biases, scratch, inputs[-1])
        weights, biases, *_ = self._arrays[-1]
        outputs = np.empty((len(biases), len(obs)), np.float32)
        _output_forward(inputs[-1], weights.T.copy(), biases, outputs)
        return outputs

    def backward(self, gradient: Array, rows: Array | None = None) -> None:
        inputs, (weights, _, weight_grad, bias_grad) = self.inputs, self._arrays[-1]
        rows = np.arange(len(inputs[0])) if rows is None else rows
        self.gradient.zero_()
        transposed, grad = np.zeros(weights.T.shape, np.float32), aligned(len(rows), len(weights))
        _output_backward(inputs[-1], rows, gradient, weights.T.copy(), transposed, grad)
        weight_grad[:], bias_grad[:] = transposed.T, gradient.sum(1)
        for index in reversed(range(len(self._scratch))):
            earlier = aligned(len(rows) if index else 0, inputs[index].shape[1])
            layer, scratch = self._arrays[index], self._scratch[index]
            _hidden_backward(inputs[index], rows, grad, layer, scratch, earlier)
            grad = earlier


@kernel
def _hidden_forward(inputs: Array, weights: Array, biases: Array, scratch: Any, out: Array) -> None:
    differences, panels, _, flags = scratch
    size, width = weights.shape
    for column in range(0, width, PANEL):  # summed down each thermometer, as `sparse.summed` does
        first = column * (1 + size)
        store_panel(panels, first, load_panel(biases, column))
        for part in range(0, PANEL, WIDTH):
            carried = splat(0)
            for unit in range(size):
                carried = carried + lanes.load(weights, unit * width + column + part)
                lanes.store(panels, first + (1 + unit) * PANEL + part, carried)
                carried = carried * splat(differences[unit])
    stride, words, zero = inputs.shape[1], -(-size // WORD), splat(0)
    for start in range(0, len(out), WORD):
        count = min(len(out) - start, WORD)
        _flag_block(inputs, stride, start, count, flags[:words])
        for column in range(0, width, PANEL):
            for row in range(start, start + count):
                if not column:
                    prefetch(inputs, row + WORD)
                present = flags[:words, row - start]
                sums = times_panel(inputs, row * stride, present, panels, column * (1 + size))
                for part in range(PANEL // WIDTH):
                    at = row * width + column + part * WIDTH
                    lanes.store(out, at, lanes.at_least(sums[part], zero))


@kernel
def _hidden_backward(
    inputs: Array, rows: Array, grad: Array, layer: Any, scratch: Any, earlier: Array
) -> None:
    """`grad` is that of the layer's pre-activations in these `rows` of its inputs.

    `earlier` gets the same for the layer before. It is empty for the first.
    """
    (weights, _, weight_grad, bias_grad), (differences, panels, block, flags) = layer, scratch
    (size, width), stride = weights.shape, inputs.shape[1]
    for unit in range(size if len(earlier) else 0):  # the transposed weights, with no biases
        first = unit // PANEL * PANEL * (1 + width) + unit % PANEL
        panels[first] = 0
        for column in range(width):
            panels[first + (1 + column) * PANEL] = weights[unit, column]
    for start in range(0, len(rows), WORD):
        count = min(len(rows) - start, WORD)
        for row in range(count):
            prefetch(inputs, rows[min(start + row + _AHEAD, len(rows) - 1)])
            for at in range(0, stride, WIDTH):
                lanes.store(block[row], at, lanes.load(inputs[rows[start + row]], at))
        _add_outer_products(block, grad[start : start + count], flags, weight_grad, bias_grad)
        if len(earlier):
            _flag_block(grad, width, start, count, flags[: width // WORD])
            for column in range(0, size, PANEL):
                for row in range(count):
                    present, first = flags[: width // WORD, row], column * (1 + width)
                    sums = times_panel(grad[start + row], 0, present, panels, first)
                    for part in range(PANEL // WIDTH):
                        gate = _is_open(lanes.load(block[row], column + part * WIDTH))
                        lanes.store(earlier[start + row], column + part * WIDTH, sums[part] * gate)
    for unit in range(size - 2, -1, -1):  # from the summed weights back to the network's own
        for column in range(width if differences[unit] else 0):
            weight_grad[unit, column] += weight_grad[unit + 1, column]


@inline
def _add_outer_products(left: Array, right: Array, flags: Array, sums: Array, total: Array) -> None:
    """For one block of rows, add `left.T @ right` to `sums`, and `right`'s rows to `total`."""
    stride, (count, width) = left.shape[1], right.shape
    words = -(-stride // WORD)
    _flag_block(left, stride, 0, count, flags[:words])
    for word in range(words):
        flags[word, count:] = 0
        _transpose_bits(flags[word])
    for column in range(0, width, PANEL):
        for part in range(column, column + PANEL, WIDTH):
            running = lanes.load(total, part)
            for row in range(count):
                running = running + lanes.load(right, row * width + part)
            lanes.store(total, part, running)
        for unit in range(len(sums)):
            at, flagged = unit * width + column, flags[unit // WORD, unit % WORD]
            scales, rows = (left, unit, stride), (right, column, width)
            store_panel(sums, at, add_rows(load_panel(sums, at), flagged, scales, rows))


@kernel
def _output_forward(units: Array, weights: Array, biases: Array, outputs: Array) -> None:
    """Here and in `_output_backward` the weights are [output, unit]."""
    size = units.shape[1]
    for row in range(len(units)):
        for slot in range(len(biases)):
            outputs[slot, row] = dot(units[row], weights, slot * size, size) + biases[slot]


@kernel
def _output_backward(
    units: Array, rows: Array, grad: Array, weights: Array, weight_grad: Array, earlier: Array
) -> None:
    width = units.shape[1]
    for sample, row in enumerate(rows):
        prefetch(units, rows[min(sample + _AHEAD, len(rows) - 1)])
        for column in range(0, width, WIDTH):
            active, total = lanes.load(units, row * width + column), splat(0)
            for slot in range(len(weights)):
                slope, at = splat(grad[slot, sample]), slot * width + column
                total = fma(slope, lanes.load(weights, at), total)
                lanes.store(weight_grad, at, fma(slope, active, lanes.load(weight_grad, at)))
            lanes.store(earlier, sample * width + column, total * _is_open(active))


@inline
def _is_open(gates: Lanes) -> Lanes:
    """1 for any positive number that is not denormal, and 0 for the rest."""
    return lanes.clip(gates * splat(1e38))


@inline
def _flag_block(left: Array, size: int, start: int, count: int, flags: Array) -> None:
    for row in range(count):
        for word in range(len(flags)):
            first = word * WORD
            flags[word, row] = nonzero_flags(left, (start + row) * size + first, size - first)


@inline
def _transpose_bits(words: Array) -> None:
    """Of a square of 64 by 64 bits, by swapping ever smaller corners."""
    half, low = WORD // 2, 0xFFFFFFFF
    while half:
        for pair in range(WORD // 2):
            upper = np.uint64(pair + (pair & -half))
            lower = upper + np.uint64(half)
            swapped = (words[upper] >> half ^ words[lower]) & low
            words[upper] ^= swapped << half
            words[lower] ^= swapped
        half >>= 1
        low ^= low << half
