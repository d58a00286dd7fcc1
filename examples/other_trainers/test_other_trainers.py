"""Each example runs, and learns to beat `random`. `make compat` runs this."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("trainer", ["tianshou", "torchrl"])
def test_it_learns_on_the_native_vector_env(trainer, tmp_path):
    command = [sys.executable, Path(__file__).with_name(f"{trainer}_ppo.py")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr
    assert float(re.search(rf"{trainer} against random: ([\d.]+)%", done.stdout)[1]) > 65
