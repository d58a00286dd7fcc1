"""A run's metrics on disk: its TensorBoard log, and the same as a table."""

import contextlib
import csv
import io
import os
import time
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from war_env.arena.report_data import escape_formulas
from war_env.files import write_text
from war_env.text import printable
from war_env.train.learners.base import Log
from war_env.train.run_folder import reading
from war_env.train.runs.lock import writing_to


@contextlib.contextmanager
def event_log(folder: Path, taken: int = 0) -> Iterator[Log]:
    """TensorBoard drops what earlier starts logged beyond the `taken` steps that were kept.

    The stock writer's thread would hang or crash on a full disk.
    """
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


class MetricsTable:
    """A CSV file with a row for each report, and a column from when a metric first appears."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows: dict[int, dict[str, Any]] = {}

    def keep_up_to(self, taken: int) -> None:
        """Take the earlier starts' rows, but for those beyond the checkpoint or cut short."""
        if taken and self._path.is_file():
            with reading(self._path, ". Move it away to resume without it"):
                whole, _, _ = self._path.read_bytes().rpartition(b"\n")
                for row in csv.DictReader(whole.decode("utf-8-sig").splitlines()):
                    if None not in (*row, *row.values()) and int(row["steps"]) <= taken:
                        self._rows[int(row["steps"])] = row

    def add(self, steps: int, metrics: Mapping[str, float]) -> None:
        row = self._rows.setdefault(steps, {"steps": steps})
        row.update(zip(escape_formulas(metrics), metrics.values(), strict=True))

    def save(self) -> None:
        text, rows = io.StringIO(), self._rows.values()
        writer = csv.DictWriter(text, dict.fromkeys(chain(["steps"], *rows)), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_text(self._path, text.getvalue())
