"""A run's TensorBoard log. The stock writer's thread would hang or crash on a full disk."""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from war_env.text import printable
from war_env.train.learners.base import Log
from war_env.train.runs.lock import writing_to


@contextlib.contextmanager
def event_log(folder: Path, taken: int = 0) -> Iterator[Log]:
    """TensorBoard drops what earlier starts logged beyond the `taken` steps that were kept."""
    with writing_to(folder):
        folder.mkdir(exist_ok=True)
        file = (folder / f"events.out.tfevents.{time.time():.6f}.{os.getpid()}").open("wb", 0)

    def write(**contents: object) -> None:
        with writing_to(folder):
            RecordWriter(file).write(Event(wall_time=time.time(), **contents).SerializeToString())

    def log(steps: int, metrics: Mapping[str, float]) -> None:
        values = [
            Summary.Value(tag=printable(name), simple_value=value)
            for name, value in metrics.items()
        ]
        write(step=steps, summary=Summary(value=values))

    with file:
        write(file_version="brain.Event:2")
        for _ in range(2):  # it passes over a run's first, and older runs have none
            write(step=taken and taken + 1, session_log=SessionLog(status=SessionLog.START))
        yield log
