"""The processes that do a sweep's jobs."""

import threading
from types import SimpleNamespace

import pytest

from war_env.train.sweep import worker


def test_workers_that_run_at_once_have_different_numbers_also_after_one_has_died(monkeypatch):
    numbers, replaced = {}, threading.Event()

    def fake(scratch, number):
        def run(job, progress):
            numbers[job] = number
            if job == "long":
                assert replaced.wait(900)
            elif job == "next":
                replaced.set()

        return SimpleNamespace(run=run, number=number, alive=False, close=lambda: None)

    monkeypatch.setattr(worker, "Worker", fake)
    list(worker.run_locally(["long", "dies", "next"], 2, None, print))
    assert numbers == {"long": 0, "dies": 1, "next": 1}


@pytest.mark.slow
def test_a_worker_takes_the_gpu_of_its_number_before_it_trains(tmp_path, monkeypatch):
    spy = (
        "import sys, war_env.train.learners.base as b; b.use_gpu = lambda *at: sys.exit(repr(at)); "
    )
    monkeypatch.setattr(worker, "_PROGRAM", spy + worker._PROGRAM)
    job = SimpleNamespace(command=(), settings=SimpleNamespace(device="cuda"))
    child = worker.Worker(tmp_path, 3)
    try:
        assert child.run(job, print) == "SystemExit: ('cuda', 3)"
    finally:
        child.close()
