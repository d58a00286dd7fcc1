"""95% intervals: of a score or a grade from pairs of games, and of a mean across training runs."""

import functools
import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from war_env.engine.state import Array

PAIR_SCORES = (0.0, 0.25, 0.5, 0.75, 1.0)
_Z = 1.959963984540054
_PRIOR_PAIRS = 2.0
_UPPER_MISSES = 0.0225  # of the 2.5%, a tenth is set aside for overlooking the worst opponent
_INFLATION_POWER = 1.5  # the least, in steps of 0.5, that keeps `gap_coverage` near 95% or above


def score_interval(pair_counts: Sequence[int], z: float = _Z) -> tuple[float, float]:
    """From how many pairs had each of `PAIR_SCORES`. `z` is the normal quantile of its ends.

    This is Agresti and Coull's interval, at the number of coin flips that would vary as much as
    these pairs do. So it is as narrow as the pairing allows, and keeps a width at 0% and 100%.
    Wilson's would cover less than 90% where one side is expected to lose under one game.
    """
    pairs = sum(pair_counts)
    tallies = list(zip(pair_counts, PAIR_SCORES, strict=True))
    score = sum(count * value for count, value in tallies) / pairs
    squares = sum(count * (value - score) ** 2 for count, value in tallies)
    # Drawn towards a coin flip's variance, which decides alone when the pairs say nothing.
    prior = _PRIOR_PAIRS / 4
    flips = pairs * (pairs * score * (1 - score) + prior) / (squares + prior)
    centre = (flips * score + z**2 / 2) / (flips + z**2)
    half = z * math.sqrt(centre * (1 - centre) / (flips + z**2))
    return max(centre - half, 0.0), min(centre + half, 1.0)


def points_interval(
    pair_counts: Sequence[Sequence[int]], residuals: Array, weights: Array
) -> tuple[float, float]:
    """Of 50 times the sum of the weighted mean score and the lowest, over several opponents.

    `residuals[opponent, block]` sums how far the pairs of a block of deals lie from that score.

    The points are the least of the sums that each opponent would give if it were the worst, and
    each sum's interval is put together from the scores' own (Zou and Donner's MOVER). The least
    of the lower ends holds as it is. The least of the upper ends is low by luck, so those are
    widened by Bonferroni's rule, for as many opponents as may be the worst.
    """
    counts = np.array(pair_counts)
    scores = counts @ PAIR_SCORES / counts.sum(1)
    # All meet the same deals. Where the pairs say nothing, the scores are taken to move as one.
    products = residuals @ residuals.T + _PRIOR_PAIRS / 4
    correlations = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    shares = 50 * (weights + np.eye(len(weights)))  # [the worst, opponent]

    def margins(ends: Array) -> Array:
        parts = shares * (ends - scores)
        return np.asarray(np.sqrt((parts @ correlations * parts).sum(1)))

    lows, highs = np.transpose([score_interval(each) for each in pair_counts])
    z = NormalDist().inv_cdf(1 - _UPPER_MISSES / np.count_nonzero(lows <= highs.min()))
    highs = np.array([score_interval(each, z)[1] for each in pair_counts])
    low, high = (shares @ scores - margins(lows)).min(), (shares @ scores + margins(highs)).min()
    return max(float(low), 0.0), min(float(high), 100.0)


def half_width(*samples: Array, shared_variance: float = 0) -> float:
    """Of Student's interval for the mean of one sample, or Welch's for the gap between two.

    `shared_variance` is that of an error common to a sample's members, which their spread hides.
    Welch's degrees of freedom trust a small sample that lies close together by luck, and then
    cover as little as 88%. So each variance is raised in turn, the more the fewer values it has,
    and the fewest degrees of freedom are taken.
    """
    own = np.array([len(sample) - 1 for sample in samples])
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    spread = 0.0
    if total := variances.sum():
        inflation = (
            np.array([student_quantile(each) / _Z for each in own.tolist()]) ** _INFLATION_POWER
        )
        raised = variances / total * (1 + np.diag(inflation - 1))
        freedom = (raised.sum(1) ** 2 / (raised**2 / own).sum(1)).min()
        spread = student_quantile(freedom) ** 2 * total
    return math.sqrt(spread + _Z**2 * max(shared_variance, 0))


@functools.lru_cache
def student_quantile(freedom: float) -> float:
    """The 97.5% point. As t = sqrt(freedom) tan(a), the density of a is cos(a)^(freedom - 1)."""
    angles = np.linspace(0, min(math.pi / 2, 10 / math.sqrt(freedom)), 2001)
    mass = np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * mass[-1], mass, angles[1:]))
