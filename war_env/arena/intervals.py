"""The 95% interval of a score, from pairs of games."""

import math
from collections.abc import Sequence

PAIR_SCORES = (0.0, 0.25, 0.5, 0.75, 1.0)
_Z = 1.959963984540054
_PRIOR_PAIRS = 2.0


def score_interval(pair_counts: Sequence[int]) -> tuple[float, float]:
    """From how many pairs had each of `PAIR_SCORES`.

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
    centre = (flips * score + _Z**2 / 2) / (flips + _Z**2)
    half = _Z * math.sqrt(centre * (1 - centre) / (flips + _Z**2))
    return max(centre - half, 0.0), min(centre + half, 1.0)
