"""What the `-v0` ids give a learner, pinned. A change that fails here needs a new version.

Running this file writes the trace again.
"""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

IDS = ["war_env:ArnesonWar-v0", "war_env:ArnesonThreeWars-v0"]
PINNED = Path(__file__).with_name("v0_trace.json")
GAMES, STEPS = 12, 600


def trace(env_id):
    """Sums over many games, with weights that differ so that moved values do not cancel."""
    env = gym.make_vec(env_id, GAMES)
    obs, info = env.reset(seed=0)
    first, totals, paid, endings = obs[0].tolist(), np.zeros(obs.shape[1]), 0.0, []
    for step in range(STEPS):
        # Mostly as `saver` plays, which makes for long games.
        actions = np.where(env.decode(obs).at_war, 2, (np.arange(GAMES) + step) % 7 // 6)
        obs, rewards, terminated, _, info = env.step(actions)
        weights = 1 + (np.arange(GAMES) + 3 * step) % 5
        totals += weights @ obs.astype(np.float64)
        paid += weights @ rewards
        for row in np.flatnonzero(terminated).tolist():
            keys = ("opponent_index", "result", "at_limit")
            endings.append(" ".join(map(str, [step, row, *(int(info[key][row]) for key in keys)])))
    return {"first": first, "totals": totals.tolist(), "paid": paid, "endings": endings}


@pytest.mark.parametrize("env_id", IDS)
def test_the_games_observations_and_rewards_are_unchanged(env_id):
    found, pinned = trace(env_id), json.loads(PINNED.read_text())[env_id]
    assert found["endings"] == pinned["endings"]
    assert found["paid"] == pytest.approx(pinned["paid"], abs=1e-6)
    # Processors may round float32 differently.
    assert found["first"] == pytest.approx(pinned["first"], abs=1e-6)
    assert found["totals"] == pytest.approx(pinned["totals"], abs=0.02)


if __name__ == "__main__":
    PINNED.write_text(json.dumps({env_id: trace(env_id) for env_id in IDS}) + "\n")
