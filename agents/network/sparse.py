"""The pieces of a matrix product that skips zeros, for playing networks and for training them.

Most of a ReLU layer's units are 0. So is most of an observation, once each entry of a
thermometer has the next one taken off it; the first layer's weights are summed to match.
"""

import math

import numpy as np

from war_env.engine import encode
from war_env.engine.encode import RANK_COUNT
from war_env.engine.state import Array
from war_env.jit import bits, lanes
from war_env.jit.compiled import inline
from war_env.jit.lanes import WIDTH, Lanes, fma, splat

PANEL = 4 * WIDTH  # outputs at a time: their weights stay in the first cache for a block of rows
WORD = 64  # inputs at a time, each a bit of an integer

Panel = tuple[Lanes, Lanes, Lanes, Lanes]


def less_next(inputs: int, slots: int, width: int) -> Array:
    """1 for each input that has the next one taken off it, and 0 for the rest up to `width`."""
    marks = np.zeros(width, np.float32)
    for span in _thermometers(inputs, slots):
        marks[span][:-1] = 1
    return marks


def summed(weights: Array, slots: int) -> Array:
    """A first layer's weights[inputs, outputs], as they must be to read such differences."""
    result = np.array(weights, np.float32)
    for span in _thermometers(len(weights), slots):
        result[span] = result[span].cumsum(0, np.float64)
    return result


def _thermometers(inputs: int, slots: int) -> list[slice]:
    """Where an observation has them. For other inputs these spans are as correct as any."""
    hand = RANK_COUNT * slots
    theirs = encode.THEIR_LOWEST, encode.THEIR_MIDDLE, encode.THEIR_HIGHEST
    starts = *range(0, hand, RANK_COUNT), *(hand + encode.AFTER_TABLE + field for field in theirs)
    return [slice(at, at + RANK_COUNT) for at in starts if at + RANK_COUNT <= inputs]


def aligned(*shape: int) -> Array:
    """Unset floats that start on a cache line, since a load across two lines costs double."""
    size = math.prod(shape)
    spare = np.empty(size + WIDTH, np.float32)
    return spare[-spare.ctypes.data // 4 % WIDTH :][:size].reshape(shape)


@inline
def nonzero_flags(values: Array, first: int, count: int) -> int:
    """A bit for each of up to `WORD` values. `count` is a multiple of the lanes' width."""
    flags = 0
    for part in range(0, WORD, WIDTH):
        if part < count:
            flags |= lanes.nonzero(lanes.load(values, first + part)) << part
    return flags


@inline
def add_rows(
    sums: Panel, flags: int, scales: tuple[Array, int, int], rows: tuple[Array, int, int]
) -> Panel:
    """Add each flagged row times its scale. Both come as an array, a start and a stride."""
    a, b, c, d = sums
    while flags:
        index = bits.lowest(flags)
        flags &= flags - 1
        scale = splat(scales[0].flat[scales[1] + index * scales[2]])
        row = load_panel(rows[0], rows[1] + index * rows[2])
        a, b = fma(scale, row[0], a), fma(scale, row[1], b)
        c, d = fma(scale, row[2], c), fma(scale, row[3], d)
    return a, b, c, d


@inline
def times_panel(values: Array, first: int, flags: Array, panels: Array, at: int) -> Panel:
    """The values from `first` on, times the panel at `at`: a row of biases, and then weights."""
    sums = load_panel(panels, at)
    for word in range(len(flags)):
        rows = panels, at + (1 + word * WORD) * PANEL, PANEL
        sums = add_rows(sums, flags[word], (values, first + word * WORD, 1), rows)
    return sums


@inline
def dot(left: Array, right: Array, right_at: int, size: int) -> float:
    sums = splat(0)
    for index in range(0, size, WIDTH):
        sums = fma(lanes.load(left, index), lanes.load(right, right_at + index), sums)
    return lanes.total(sums)


@inline
def load_panel(values: Array, at: int) -> Panel:
    return (
        lanes.load(values, at),
        lanes.load(values, at + WIDTH),
        lanes.load(values, at + 2 * WIDTH),
        lanes.load(values, at + 3 * WIDTH),
    )


@inline
def store_panel(values: Array, at: int, panel: Panel) -> None:
    lanes.store(values, at, panel[0])
    lanes.store(values, at + WIDTH, panel[1])
    lanes.store(values, at + 2 * WIDTH, panel[2])
    lanes.store(values, at + 3 * WIDTH, panel[3])
