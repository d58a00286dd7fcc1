"""Doing a sweep's jobs in processes on this machine."""

import contextlib
import functools
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from war_env.train.sweep.job import Job, Outcome
from war_env.train.sweep.worker import Worker


def run_locally(
    jobs: Sequence[Job], workers: int, scratch: Path, progress: Callable[[Job, int], None]
) -> Generator[tuple[Job, Outcome], None, None]:
    """Each outcome as it arrives. Closing the generator ends the processes."""
    waiting, idle = deque(jobs), list[Worker]()
    running: dict[Future[Outcome], tuple[Job, Worker]] = {}
    with (
        contextlib.ExitStack() as closing,
        ThreadPoolExecutor(workers) as threads,
        contextlib.ExitStack() as killing,  # first, since the threads wait on the processes
    ):
        while waiting or running:
            while waiting and len(running) < workers:
                if not idle:
                    idle.append(Worker(scratch))
                    killing.callback(idle[0].kill)
                    closing.callback(idle[0].close)
                job, worker = waiting.popleft(), idle.pop()
                task = threads.submit(worker.run, job, functools.partial(progress, job))
                running[task] = job, worker
            for task in wait(running, return_when=FIRST_COMPLETED).done:
                job, worker = running.pop(task)
                if worker.alive:
                    idle.append(worker)
                yield job, task.result()
