"""How much of the machine this process may use. In a container that is less than the host has."""

import math
import os
import sys


def cpu_count() -> int:
    """The cores that it may run on, or its CPU quota rounded up if that is less."""
    import proclimits  # late, since few commands need it

    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, math.ceil(proclimits.get_cpu_limit() or cores))


def memory_limit() -> int:
    """In bytes. Where the system does not tell, nothing is too large."""
    import proclimits

    budget = proclimits.get_memory_budget()
    return budget.limit if budget else proclimits.get_machine_memory_bytes() or sys.maxsize


def rank_count() -> int:
    """How many processes `torchrun`, or a launcher with its variables, has started together."""
    size = os.getenv("WORLD_SIZE", "")
    return max(int(size), 1) if size.isdecimal() and "RANK" in os.environ else 1
