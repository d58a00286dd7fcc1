"""Each example runs as a script, and shows what it sets out to show.

They run in the test's own process, since importing torch takes longer than most of them.
"""

import os
import re
import runpy
import sys
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import pytest

from war_env.train.muon_ppo import MuonPPOSettings

EXAMPLES = Path(__file__).parents[1] / "examples"
SHOWS = {
    "central_critic.py": r"best response scores [56]\d\.\d%",  # it scores 75% against `random`
    "cleanrl_self_play.py": r"self-play against random: ([7-9]\d|100)\.\d%",
    "minari_dataset.py": r"100 episodes, (\d+) steps, of the \1 rows recorded",
    "mirror_descent.py": r"best response scores [56]\d\.\d%",
    "monte_carlo_planner.py": r"monte_carlo against saver: ([6-9]\d|100)\.\d%",
    "networks.py": "^$",
    "optuna_search.py": r"best mean score: [\d.]+% with {'muon_rate': 0\.\d+, 'ent_coef'",
    "own_policy.py": r"(poacher against \w+: [\d.]+% .*\n){6}",
    "pettingzoo_self_play.py": r"In a war: .* highest ([6-9]\d|100)%",
    "psro.py": r"round 2: a best response scores [5-9]\d\.\d%",
    "random_rollout.py": r"result ([+-]\d), return \1",
    "register_variant.py": r"Discrete\(5\).*face_down=1.*wars_to_win=3.*\n64 games",
    "sb3_ppo.py": r"against random: ([7-9]\d|100)\.\d%",
}
STEPS = {
    "central_critic.py": ["200000"],
    "cleanrl_self_play.py": ["150000"],  # 100,000 already score 80% to 90%
    "mirror_descent.py": ["200000"],
    "optuna_search.py": ["1", "2"],
    "psro.py": ["60000", "2"],
}


@pytest.mark.slow
@pytest.mark.parametrize("example", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_an_example_runs(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [example, *STEPS.get(example, ())])
    with mock.patch.dict(os.environ), mock.patch.dict(gymnasium.registry):
        os.environ.pop("MINARI_DATASETS_PATH", None)
        made = runpy.run_path(str(EXAMPLES / example), run_name="__main__")
    assert re.search(SHOWS[example], capsys.readouterr().out)
    if example == "minari_dataset.py":
        assert_its_env_pays_as_its_episodes_do(made["dataset"])
    if example == "psro.py":
        payoffs = np.array([[0, -1, 2], [1, 0, -3], [-2, 3, 0]])
        assert made["equilibrium"](payoffs) == pytest.approx([1 / 2, 1 / 3, 1 / 6], abs=0.01)
    if example == "networks.py":
        for name in ("MLP", "GRU", "Attention"):
            MuonPPOSettings(module=f"{EXAMPLES / example}:{name}").check()


def assert_its_env_pays_as_its_episodes_do(dataset):
    env = dataset.recover_environment()
    env.reset(seed=0)
    paid, over = [], False
    while not over:
        _, reward, over, *_ = env.step(0)
        paid.append(reward)
    for rewards in (paid, dataset[0].rewards):
        assert not any(rewards[:-1])
        assert abs(rewards[-1]) == 1
