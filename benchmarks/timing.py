"""The one stopwatch that we and the peers are measured with."""

import os
import statistics
import time
from collections.abc import Callable

WARM_UP_SECONDS = 1.0
WINDOW_SECONDS = 0.5
WINDOWS = 5
BATCH = 4096

# On one core we time by processor time, which a busy machine changes little.
ONE_CORE = hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) == 1
clock = time.process_time if ONE_CORE else time.perf_counter


def steps_per_second(step: Callable[[int], object], steps_per_call: int) -> float:
    """The median rate over several windows. `step` is given a running count, to pick actions by."""
    step(0)  # may compile
    calls = 1

    def window(seconds: float) -> float:
        nonlocal calls
        first, start = calls, clock()
        while (elapsed := clock() - start) < seconds:
            for call in range(calls, calls + 16):
                step(call)
            calls += 16
        return (calls - first) * steps_per_call / elapsed

    window(WARM_UP_SECONDS)
    return statistics.median(window(WINDOW_SECONDS) for _ in range(WINDOWS))
