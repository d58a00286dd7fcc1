"""Means across training runs that all met the same deals, and the gaps between them."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from war_env.arena.stats.intervals import half_width
from war_env.engine.state import Array

ONE_RUN = "One run gives no interval: it cannot show how runs vary."

Interval = tuple[float, float] | None


@dataclass(frozen=True)
class Estimate:
    """A mean across runs and its 95% interval, or else in `note` why it has none."""

    score: float
    interval: Interval
    note: str | None = None

    def in_points(self) -> "Estimate":
        ends = self.interval and (100 * self.interval[0], 100 * self.interval[1])
        return Estimate(100 * self.score, ends, self.note)


class Sample(NamedTuple):
    """One score for each run of a method."""

    scores: Array
    # By [run, block of deals]. The dot product of two rows is the covariance of those runs'
    # scores over fresh deals.
    noise: Array

    @property
    def shared_variance(self) -> float:
        """All runs meet the same deals, so this much noise does not show in their spread."""
        products = (self.noise.sum(0) ** 2).sum() - (self.noise**2).sum()
        return float(products / (len(self.noise) * (len(self.noise) - 1)))


def estimate(sample: Sample, less: Sample | None = None, *, games: float) -> Estimate:
    """A sample's mean, or its lead over another's."""
    samples = [sample] if less is None else [sample, less]
    score = float(sample.scores.mean() - (0 if less is None else less.scores.mean()))
    if any(len(each.scores) < 2 for each in samples):
        return Estimate(score, None, ONE_RUN)
    shared = sum(each.shared_variance for each in samples)
    if less is not None:  # noise that helps both alike cancels
        shared -= 2 * sample.noise.mean(0) @ less.noise.mean(0)
    half = half_width(*(each.scores for each in samples), shared_variance=shared)
    half = max(half, 3 / games)  # the rule of three, for runs that never lost a game
    lowest = 0.0 if less is None else -1.0
    return Estimate(score, (max(score - half, lowest), min(score + half, 1.0)))


def differences(samples: Mapping[str, Sample], games: int) -> dict[tuple[str, str], Estimate]:
    return {
        (one, other): estimate(samples[one], samples[other], games=games)
        for one, other in itertools.permutations(samples, 2)
    }
