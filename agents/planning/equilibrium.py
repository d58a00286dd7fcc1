"""One turn as a game of its own, solved by smoothed fictitious play.

Each seat responds to the other's average so far, in proportion to its prior times the exponential
of each card's value. The averages tend to the quantal response equilibrium around those priors.
"""

from typing import NamedTuple

import numpy as np

from war_env.agents.planning.hands import CLASH, Ranges
from war_env.engine.state import Array
from war_env.jit import bits, lanes
from war_env.jit.compiled import inline, kernel
from war_env.jit.lanes import WIDTH, Lanes, fma, splat

_LOWEST_EXPONENT = -30  # far below, products would be subnormal floats, which are slow


class Scratch(NamedTuple):
    """Flat, with a seat's hands along the lanes."""

    matrix: Array  # [seat, block of hands, slot, their hand and slot, lane]
    prior: Array  # [seat, slot, hand], like the next two
    average: Array
    values: Array
    theirs: Array  # the other seat's average, by [hand, slot]

    @classmethod
    def blank(cls, room: int, listed: int, slots: int) -> "Scratch":
        """`room` is a multiple of the lanes' width."""
        prior, average, values = np.zeros((3, 2 * slots * room), np.float32)
        matrix = np.empty((2, room * slots * listed * slots), np.float32)
        return cls(matrix, prior, average, values, np.zeros(listed * slots, np.float32))


@kernel
def solve_turns(
    ranges: Ranges,
    payoffs: Array,
    temperature: float,
    rounds: int,
    scratch: Scratch,
    probs: Array,
    values: Array,
) -> None:
    """Turn the priors in `probs[game, seat, hand, slot]` into the solution, worth `values`."""
    room, slots = probs.shape[2], probs.shape[3]
    for game in range(len(probs)):
        for seat in range(2):
            _fill_matrix(ranges, payoffs[game, seat], game, seat, scratch.matrix[seat])
            for slot in range(slots):
                for hand in range(room):
                    at = (seat * slots + slot) * room + hand
                    is_held = hand < ranges.counts[game, seat]
                    prior = probs[game, seat, hand, slot] if is_held else 1
                    scratch.prior[at] = scratch.average[at] = prior
        for done in range(rounds):
            for seat in range(2):  # in turn, which damps the cycles that both at once would feed
                _respond(ranges, game, seat, temperature, 2 / (done + 2), scratch)
        for seat in range(2):
            for hand in range(ranges.counts[game, seat]):
                values[game, seat, hand] = 0
                for slot in range(bits.count(ranges.hands[game, seat, 0])):
                    at = (seat * slots + slot) * room + hand
                    probs[game, seat, hand, slot] = scratch.average[at]
                    values[game, seat, hand] += scratch.average[at] * scratch.values[at]


@inline
def _fill_matrix(ranges: Ranges, payoffs: Array, game: int, seat: int, matrix: Array) -> None:
    """Each payoff, times the probability of the other hand given this one."""
    own, others = ranges.hands[game, seat], ranges.hands[game, 1 - seat]
    weights, listed = ranges.weights[game, 1 - seat], ranges.listed[game, 1 - seat]
    held, their_held = bits.count(own[0]), bits.count(others[0])
    columns, count = listed * their_held, ranges.counts[game, seat]
    for at in range(0, (count + -count % WIDTH) * held * columns, WIDTH):
        lanes.store(matrix, at, splat(0))
    for number in range(count):
        total = np.float32(0)
        for other in range(listed):
            total += weights[other] * (CLASH if others[other] & own[number] else 1)
        start = number // WIDTH * held * columns * WIDTH + number % WIDTH
        for other in range(listed):
            cards = others[other]
            weight = weights[other] * (CLASH if cards & own[number] else 1) / total
            for their_slot in range(their_held):
                rank, cards = bits.lowest(cards) >> 2, cards & (cards - 1)
                for slot in range(held):
                    at = start + (slot * columns + other * their_held + their_slot) * WIDTH
                    matrix[at] = weight * payoffs[number, slot, rank]


@inline
def _respond(
    ranges: Ranges, game: int, seat: int, temperature: float, step: float, scratch: Scratch
) -> None:
    """Move a seat's average one step towards its response to the other's."""
    room = ranges.hands.shape[2]
    half = len(scratch.prior) // 2
    held = bits.count(ranges.hands[game, seat, 0])
    their_held, columns = bits.count(ranges.hands[game, 1 - seat, 0]), 0
    for other in range(ranges.listed[game, 1 - seat]):
        for slot in range(their_held):
            scratch.theirs[columns] = scratch.average[(1 - seat) * half + slot * room + other]
            columns += 1
    matrix, entry, sharpness = scratch.matrix[seat], 0, splat(1 / temperature)
    for first in range(seat * half, seat * half + ranges.counts[game, seat], WIDTH):
        best = splat(-np.inf)
        for slot in range(held):
            value = splat(0)
            for column in range(np.uint64(columns)):
                value = fma(splat(scratch.theirs[column]), lanes.load(matrix, entry), value)
                entry += WIDTH
            lanes.store(scratch.values, first + slot * room, value)
            best = lanes.at_least(best, value)
        total = splat(0)
        for slot in range(held):
            total = total + _weight(scratch, first + slot * room, best, sharpness)
        scale = splat(step) / total
        for slot in range(held):
            at = first + slot * room
            kept = lanes.load(scratch.average, at) * splat(1 - step)
            lanes.store(
                scratch.average, at, fma(_weight(scratch, at, best, sharpness), scale, kept)
            )


@inline
def _weight(scratch: Scratch, at: int, best: Lanes, sharpness: Lanes) -> Lanes:
    """The prior times (1 + x / 64) ** 64, which is near enough to exp(x)."""
    exponent = (lanes.load(scratch.values, at) - best) * sharpness
    power = fma(lanes.at_least(exponent, splat(_LOWEST_EXPONENT)), splat(1 / 64), splat(1))
    for _ in range(6):
        power = power * power
    return power * lanes.load(scratch.prior, at)
