"""Each example runs as a user would run it, and shows what it sets out to show."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
SHOWS = {
    "cleanrl_self_play.py": r"self-play against random: ([7-9]\d|100)\.\d%",
    "minari_dataset.py": r"100 episodes, (\d+) steps, of the \1 rows recorded",
    "own_policy.py": r"(poacher against \w+: [\d.]+% .*\n){6}",
    "pettingzoo_self_play.py": r"In a war: .* highest ([6-9]\d|100)%",
    "random_rollout.py": r"result ([+-]\d), return \1",
    "register_variant.py": r"Discrete\(5\).*face_down=1.*wars_to_win=3.*\n64 games",
    "sb3_ppo.py": r"against random: ([7-9]\d|100)\.\d%",
}


@pytest.mark.parametrize("example", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_an_example_runs(example, tmp_path):
    command = [sys.executable, EXAMPLES / example]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert re.search(SHOWS[example], done.stdout), done.stdout
