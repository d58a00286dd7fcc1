"""Doing a sweep's jobs on a Dask cluster."""

import contextlib
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path

from war_env.errors import refused_as, require_extra
from war_env.train.sweep.job import Job, Outcome
from war_env.train.sweep.worker import Worker

require_extra("cluster", "dask", "distributed")

from distributed import Client, as_completed, get_worker  # noqa: E402

_THREADS: dict[int, int] = {}  # a number for each of a Dask worker's threads


def connect(address: str) -> Client:
    with refused_as(f"cannot reach a Dask scheduler at {address}"):
        return Client(address, set_as_default=False)


def run_on_cluster(
    jobs: Sequence[Job], client: Client
) -> Generator[tuple[Job, Outcome], None, None]:
    """Each outcome as it arrives. The scheduler gives a lost worker's job to another."""
    running = {client.submit(_train, job, pure=False): job for job in jobs}
    for future in as_completed(running, loop=client.loop):
        try:
            outcome = future.result()
        except (Exception, CancelledError) as error:
            outcome = f"{type(error).__name__}: {error}"
        job = running.pop(future)
        future.release()  # or the run is done again if the worker that holds it is lost
        yield job, outcome


def _train(job: Job) -> Outcome:
    host = get_worker()
    task = host.state.tasks[host.get_current_task()]

    def stop_if_unwanted(steps: int) -> None:
        if task.state == "cancelled":  # Dask itself cannot stop a task that has begun
            raise CancelledError

    number = _THREADS.setdefault(threading.get_ident(), len(_THREADS))
    with contextlib.closing(Worker(Path(host.local_directory), number)) as worker:
        return worker.run(job, stop_if_unwanted)
