"""The limits on the time and the memory that a graph may take, as it loads and as it runs."""

import contextlib
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any

from war_env.agents.adapters.onnx import session
from war_env.errors import InputError

SECONDS, SECONDS_PER_GAME = 2, 0.005  # of one turn

# No input's values decide how much work these do. Most others take sizes from their later inputs.
_ARITHMETIC = re.compile(
    "Add|Sub|Mul|Div|Pow|M(in|ax)|And|Or|Equal|(Less|Greater)(OrEqual)?|Where|Concat|Gather|"
    "MatMul|Gemm|GRU|LSTM"
)
_SIZED_BY_VALUES = re.compile(r"ConstantOfShape|Range|NonZero|.*Window|Mel.*|Image.*")

_idle: dict[int, list[SimpleQueue[Any]]] = {}  # threads' jobs by process, as a fork has no threads


def try_loading(content: bytes) -> None:
    """In a process of its own: a few nodes can make onnxruntime's analysis grow without end."""
    command = [sys.executable, "-P", session.__file__]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    wait = 4 * session.LOAD_SECONDS if sys.platform == "win32" else None  # it has no other limit
    trial = subprocess.run(command, input=content, capture_output=True, env=env, timeout=wait)
    cause = trial.stderr.decode(errors="replace").strip()
    if trial.returncode == 1 and cause and "bad_alloc" not in cause:
        raise ValueError(cause)
    if trial.returncode:
        raise InputError(
            f"it does not load within the limits, {session.LOAD_SECONDS} seconds "
            f"and {session.LOAD_BYTES // 2**20} MiB beside its weights"
        )


def has_fixed_cost(graph: Any) -> bool:
    """Whether only the number of games decides a turn's work, so that each is timed just once."""
    fixed = {"", *(each.name for each in graph.initializer)}
    for node in graph.node:
        if node.domain or any(each.HasField("g") for each in node.attribute):  # a call or a loop
            return False
        places = [place for place, name in enumerate(node.input) if name not in fixed]
        if not places or node.op_type in ("Shape", "Size"):
            fixed.update(node.output)
        elif _SIZED_BY_VALUES.fullmatch(node.op_type) or not (
            places == [0] or _ARITHMETIC.fullmatch(node.op_type)
        ):
            return False
    return True


def within_time(run: Callable[[Any], Any], games: int) -> Any:
    """`run(options)` on another thread, since onnxruntime can stop only between two nodes."""
    from onnxruntime import RunOptions

    options, answers, idle = RunOptions(), SimpleQueue[Any](), _idle.setdefault(os.getpid(), [])
    try:
        jobs = idle.pop()
    except IndexError:
        jobs = SimpleQueue()
        threading.Thread(target=_work, args=(jobs, idle), daemon=True).start()
    limit, start = SECONDS + SECONDS_PER_GAME * games, time.process_time()
    jobs.put((run, options, answers))
    try:
        # Time spent suspended, or waiting for a core, does not count.
        while (left := limit - (time.process_time() - start)) > 0:
            with contextlib.suppress(Empty):
                answer = answers.get(timeout=left)
                break
        else:
            raise InputError(f"it is too slow: the limit is {limit:.1f} seconds for {games} games")
    except BaseException:
        options.terminate = True
        with contextlib.suppress(Empty):  # a thread that returns while Python exits aborts it
            answers.get(timeout=SECONDS)
        raise
    if isinstance(answer, Exception):
        raise answer
    return answer


def _work(jobs: SimpleQueue[Any], idle: list[SimpleQueue[Any]]) -> None:
    while True:
        run, options, answers = jobs.get()
        try:
            answer = run(options)
        except Exception as error:
            answer = error
        idle.append(jobs)
        answers.put(answer)
        del run, answer  # which would keep the graph alive
