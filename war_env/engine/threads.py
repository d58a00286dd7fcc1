"""Plain threads for kernels that release the GIL. Unlike Numba's own, they survive a fork."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from war_env.engine.compiled import inline, kernel
from war_env.engine.state import Array
from war_env.errors import whole_number

_BLOCK = 64  # rows claimed at a time
_CLAIMED, _FINISHED = range(2)
_SPINS = 20_000  # a few blocks' time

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


def share_rows(
    work: Callable[..., None], arguments: tuple[Any, ...], rows: int, threads: int
) -> None:
    """Run the kernel `work(*arguments, progress)`, which claims and finishes rows, on threads.

    A thread takes as long to wake as hundreds of rows take to play. So this one starts at once,
    the others join when they can, and nobody sleeps on a thread that has no row left.
    """
    progress = np.zeros(2, np.int64)
    others = [_pool.submit(work, *arguments, progress) for _ in range(threads - 1)]
    finished = False
    try:
        work(*arguments, progress)
        finished = not others or _all_finished(progress, rows)
    finally:
        if not finished:
            wait(others)


def _atomic_add(_: Any, counters: Any, index: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = context.make_array(counters)(context, builder, args[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [args[1]]), args[2], "seq_cst")

    return types.int64(counters, types.int64, types.int64), generate


_fetch_and_add: Callable[[Array, int, int], int] = intrinsic(_atomic_add)


@inline
def claim_rows(progress: Array, rows: int) -> tuple[int, int]:
    """The start and stop of a block that no other thread has. They are equal when none is left."""
    start = min(_fetch_and_add(progress, _CLAIMED, _BLOCK), rows)
    return start, min(start + _BLOCK, rows)


@inline
def finish_rows(progress: Array, count: int) -> None:
    _fetch_and_add(progress, _FINISHED, count)


@kernel
def _all_finished(progress: Array, rows: int) -> bool:
    for _ in range(_SPINS):  # noqa: SIM110 (Numba has no generators here)
        if _fetch_and_add(progress, _FINISHED, 0) == rows:
            return True
    return False
