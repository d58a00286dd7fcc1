"""Child processes that do a sweep's jobs, so that a run has the generators and threads to itself.

Not `multiprocessing`: a Dask worker may not use it, and its pools lose every run when one dies.
"""

import contextlib
import functools
import os
import pickle
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, BinaryIO, NoReturn, cast

from war_env.errors import InputError, MissingExtraError
from war_env.jit.notice import announce_compiling
from war_env.train.learners.base import use_gpu
from war_env.train.sweep.job import Job, Outcome

# Ctrl-C reaches the whole process group, and it is for the parent to act on.
_PROGRAM = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    f"from {__name__} import serve; serve()"
)


class Worker:
    """Starts a child process, and sends it jobs."""

    def __init__(self, scratch: Path, number: int) -> None:
        self.number = number  # among this machine's workers, which take its GPUs in turn
        self._scratch = tempfile.mkdtemp(prefix="war-env-", dir=scratch.resolve())
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        # Dask sets it. glibc then gives each large array back to the system, and training slows.
        environment.pop("MALLOC_TRIM_THRESHOLD_", None)
        # A launcher may have numbered Dask's workers, and a run must not wait for them as ranks.
        environment.pop("WORLD_SIZE", None)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, self._scratch, str(number)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: Job, progress: Callable[[int], None]) -> Outcome:
        jobs: Any = self._process.stdin
        replies: Any = self._process.stdout
        try:
            _send(jobs, job)
            while isinstance(reply := pickle.load(replies), int):
                progress(reply)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.close()
            return f"its process ended with status {self._process.returncode}"
        return cast(Outcome, reply)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with contextlib.suppress(OSError):
                pipe.close()
        shutil.rmtree(self._scratch, ignore_errors=True)


def run_locally(
    jobs: Sequence[Job], workers: int, scratch: Path, progress: Callable[[Job, int], None]
) -> Generator[tuple[Job, Outcome], None, None]:
    """Each outcome as it arrives. Closing the generator ends the processes."""
    waiting, idle = deque(jobs), list[Worker]()
    running: dict[Future[Outcome], tuple[Job, Worker]] = {}
    # The processes are ended first, since the threads wait on them.
    with ThreadPoolExecutor(workers) as threads, contextlib.ExitStack() as ending:
        while waiting or running:
            while waiting and len(running) < workers:
                if not idle:
                    number = min(set(range(workers)) - {at.number for _, at in running.values()})
                    idle.append(ending.enter_context(contextlib.closing(Worker(scratch, number))))
                job, worker = waiting.popleft(), idle.pop()
                task = threads.submit(worker.run, job, functools.partial(progress, job))
                running[task] = job, worker
            for task in wait(running, return_when=FIRST_COMPLETED).done:
                job, worker = running.pop(task)
                if worker.alive:
                    idle.append(worker)
                yield job, task.result()


def serve() -> NoReturn:
    """In the child: answer each job with counts of steps, then its outcome."""
    scratch, number = Path(sys.argv[1]), int(sys.argv[2])
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # On Windows, loading OpenBLAS waits for any thread that is reading standard input.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what an opponent prints must not mix with the replies
    if sys.stderr.isatty():
        announce_compiling()
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                jobs.put(pickle.load(requests))
        finally:  # the pipe closes however the parent ends
            shutil.rmtree(scratch, ignore_errors=True)
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        job = jobs.get()
        sys.orig_argv = list(job.command)  # for the run's record
        outcome: Outcome
        try:
            use_gpu(job.settings.device, number)
            outcome = job.run(scratch, lambda steps: _send(replies, steps))
        except (InputError, MissingExtraError) as error:
            outcome = str(error)
        except (Exception, SystemExit) as error:
            outcome = f"{type(error).__name__}: {error}"
        with contextlib.suppress(BrokenPipeError):
            _send(replies, outcome)


def _send(pipe: BinaryIO, message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()
