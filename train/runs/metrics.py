"""A run's metrics: the learner's own, averaged over the ranks, and its speed."""

import statistics
import time
from collections.abc import Callable, Mapping

from war_env.train.runs.ranks import Ranks

OnMetrics = Callable[[dict[str, float]], object]  # True stops the run


class Meter:
    def __init__(self, ranks: Ranks, steps: int) -> None:
        self._ranks = ranks
        self.restart(steps)

    def restart(self, steps: int) -> None:
        self._latest: dict[str, float] = {}
        self._steps, self._time = steps, time.perf_counter()
        self._waited, self._sent = self._ranks.seconds_waited, self._ranks.bytes_sent

    def note(self, _steps: int, metrics: Mapping[str, float]) -> None:
        """The learner's `Log`."""
        self._latest.update(metrics)

    def read(self, steps: int) -> dict[str, float]:
        """The latest of each metric that was noted since the last reading, and the rates since."""
        own, ranks, seconds = self._latest, self._ranks, time.perf_counter() - self._time
        if "train/entropy_loss" in own:
            own["train/entropy"] = -own["train/entropy_loss"]
        if steps > self._steps:
            own["time/fps"] = (steps - self._steps) / seconds
            if ranks.size > 1:
                own["ranks/wait_share"] = (ranks.seconds_waited - self._waited) / seconds
                own["ranks/bytes_sent"] = ranks.bytes_sent - self._sent
        self.restart(steps)
        of_all = ranks.gather(own)
        return {
            name: statistics.fmean([each[name] for each in of_all if name in each])
            for name in sorted(set().union(*of_all))
        }
