"""Agents, runs and sweeps that the released main wrote go on working."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import war_env_prints
from tiny_runs import SMALL_FLAGS, contents, progress_in, updates_in

from war_env import make_agent
from war_env.train.runs.folder import Run

SWEEP = ["sweep", "--out", "sweep", "--games", 20, "--steps", 128, *SMALL_FLAGS]
SWEEP += ["--opponent", "saver", "--opponent", "dense.npz", "--workers", 1]


@pytest.fixture(autouse=True)
def own_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("released"), tmp_path / "copy"))


@pytest.mark.parametrize(
    ("file", "name"),
    [("dense.npz", "dense"), ("recurrent.npz", "recurrent"), ("league-run/model.zip", "dense")],
)
def test_an_agent_gives_the_same_probabilities(file, name):
    with np.load("probabilities.npz") as then:
        now = make_agent(file).probabilities(then["obs"])
        np.testing.assert_allclose(now, then[name], atol=1e-6)


def test_a_run_goes_on_with_its_optimiser_scores_and_league():
    run = Run("league-run")
    before, updates = progress_in(run.checkpoint), updates_in(run.checkpoint)
    war_env_prints("train", "--out", "league-run", "--resume", "--steps", 192)
    after = progress_in(run.checkpoint)
    assert (after["steps"], after["scores"][:-1]) == (192, before["scores"])
    assert after["league"][len(before["league"]) - 1]["name"] == "past-64"
    assert updates_in(run.checkpoint) == updates + 2


def test_an_exploiter_goes_on_as_it_began():
    words = ["exploit", "dense.npz", "--out", "exploit-run", "--resume", "--rule", "max_turns=12"]
    assert "It started fresh." in " ".join(
        war_env_prints(*words, "--games", 20, "--json", "now.json").split()
    )
    now, then = (json.loads(Path(name).read_text()) for name in ("now.json", "exploit.json"))
    assert now["options"]["algo"] == "ppo"
    assert now["matchups"][0].items() >= then["matchups"][0].items()


def test_a_sweep_keeps_its_runs_and_their_folder_though_the_recipe_has_grown():
    (folder,) = Path("sweep").glob("ppo-*")
    kept = contents(folder / "seed-0")
    assert "init" not in json.loads(kept["run.json"])["settings"]
    war_env_prints(*SWEEP, "--seeds", 2)
    assert list(Path("sweep").glob("ppo-*")) == [folder]
    assert contents(folder / "seed-0") == kept
    (setting,) = json.loads(Path("sweep/sweep.json").read_text())["settings"]
    assert [run["folder"] for run in setting["runs"]] == [
        f"{folder.name}/seed-{seed}" for seed in (0, 1)
    ]
