"""Bradley-Terry ratings on the Elo scale, their intervals, and the cycles that they hide."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from war_env.engine.state import Array

RESAMPLES = 1000

_ELO = 400 / math.log(10)
_VIRTUAL_GAMES = 0.5  # won by each side of each matchup, which keeps a rating finite at 100%
_LEAST_VIRTUAL = 1e-3
_LONGEST_STEP = 1.0
_MOST_STEPS = 500


def rate(points: Array, seed: int) -> tuple[Array, Array, Array]:
    """Each agent's rating, and the low and high ends of its 95% interval.

    `points[block, i, j]` is what `i` scored against `j` on one block of deals. Every matchup
    plays the same deals, so a block is weighted as a whole, in all of them at once.
    """
    blocks, count, _ = points.shape
    played = 1 - np.eye(count)
    ratings = fit(points.sum(0) + _VIRTUAL_GAMES * played)
    # The Bayesian bootstrap. Unlike plain resampling it can vary the virtual games too, so an
    # interval keeps a width when every deal went one way.
    generator = np.random.default_rng(seed)
    resampled = np.tensordot(generator.exponential(size=(RESAMPLES, blocks)), points, 1)
    virtual = np.maximum(generator.gamma(_VIRTUAL_GAMES, size=resampled.shape), _LEAST_VIRTUAL)
    low, high = np.quantile(fit(resampled + virtual * played), [0.025, 0.975], axis=0)
    return ratings, np.minimum(low, ratings), np.maximum(high, ratings)


def fit(points: Array) -> Array:
    """The likeliest ratings, with a mean of 0, for one or more tables of positive points."""
    games = points + points.swapaxes(-1, -2)
    strengths = np.zeros(points.shape[:-1])
    for _ in range(_MOST_STEPS):
        winning = 1 / (1 + np.exp(strengths[..., None, :] - strengths[..., :, None]))
        losing = winning.swapaxes(-1, -2)  # 1 - winning would round to 0 in a clean sweep
        surprise = points * losing
        slope = surprise.sum(-1) - surprise.sum(-2)
        spread = games * winning * losing
        curvature = spread.sum(-1)[..., None] * np.eye(points.shape[-1]) - spread
        # Newton's method. Adding 1 everywhere pins the mean, which the results leave free.
        step = np.linalg.solve(curvature + 1, slope[..., None])[..., 0]
        length = np.abs(step).max(-1, keepdims=True)
        strengths += step * _LONGEST_STEP / np.maximum(length, _LONGEST_STEP)
        if length.max() < 1e-6:
            break
    ratings: Array = _ELO * (strengths - strengths.mean(-1, keepdims=True))
    return ratings


def find_cycles(beats: Mapping[str, Sequence[str]]) -> tuple[tuple[str, ...], ...]:
    """The shortest cycle through each win that lies on one, short cycles first.

    Listing every cycle would take exponential space. Each starts at its earliest key in `beats`.
    """
    order = list(beats)
    cycles = set()
    for loser in beats:
        for winner, path in _shortest_paths(beats, loser).items():
            if loser in beats[winner]:
                places = [order.index(name) for name in path]
                start = places.index(min(places))
                cycles.add((*places[start:], *places[:start]))
    ranked = sorted(cycles, key=lambda cycle: (len(cycle), cycle))
    return tuple(tuple(order[place] for place in cycle) for cycle in ranked)


def _shortest_paths(beats: Mapping[str, Sequence[str]], start: str) -> dict[str, list[str]]:
    paths, reached = {start: [start]}, [start]
    for name in reached:  # it grows, so the search is breadth first
        for beaten in beats[name]:
            if beaten not in paths:
                paths[beaten] = [*paths[name], beaten]
                reached.append(beaten)
    return paths
