"""The distribution of a count, kept as how often each value came up."""

import bisect
import itertools
import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Distribution:
    """Exact, and no larger for more games. Its figures need at least one game."""

    counts: dict[int, int] = field(repr=False)  # value -> games, in rising order of value

    @property
    def games(self) -> int:
        return sum(self.counts.values())

    @property
    def mean(self) -> float:
        return sum(value * count for value, count in self.counts.items()) / self.games

    @property
    def deviation(self) -> float:
        mean = self.mean
        squares = sum(count * (value - mean) ** 2 for value, count in self.counts.items())
        return math.sqrt(squares / self.games)

    def quantile(self, share: float) -> int:
        """The least value that this share of the games does not exceed."""
        reached = list(itertools.accumulate(self.counts.values()))
        return list(self.counts)[bisect.bisect_left(reached, share * reached[-1])]

    def figures(self) -> dict[str, float]:
        shares = {"min": 0, "median": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}
        quantiles = {name: self.quantile(share) for name, share in shares.items()}
        return {"mean": self.mean, "sd": self.deviation, **quantiles}

    def histogram(self, bins: int = 16) -> list[tuple[int, int, int]]:
        """(lowest value, highest value, games) in bins of a round width, then one for the tail."""
        least, usual, most = (self.quantile(share) for share in (0, 0.99, 1))
        widths = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
        width = next(width for width in widths if usual // width - least // width < bins)
        starts = range(least // width * width, usual + 1, width)
        spans = [(start, start + width - 1) for start in starts]
        if most > spans[-1][1]:
            spans.append((spans[-1][1] + 1, most))
        return [
            (low, high, sum(count for value, count in self.counts.items() if low <= value <= high))
            for low, high in spans
        ]
