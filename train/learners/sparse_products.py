"""The same products, compiled, for small layers. They skip the zeros of their left side."""

import numpy as np
import torch
from torch import Tensor

from war_env.agents.sparse import (
    PANEL,
    WORD,
    add_rows,
    aligned,
    dot,
    load_panel,
    nonzero_flags,
    store_panel,
    thermometers,
)
from war_env.engine.state import Array
from war_env.jit import lanes
from war_env.jit.compiled import inline, kernel, prefetch
from war_env.jit.lanes import WIDTH, splat
from war_env.train.learners.products import Products


class SparseProducts(Products):
    """Hidden layers are whole panels wide. Observations are stored as differences."""

    def __init__(self, size: int, slots: int) -> None:
        super().__init__("float32", "torch", torch.device("cpu"))
        self._less_next = np.zeros(size, np.float32)
        self._summing = torch.eye(size + -size % WIDTH, size)
        for span in thermometers(size, slots):
            self._less_next[span][:-1] = 1
            self._summing[span, span] = torch.ones_like(self._summing[span, span]).tril()

    def rollout(self, games: int, turns: int, size: int) -> Tensor:
        return super().rollout(games, turns, len(self._summing)).zero_()

    def store(self, rollout: Tensor, turn: int, obs: Array) -> None:
        _store_differences(obs, self._less_next, rollout.numpy(), turn)

    def relu_layer(self, inputs: Tensor, weights: Tensor, biases: Tensor, first: bool) -> Tensor:
        weights = self._summing @ weights if first else weights
        return _product(inputs.numpy(), weights.numpy(), biases.numpy(), None)

    def outputs(self, units: Tensor, weights: Tensor, biases: Tensor) -> Array:
        outputs = np.empty((len(biases), len(units)), np.float32)
        _dot_products(units.numpy(), weights.T.contiguous().numpy(), biases.numpy(), outputs)
        return outputs

    def by_parameters(self, inputs: Tensor, by_sums: Tensor, first: bool) -> tuple[Tensor, Tensor]:
        size, sums = inputs.shape[1], aligned(inputs.shape[1] + 1, by_sums.shape[1])
        sums[:] = 0
        _add_outer_products(inputs.numpy(), by_sums.numpy(), sums, _flags(size))
        by_weights, by_biases = torch.from_numpy(sums[:-1]), torch.from_numpy(sums[-1])
        return self._summing.T @ by_weights if first else by_weights, by_biases

    def by_earlier_sums(
        self, by_sums: Tensor, weights: Tensor, units: Tensor, last: bool
    ) -> Tensor:
        left = by_sums.numpy()
        if last:
            left = np.zeros((len(left), WIDTH), np.float32)
            left[:, : by_sums.shape[1]] = by_sums.numpy()
        return _product(left, weights.numpy().T, np.zeros(len(weights), np.float32), units.numpy())


def _product(left: Array, weights: Array, biases: Array, gates: Array | None) -> Tensor:
    """`left @ weights + biases`, where `gates` are positive. By default the result gates itself."""
    (count, size), width = left.shape, len(biases)
    panels, result = aligned(width // PANEL, 1 + size, PANEL), aligned(count, width)
    panels[:, 0] = biases.reshape(-1, PANEL)
    panels[:, 1 : 1 + len(weights)] = weights.reshape(len(weights), -1, PANEL).swapaxes(0, 1)
    _multiply(left, panels, result if gates is None else gates, result, _flags(size))
    return torch.from_numpy(result)


def _flags(size: int) -> Array:
    return np.empty((-(-size // WORD), WORD), np.int64)


@kernel
def _store_differences(obs: Array, less_next: Array, rollout: Array, turn: int) -> None:
    size = obs.shape[1]
    whole = (size - 1) // WIDTH * WIDTH
    targets = rollout[:, turn]
    for game in range(len(obs)):
        prefetch(targets, game + 4)
        source, target = obs[game], rollout[game, turn]
        for at in range(0, whole, WIDTH):
            less = lanes.load(less_next, at) * lanes.load(source, at + 1)
            lanes.store(target, at, lanes.load(source, at) - less)
        for at in range(whole, size):
            target[at] = source[at] - less_next[at] * source[min(at + 1, size - 1)]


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
                first = index * (1 + size) * PANEL
                sums = load_panel(panels, first)
                for word in range(len(flags)):
                    scales = left, (start + row) * size + word * WORD, 1
                    rows = panels, first + (1 + word * WORD) * PANEL, PANEL
                    sums = add_rows(sums, flags[word, row], scales, rows)
                at = (start + row) * width + index * PANEL
                store_panel(result, at, sums)
                for part in range(at, at + PANEL, WIDTH):
                    # 1 for any positive number that is not denormal, and 0 for the rest.
                    is_open = lanes.clip(lanes.load(gates, part) * splat(1e38))
                    lanes.store(result, part, lanes.load(result, part) * is_open)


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
