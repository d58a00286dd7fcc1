"""The compile cache follows what a kernel uses."""

import os
import shutil
import subprocess
import sys

import pytest
from playing import run_python

pytestmark = pytest.mark.slow

FILES = {
    "numbers_used.py": "NAMED, DOTTED, UNUSED = 1, 20, 0\n",
    "helper.py": """
import numpy as np
import numbers_used
from war_env.jit.compiled import inline

TABLE = np.array([300])

@inline
def helper():
    return numbers_used.DOTTED + TABLE[0] + 4000
""",
    "entry.py": """
from helper import helper
from numbers_used import NAMED
from war_env.jit.compiled import inline, kernel

@kernel
def total():
    return NAMED + defined_later()

@inline
def defined_later():
    return helper()
""",
}
CALL = "from entry import total; print(total(), len(total.stats.cache_hits))"

BESIDE = os.environ | {"NUMBA_CACHE_DIR": ""}  # so that the cache is copied with its folder


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """A folder with the files, and their kernel in its cache."""
    folder = tmp_path_factory.mktemp("compiled")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    assert run_python(CALL, folder, env=BESIDE) == "4321 0\n"
    return folder


@pytest.mark.parametrize(
    ("file", "before", "after", "total", "hits"),
    [
        ("numbers_used.py", "= 1,", "=  2,", 4322, 0),
        ("numbers_used.py", " 20,", "  30,", 4331, 0),
        ("helper.py", "[300]", "[ 400]", 4421, 0),
        ("helper.py", "+ 4000", "+  5000", 5321, 0),
        ("numbers_used.py", ", 0", ", 99", 4321, 1),
    ],
)
def test_an_edit_recompiles_the_kernels_that_use_it(
    file, before, after, total, hits, compiled, tmp_path
):
    shutil.copytree(compiled, tmp_path, dirs_exist_ok=True)  # the last case shows that it hits
    # Each edit changes the file's size, by which Python's own cache notices it.
    (tmp_path / file).write_text(FILES[file].replace(before, after))
    assert run_python(CALL, tmp_path, env=BESIDE) == f"{total} {hits}\n"


def test_with_the_compiler_turned_off_a_command_says_that_it_cannot_run():
    command = [sys.executable, "-m", "war_env", "evaluate", "saver"]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "cannot run with NUMBA_DISABLE_JIT set" in done.stderr
