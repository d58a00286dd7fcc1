"""What the solver's critic learns from the solver's own games."""

import numpy as np
import pytest

from war_env import make_agent
from war_env.train.champion import RefitSettings
from war_env.train.muon.refit import _SolverCollector


@pytest.mark.slow
def test_a_turns_target_is_the_mean_of_what_the_seats_then_really_get():
    shape = {"layers": (128, 128, 128), "critic_layers": (128, 128), "observation": "recall"}
    settings = RefitSettings().changed({"opponents": "self", "num_envs": 256, **shape})
    learner, champion = settings.learner([], 0), make_agent("champion-v2")
    learner.start_from(champion.network)
    collector = _SolverCollector(learner, 256 * 40)
    core, slots = collector._core, np.random.default_rng(0).integers(3, size=256)
    expected = collector._expected(champion, np.eye(3)[slots].reshape(-1, 2, 3)).ravel()

    step = core.step_and_reset(slots).step
    got = step.rewards + settings.gamma * champion.value(step.obs) * ~step.terminated
    assert got.std() > 0.05
    np.testing.assert_allclose(expected, got, atol=1e-5)
