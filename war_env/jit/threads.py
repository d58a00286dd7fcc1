"""Sharing a kernel's rows among plain threads. Unlike Numba's own threads, these survive a fork.

A step lasts a few hundred microseconds, and waking a thread can take a third of that. So the
caller starts at once, helpers join when they can, and in a tight loop they never go to sleep.
"""

import contextlib
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from war_env.errors import whole_number
from war_env.jit.compiled import ARRAY, inline, instruction
from war_env.machine import cpu_count

Array = NDArray[np.int64]
Job = tuple[int, Array, Array]  # the thread's number, the job's counters and the helpers' signal

BLOCK = 32  # rows claimed at a time
MAX_THREADS = 512
_TIGHT_LOOP_SECONDS = 2e-4
_SPINS = 400_000  # roughly as long

# A job's counters, on cache lines of their own. Each thread's count of claimed rows follows.
_LINE = 8
_THREADS, _TICKET, _PATIENCE, _CLOSED, _FINISHED, _CLAIMED = 0, 1, 2, 3, _LINE, 2 * _LINE


class _Inbox(queue.SimpleQueue[Any]):
    def __init__(self) -> None:
        self.working = threading.Lock()  # held by its helper during a job


class _Helpers:
    def __init__(self) -> None:
        self.inboxes: list[_Inbox] = []
        self.signal = np.zeros(_LINE, np.int64)  # counts the jobs begun
        self.idle_since = 0.0

    def send(self, work: Callable[..., None], arguments: Any, counters: Array, count: int) -> None:
        while len(self.inboxes) < count:
            inbox = _Inbox()
            threading.Thread(target=_help, args=(inbox,), name="war-env", daemon=True).start()
            self.inboxes.append(inbox)
        for thread, inbox in enumerate(self.inboxes[:count], 1):
            if inbox.empty():  # or jobs, and their arrays, pile up behind a helper with no core
                inbox.put((work, (*arguments, (thread, counters, self.signal))))


def _help(inbox: _Inbox) -> None:
    while True:
        work, arguments = inbox.get()
        # After an error, the caller does the rows or meets the same one.
        with inbox.working, contextlib.suppress(Exception):
            work(*arguments)
        del arguments


_helpers = _Helpers()
if hasattr(os, "register_at_fork"):  # a child inherits no threads
    os.register_at_fork(after_in_child=lambda: _Helpers.__init__(_helpers))


def thread_count(num_threads: int | None) -> int:
    """The number asked for, or for None the number of cores that this process may use."""
    if num_threads is not None:
        return whole_number("num_threads", num_threads, 1, MAX_THREADS)
    return min(cpu_count(), MAX_THREADS)


def share_rows(
    work: Callable[..., None], arguments: tuple[Any, ...], rows: int, threads: int
) -> None:
    """Run the kernel `work(*arguments, job)`, which loops over `blocks(job, rows)`, on threads.

    When this raises, Ctrl-C included, no thread is at work on the rows or ever will be.
    """
    counters = np.zeros(_CLAIMED + _LINE * threads, np.int64)
    counters[_THREADS] = threads
    own = (*arguments, (0, counters, _helpers.signal))
    if threads == 1 or not getattr(work, "signatures", None):  # it compiles on this thread
        work(*own)
        return
    counters[_TICKET] = _helpers.signal[0] + 1
    counters[_PATIENCE] = _SPINS * (time.perf_counter() - _helpers.idle_since < _TIGHT_LOOP_SECONDS)
    try:
        _helpers.send(work, arguments, counters, threads - 1)
        work(*own)
        while counters[_FINISHED] < rows:  # a helper lost its core in the middle of a block
            time.sleep(1e-5)
    except BaseException:
        while True:
            with contextlib.suppress(KeyboardInterrupt, SystemExit):  # one is on its way already
                _finish_after_error(work, own, counters, rows)
                break
        raise
    _helpers.idle_since = time.perf_counter()


def _finish_after_error(
    work: Callable[..., None], arguments: Any, counters: Array, rows: int
) -> None:
    """Do the rows that are left if that can be done, close the job, and wait for the helpers."""
    if not counters[_CLOSED]:
        counters[_CLOSED] = True
        with contextlib.suppress(Exception):
            work(*arguments)
    counters[_CLAIMED::_LINE] = rows
    for inbox in _helpers.inboxes[: counters[_THREADS] - 1]:
        with inbox.working:
            pass


@instruction(types.int64, ARRAY, types.int64, types.int64)
def _fetch_and_add(builder: Any, counters: Any, index: int, amount: int) -> Any:
    return builder.atomic_rmw("add", builder.gep(counters.data, [index]), amount, "seq_cst")


@instruction(types.int64, ARRAY, types.int64)
def _read(builder: Any, counters: Any, index: int) -> Any:
    return builder.load_atomic(builder.gep(counters.data, [index]), "acquire", 8)


@inline
def blocks(job: Job, rows: int) -> Iterator[tuple[int, int]]:
    """The start and stop of each block of rows that falls to this thread. Loop to the end."""
    thread, counters, signal = job
    if thread == 0:  # the caller has let go of the GIL, so waiting helpers can take it at once
        _fetch_and_add(signal, 0, 1)
    threads, done = counters[_THREADS], 0
    for turn in range(threads):
        # Each thread begins with the same share every time, which is still in its core's cache.
        owner = (thread + turn) % threads
        first, stop = rows * owner // threads, rows * (owner + 1) // threads
        while True:
            start = first + _fetch_and_add(counters, _CLAIMED + _LINE * owner, BLOCK)
            if start >= stop:
                break
            yield start, min(start + BLOCK, stop)
            done += min(BLOCK, stop - start)
    _fetch_and_add(counters, _FINISHED, done)
    # Spin: the caller until all the rows are done, and a helper until the next job begins.
    for _ in range(counters[_PATIENCE] if thread else _SPINS):
        if _read(signal, 0) > counters[_TICKET] if thread else _read(counters, _FINISHED) == rows:
            break
