"""Which runs a sweep makes, and how each is named and packed."""

import dataclasses
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from models import new_network
from tiny_runs import RULES, tiny

from war_env import InputError, Rules, evaluate
from war_env.train.run_folder import Run
from war_env.train.sweep import sweep
from war_env.train.sweep.job import Job, Packed, folder_name
from war_env.train.sweep_grid import grid, labels


def test_a_field_reaches_the_recipes_that_have_it_and_repeats_collapse():
    axes = {"gamma": [0.9, 0.5, 0.9], "ent_coef": [0, 0.1], "layers": ["4,4"]}
    variants = grid(["ppo", "dqn", "PPO"], axes)
    assert labels(variants) == [
        *(f"ppo gamma={gamma} ent_coef={weight}" for gamma in (0.9, 0.5) for weight in (0.0, 0.1)),
        *(f"dqn gamma={gamma}" for gamma in (0.9, 0.5)),
    ]
    assert {variant.layers for variant in variants} == {(4, 4)}
    games = grid(["ppo"], {"rules": [Rules(), {"face_down": 1}]})
    assert labels(games) == ["ppo rules=arneson", "ppo rules=face_down:1"]


def test_a_modules_argument_is_an_axis_for_the_settings_that_have_a_module():
    axes = {"module": ["", "nets.py:Net"], "module.pull": ["0.1", 0.2, "none"]}
    variants = grid(["muon-ppo", "dqn"], axes)
    assert labels(variants) == [
        "muon-ppo module=",
        *(f"muon-ppo module=nets.py:Net module.pull={pull}" for pull in (0.1, 0.2, None)),
        "dqn",
    ]
    assert variants[1].module_args == {"pull": 0.1}
    assert len({folder_name(variant, []) for variant in variants}) == 5
    for algo, cause in (("muon-ppo", "needs --set module="), ("dqn", "a setting of dqn")):
        with pytest.raises(InputError, match=cause):
            grid([algo], {"module.pull": [0.1]})


def test_an_axis_may_be_an_array():
    variants = grid(["ppo"], {"gamma": np.linspace(0.5, 1, 3), "steps": np.logspace(3, 3, 1)})
    assert [(each.gamma, each.steps) for each in variants] == [(0.5, 1000), (0.75, 1000), (1, 1000)]


@pytest.mark.parametrize("values", [[], "64", 64, np.array(64), np.array([])])
def test_an_axis_is_a_list(values):
    with pytest.raises(InputError, match="layers needs a list"):
        grid(["ppo"], {"layers": values})


@pytest.mark.parametrize(
    "bad", [{"variants": []}, {"seeds": []}, {"seeds": 3}, {"games": 0}, {"workers": 0}]
)
def test_a_sweep_of_nothing_is_refused(bad, tmp_path):
    with pytest.raises(InputError, match=r"neither empty|whole number"):
        sweep(**{"variants": [tiny()], "out": tmp_path / "out"} | bad)
    assert not (tmp_path / "out").exists()


def test_a_folder_is_named_by_the_settings_and_the_opponents_weights(tmp_path):
    file, network = tmp_path / "rival.npz", new_network(RULES)

    def folder(games=2, **changes):
        return Job.packed(tiny(opponents=[file], **changes), games, tmp_path).folder

    network.save(file)
    first = folder()
    assert folder(games=4, seed=7) == first.replace("seed-0", "seed-7")
    assert folder(gamma=0.5) != first
    doubled = tuple((2 * weights, biases) for weights, biases in network.dense)
    dataclasses.replace(network, dense=doubled).save(file)
    assert folder() != first


@pytest.mark.parametrize("name", ["rival.npz", "packed_a:play", "code/packed_b.py:play", "counter"])
def test_an_opponent_plays_the_same_where_its_file_is_not(name, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for folder in ("here/code", "there"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "here")
    new_network(RULES).save("rival.npz")
    for file in ("packed_a.py", "code/packed_b.py"):
        Path(file).write_text("def play(obs, masks):\n    return masks.sum(1) // 2\n")
    expected = evaluate("saver", name, 40, rules=RULES, per_game=True)
    parcel = pickle.dumps(Packed.agent(name, RULES))

    (tmp_path / "here").rename(tmp_path / "gone")
    monkeypatch.delitem(sys.modules, "packed_a", raising=False)
    monkeypatch.chdir(tmp_path / "there")
    agent = pickle.loads(parcel).unpacked(RULES, Path.cwd())
    found = evaluate("saver", agent, 40, rules=RULES, per_game=True)
    assert found == expected
    np.testing.assert_array_equal(found.results, expected.results)


def test_earlier_defaults_are_those_that_a_released_run_recorded():
    stored = Run(Path(__file__).parents[1] / "released/d44fe47/critic-run").settings()
    given = "steps rules opponents layers critic_layers reward gamma num_envs n_steps threads"
    axes = {at: [getattr(stored, at)] for at in (*given.split(), "score_points", "score_games")}
    assert grid(["muon-ppo"], axes, earlier_defaults=True) == [stored]
