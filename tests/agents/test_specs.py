"""The documented calls pass a user's strict mypy, and wrong ones do not."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SNIPPET = """
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import war_env
from war_env.engine.layout import View
from war_env.envs.single import WarEnv
from war_env.envs.vector import WarVectorEnv


def batch(obs: NDArray[np.float32], masks: NDArray[np.bool_]) -> NDArray[np.int64]:
    return np.zeros(len(obs), np.int64)


@war_env.heuristic
def cautious(view: View) -> int:
    return 0


class Rotator:
    def predict(self, obs: NDArray[np.float32], state: Any = None) -> tuple[list[int], Any]:
        return [0] * len(obs), state


env = WarEnv(opponent=["saver", batch, cautious, Rotator(), Rotator, Path("agent.npz")])
obs, info = env.reset(seed=0)
agent: war_env.Agent = env.make_agent("champion", deterministic=True)
action, state = war_env.make_agent(agent, name="mine").predict(obs, deterministic=True)
best: int = int(agent.probabilities(obs).argmax())
WarVectorEnv(2).set_opponent(war_env.policy(lambda obs: obs[:, :3], masked=True))
print(env.decode(obs).hand, agent.to_torch(), agent.rules.hand_size)

war_env.make_agent(42)  # wrong
war_env.make_agent(lambda: 0)  # wrong
war_env.make_agent("saver").predcit(obs)  # wrong
env.make_agent("saver", deterministic="yes")  # wrong
text: str = agent.probabilities(obs)  # wrong
"""


@pytest.mark.slow
def test_a_users_code_is_checked_by_our_types(tmp_path):
    (tmp_path / "user.py").write_text(SNIPPET)
    # Following torch and SB3 would take a minute.
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nstrict = True\nfollow_imports = silent\nmypy_path = {ROOT}\n"
        "[mypy-torch.*,stable_baselines3.*,sb3_contrib.*,numba.*,pygame.*,rich.*,PIL.*,pandas.*]\n"
        "follow_imports = skip\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "user.py"], cwd=tmp_path, capture_output=True, text=True
    )
    wrong = {str(n) for n, line in enumerate(SNIPPET.split("\n"), 1) if line.endswith("# wrong")}
    assert set(re.findall(r"user\.py:(\d+): error", done.stdout)) == wrong, (
        done.stdout + done.stderr
    )
