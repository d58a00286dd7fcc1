"""Settings for every test: one thread, repeatable Hypothesis runs, and the shared helpers."""

import gc
import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# Read when torch and BLAS load, here and in child processes.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_name] = "1"

# A shell starts background jobs with Ctrl-C ignored, and child processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

sys.path.insert(0, str(Path(__file__).with_name("support")))

# No deadline, since the first example may have to wait for Numba.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported here lives to the end, so spare the garbage collector from walking it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()
