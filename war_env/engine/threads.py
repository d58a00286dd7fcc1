"""Plain threads for kernels that release the GIL. Unlike Numba's own, they survive a fork."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from war_env.errors import whole_number

Result = TypeVar("Result")

_pool = ThreadPoolExecutor(thread_name_prefix="war-env")


def _replace_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(thread_name_prefix="war-env")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_replace_pool)  # a child inherits no threads


def thread_count(num_threads: int | None) -> int:
    """The number asked for, or for None the number of cores that this process may use."""
    if num_threads is not None:
        return whole_number("num_threads", num_threads, 1)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_together(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Run short jobs side by side, the first on this thread. None outlives the call."""
    others = [_pool.submit(job) for job in jobs[1:]]
    try:
        return [jobs[0](), *(other.result() for other in others)]
    except BaseException:
        wait(others)
        raise
