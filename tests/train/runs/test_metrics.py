"""A run's metrics reach TensorBoard, `metrics.csv` and `on_metrics` alike."""

import math
import time

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tiny_runs import metrics_in, tiny

from war_env import InputError, Rules, make_agent
from war_env.train.recipes import RECIPES
from war_env.train.run_folder import Run
from war_env.train.runs.metrics import Meter
from war_env.train.runs.ranks import Ranks
from war_env.train.training import train

pytestmark = pytest.mark.usefixtures("no_plots")

OF_ALL = {"steps", "time/fps", "rollout/ep_len_mean", "rollout/limit_share", "score/saver"}
OF_PPO = {
    *("train/policy_gradient_loss", "train/value_loss", "train/entropy", "train/approx_kl"),
    *("train/clip_fraction", "train/explained_variance"),
}
OWN = {"dqn": {"train/loss"}, "muon-ppo": {*OF_PPO, "train/grad_norm"}}


@pytest.mark.parametrize("algo", RECIPES)
def test_every_recipe_reports_the_same_rows_in_three_ways(algo, tmp_path):
    seen = []
    run = train(tiny(algo, rules=Rules(max_turns=3)), tmp_path, on_metrics=seen.append)
    assert seen == metrics_in(run)
    assert [row["steps"] for row in seen] == ([*range(8, 129, 8)] if algo == "dqn" else [64, 128])
    assert set(seen[-1]) >= OF_ALL | OWN.get(algo, OF_PPO)
    assert 3 <= seen[-1]["rollout/ep_len_mean"] < 4.5, "a war at the limit is played out"
    assert seen[-1]["rollout/limit_share"] == 1
    if algo != "dqn":
        assert seen[0]["train/entropy"] == pytest.approx(math.log(3), abs=0.4), "not an update late"
    logs = EventAccumulator(str(run.tensorboard)).Reload()
    for name in set(seen[-1]) - {"steps"}:
        assert [(event.step, event.value) for event in logs.Scalars(name)] == [
            (row["steps"], np.float32(row[name])) for row in seen if name in row
        ]


def test_the_rate_is_of_the_steps_since_the_last_row(monkeypatch):
    monkeypatch.setattr(time, "perf_counter", lambda: now)
    now = 10.0
    meter = Meter(Ranks(), 1000)
    meter.note(1100, {"loss": 1})
    now = 12.0
    assert meter.read(1100) == {"loss": 1, "time/fps": 50}
    now = 16.0
    assert meter.read(1200) == {"time/fps": 25}


@pytest.mark.parametrize("algo", ["muon-ppo", "ppo", "dqn"])
def test_true_stops_a_run_with_its_agent_saved_and_a_resume_goes_on(algo, tmp_path):
    def stop(metrics):
        seen.append(metrics["steps"])
        return np.int64(metrics["steps"]) >= 64

    settings, seen = tiny(algo, steps=192), []
    run = train(settings, tmp_path, on_metrics=stop)
    assert (run.steps_taken(), seen.count(64), max(seen)) == (64, 1, 64)
    assert [row["steps"] for row in metrics_in(run)] == seen
    assert "score/saver" in metrics_in(run)[-1]
    assert run.read_record()["starts"][-1]["stopped_at"] == 64
    assert make_agent(run.agent).rules == settings.rules
    assert train(settings, tmp_path, resume=True, on_metrics=len).steps_taken() == 192


def test_an_error_in_on_metrics_is_raised_once_the_run_is_saved(tmp_path):
    with pytest.raises(KeyError, match="score/nobody"):
        train(tiny(), tmp_path, on_metrics=lambda metrics: metrics["score/nobody"])
    assert (Run(tmp_path).steps_taken(), Run(tmp_path).agent.exists()) == (64, True)


@pytest.mark.parametrize("name", ["on_metrics", "progress"])
def test_what_cannot_be_called_is_refused(name, tmp_path):
    with pytest.raises(InputError, match=f"{name} must be a function, not 'wandb'"):
        train(tiny(), tmp_path / "run", **{name: "wandb"})
    assert not list(tmp_path.iterdir())
