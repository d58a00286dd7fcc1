"""The same products, compiled, for small layers. They skip the zeros of their left side."""

import numpy as np
import torch
from torch import Tensor

from war_env.agents.network.sparse import (
    PANEL,
    WORD,
    add_rows,
    aligned,
    dot,
    load_panel,
    nonzero_flags,
    store_panel,
    times_panel,
)
from war_env.engine.state import Array
from war_env.jit import lanes
from war_env.jit.compiled import inline, kernel, prefetch
from war_env.jit.lanes import WIDTH, Lanes, fma, splat
from war_env.train.muon.matmul import Products


class SparseProducts(Products):
    """Hidden layers are whole panels wide, and the inputs whole vectors."""

    def __init__(self) -> None:
        super().__init__("float32", "torch", torch.device("cpu"))

    def relu_layer(self, inputs: Tensor, weights: Tensor, biases: Tensor) -> Tensor:
        return _product(inputs.numpy(), weights.numpy(), biases.numpy(), None)

    def outputs(self, units: Tensor, weights: Tensor, biases: Tensor) -> Array:
        outputs = np.empty((len(biases), len(units)), np.float32)
        _dot_products(units.numpy(), weights.numpy().T.copy(), biases.numpy(), outputs)
        return outputs

    def output_backward(
        self, gradient: Array, weights: Tensor, units: Tensor
    ) -> tuple[Tensor, Tensor]:
        rows = weights.numpy().T.copy()
        weight_grad, grad = np.zeros_like(rows), aligned(*units.shape)
        _output_backward(gradient, rows, units.numpy(), weight_grad, grad)
        return torch.from_numpy(weight_grad.T), torch.from_numpy(grad)

    def parameter_gradients(self, inputs: Tensor, grad: Tensor) -> tuple[Tensor, Tensor]:
        size, sums = inputs.shape[1], aligned(inputs.shape[1] + 1, grad.shape[1])
        sums[:] = 0
        _add_outer_products(inputs.numpy(), grad.numpy(), sums, _flags(size))
        return torch.from_numpy(sums[:-1]), torch.from_numpy(sums[-1])

    def input_gradient(self, grad: Tensor, weights: Tensor, units: Tensor) -> Tensor:
        no_biases = np.zeros(len(weights), np.float32)
        return _product(grad.numpy(), weights.numpy().T, no_biases, units.numpy())


def _product(left: Array, weights: Array, biases: Array, gates: Array | None) -> Tensor:
    """`left @ weights + biases`, where `gates` are positive. By default the result gates itself."""
    (count, size), width = left.shape, len(biases)
    panels, result = aligned(width // PANEL, 1 + size, PANEL), aligned(count, width)
    panels[:, 0] = biases.reshape(-1, PANEL)
    panels[:, 1:] = weights.reshape(size, -1, PANEL).swapaxes(0, 1)
    _multiply(left, panels, result if gates is None else gates, result, _flags(size))
    return torch.from_numpy(result)


def _flags(size: int) -> Array:
    return np.empty((-(-size // WORD), WORD), np.int64)


@kernel
def _multiply(left: Array, panels: Array, gates: Array, result: Array, flags: Array) -> None:
    size, width = left.shape[1], result.shape[1]
    for start in range(0, len(result), WORD):
        count = min(len(result) - start, WORD)
        _flag_block(left, size, start, count, flags)
        for index in range(len(panels)):
            for row in range(count):
                if not index:
                    prefetch(left, start + WORD + row)
                    prefetch(gates, start + row + 2)
                at, first = (start + row) * width + index * PANEL, index * (1 + size) * PANEL
                sums = times_panel(left, (start + row) * size, flags[:, row], panels, first)
                store_panel(result, at, sums)
                for part in range(at, at + PANEL, WIDTH):
                    gated = lanes.load(result, part) * _is_open(lanes.load(gates, part))
                    lanes.store(result, part, gated)


@kernel
def _output_backward(
    gradient: Array, rows: Array, units: Array, weight_grad: Array, grad: Array
) -> None:
    width = units.shape[1]
    for sample in range(len(units)):
        for column in range(0, width, WIDTH):
            active, total = lanes.load(units, sample * width + column), splat(0)
            for slot in range(len(rows)):
                slope, at = splat(gradient[slot, sample]), slot * width + column
                total = fma(slope, lanes.load(rows, at), total)
                lanes.store(weight_grad, at, fma(slope, active, lanes.load(weight_grad, at)))
            lanes.store(grad, sample * width + column, total * _is_open(active))


@inline
def _is_open(gates: Lanes) -> Lanes:
    """1 for any positive number that is not denormal, and 0 for the rest."""
    return lanes.clip(gates * splat(1e38))


@kernel
def _dot_products(units: Array, weights: Array, biases: Array, outputs: Array) -> None:
    size = units.shape[1]
    for row in range(len(units)):
        for slot in range(len(biases)):
            outputs[slot, row] = dot(units[row], weights, slot * size, size) + biases[slot]


@kernel
def _add_outer_products(left: Array, right: Array, sums: Array, flags: Array) -> None:
    """Add `left.T @ right` to `sums`, and the sum of `right`'s rows to its last row."""
    size, width = left.shape[1], right.shape[1]
    for start in range(0, len(right), WORD):
        count = min(len(right) - start, WORD)
        _flag_block(left, size, start, count, flags)
        for word in range(len(flags)):
            flags[word, count:] = 0
            _transpose_bits(flags[word])
        for column in range(0, width, PANEL):
            rows = right, start * width + column, width
            for part in range(column, column + PANEL, WIDTH):
                total = lanes.load(sums, size * width + part)
                for row in range(start, start + count):
                    total = total + lanes.load(right, row * width + part)
                lanes.store(sums, size * width + part, total)
            for unit in range(size):
                if not column:
                    prefetch(left, start + WORD + unit % WORD)
                    prefetch(right, start + WORD + unit % WORD)
                at, scales = unit * width + column, (left, start * size + unit, size)
                flagged = flags[unit // WORD, unit % WORD]
                store_panel(sums, at, add_rows(load_panel(sums, at), flagged, scales, rows))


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
