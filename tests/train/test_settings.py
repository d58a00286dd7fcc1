"""A user's own settings class, and sizes that no machine could hold."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from tiny_runs import RULES, SMALL, tiny

from war_env import InputError, make_agent
from war_env.train.recipes import make_settings
from war_env.train.settings import Settings, within
from war_env.train.sweep import sweep
from war_env.train.sweep.job import folder_name
from war_env.train.sweep_grid import grid
from war_env.train.training import train

pytestmark = pytest.mark.usefixtures("no_plots")


@dataclass(frozen=True)
class Mine(Settings):
    algo = "mine"

    turns: "int" = 4  # as under `from __future__ import annotations`

    def build(self, env):
        from stable_baselines3 import A2C

        rate = self.falling_rate()
        return A2C(
            "MlpPolicy", env, rate, self.turns, policy_kwargs=self.policy_kwargs(), device="cpu"
        )


def test_a_users_recipe_trains_and_resumes_in_a_league(tmp_path):
    settings = Mine(steps=64, rules=RULES, league=True, snapshot_every=32, **SMALL)
    train(settings, tmp_path)
    run = train(settings.changed({"steps": 128}), tmp_path, resume=True)
    assert (run.steps_taken(), make_agent(run.agent).rules) == (128, RULES)


def test_a_kept_run_is_found_after_its_recipe_gains_a_setting(tmp_path):
    @dataclass(frozen=True)
    class Grown(Mine):
        extra: float = 0.5

    options = {"steps": 32, "rules": RULES, **SMALL}
    name = folder_name(Mine(**options), [b"opponent"])
    train(Mine(**options), tmp_path / name / "seed-0")
    assert folder_name(Grown(**options), [b"opponent"]) != name
    assert folder_name(Grown(**options, seed=7), [b"opponent"], tmp_path) == name
    assert folder_name(Grown(**options, extra=0.6), [b"opponent"], tmp_path) != name
    assert folder_name(Grown(**options), [b"retrained opponent"], tmp_path) != name


@pytest.mark.parametrize(
    ("name", "right", "typed"),
    [
        ("steps", 10**6, [1e6, "1e6", "1,000,000", np.float32(1e6)]),
        ("learning_rate", 3e-4, ["3e-4", np.float64(3e-4)]),
        ("league", True, ["true", "yes", 1, np.True_]),
        ("layers", (32, 32), ["[32,32]", "(32, 32)", "32, 32", ["32", 32.0], np.array([32, 32])]),
        ("opponents", ("saver", "a.npz"), ["['saver', 'a.npz']", ["saver", Path("a.npz")]]),
        ("init", "a.npz", [Path("a.npz")]),
    ],
)
def test_a_setting_is_the_same_whatever_type_carries_it(name, right, typed):
    for value in typed:
        assert repr(getattr(make_settings("ppo", {name: value}), name)) == repr(right)


@pytest.mark.parametrize("kind", [dict, int | None, tuple, tuple[int, str], list[dict]])
def test_a_setting_of_an_unknown_type_is_refused(kind):
    @dataclass(frozen=True)
    class Odd(Settings):
        size: kind = None

    with pytest.raises(TypeError, match="the setting size has the type"):
        Odd()


def test_within_bounds_each_item_of_a_list_in_a_users_recipe():
    @dataclass(frozen=True)
    class Shares(Mine):
        shares: tuple[float, ...] = within((0.5,), 0, 1)

    assert Shares(shares="0, 1").changed({"turns": "1e1"}) == Shares(turns=10, shares=(0.0, 1.0))
    with pytest.raises(InputError, match="shares must be a number from 0 to 1, not 2"):
        Shares(shares=[1, 2])


@pytest.mark.parametrize(
    ("algo", "changes", "message"),
    [
        ("ppo", {"layers": "1000000,1000000"}, "memory"),
        ("muon-ppo", {"critic_layers": "1000000,1000000"}, "memory"),
        ("dqn", {"buffer_size": 1e12}, "memory"),
        ("dqn", {"batch_size": 1e12}, "memory"),
        ("ppo", {"num_envs": 10**10}, "memory"),
        ("ppo", {"num_envs": 10**5, "n_steps": 10**5}, "memory"),
        ("recurrent-ppo", {"lstm_size": 10**6}, "memory"),
        ("ppo", {"layers": [8] * 5000}, "at most 1,000 values"),
        ("ppo", {"layers": range(1, 10**15)}, "at most 1,000 values"),
        ("ppo", {"layers": [8] * 200}, "at most 128 layers"),
        ("ppo", {"layers": 70_000}, "of 65,536 units"),
        ("ppo", {"threads": 4096}, "threads must be"),
        ("muon-ppo", {"n_epochs": 10**12}, "n_epochs must be"),
        ("ppo", {"steps": 1e23}, "steps must be at most"),
        ("ppo", {"score_games": 10**12}, "games"),
    ],
)
def test_a_run_that_is_too_large_is_refused_before_a_folder_is_made(
    algo, changes, message, tmp_path
):
    for start in (train, lambda settings, out: sweep([settings], out)):
        with pytest.raises(InputError, match=message):
            start(tiny(algo, **changes), tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_sweep_that_is_too_large_is_refused(tmp_path):
    for seeds in (range(100_000), range(10**30)):
        with pytest.raises(InputError, match="at most 10,000 runs"):
            sweep([tiny()], tmp_path / "out", seeds)
    with pytest.raises(InputError, match="at most 10,000 runs"):
        grid(["ppo"], dict.fromkeys(["steps", "num_envs", "n_epochs"], range(1, 1000)))
    with pytest.raises(InputError, match="memory"):
        sweep([tiny(buffer_size=10**7, algo="dqn")], tmp_path / "out", range(5000), workers=5000)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("typed", "right"),
    [
        ("0.2", 0.2),
        ("3", 3),
        ("TRUE", True),
        ("none", None),
        ("64,64", (64, 64)),
        ("[0.5]", (0.5,)),
        ("relu", "relu"),
        ("data/a b.npz", "data/a b.npz"),
        ("'3'", "3"),
        (np.int64(1), 1),
        (np.float32(2), 2.0),
        ([1, "a"], (1, "a")),
    ],
)
def test_a_modules_argument_is_read_once_and_comes_back_from_json(typed, right):
    settings = make_settings("muon-ppo", {"module.size": typed, "module": "a:B", "module.b": 1})
    assert repr(settings.values()["module.size"]) == repr(right)
    stored = make_settings("muon-ppo", json.loads(json.dumps(asdict(settings))))
    assert repr(stored.module_args) == repr({"b": 1, "size": right})
    assert len({settings, stored, settings.changed({"module.b": 2})}) == 2


@pytest.mark.parametrize(
    ("algo", "changes", "message"),
    [
        ("ppo", {"module.pull": 1}, "a setting of ppo must be one of .* not 'module.pull'"),
        ("muon-ppo", {"module.pull": 1}, "module.pull needs --set module=FILE:CLASS"),
        ("muon-ppo", {"module": "a:B", "module.pull": "1e999"}, "must be finite numbers"),
        ("muon-ppo", {"module": "a:B", "module.pull": len}, "must be finite numbers"),
        ("muon-ppo", {"module": "a:B", "module_args": "pull=1"}, "each under a name"),
    ],
)
def test_bad_arguments_of_a_module_are_refused(algo, changes, message):
    with pytest.raises(InputError, match=message):
        make_settings(algo, changes)


def test_a_record_that_lacks_a_setting_keeps_the_behaviour_from_before_it(tmp_path):
    @dataclass(frozen=True)
    class Grown(Mine):
        before_it_existed: ClassVar = {"faster": False}
        faster: bool = True

    options = {"steps": 32, "rules": RULES, **SMALL}
    assert train(Mine(**options), tmp_path / "old").settings(Grown).faster is False
    assert train(Grown(**options), tmp_path / "new").settings(Grown).faster is True
