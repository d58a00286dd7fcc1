"""Agents, runs, sweeps and reports that earlier releases wrote go on working."""

import json
import shlex
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from commands import war_env_prints
from tiny_runs import SMALL_FLAGS, contents, progress_in, tensors_in, updates_in

from war_env import Rules, best_response, exact_score, make_agent, record
from war_env.train.run_folder import Run

SWEEP = ["sweep", "--out", "sweep", "--games", 20, "--steps", 128, *SMALL_FLAGS]
SWEEP += ["--opponent", "saver", "--opponent", "dense.npz", "--workers", 1]
SHORT = Rules(max_turns=12)


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Goes into a copy of a release's files."""
    released = Path(__file__).with_name("released")
    return lambda release: monkeypatch.chdir(shutil.copytree(released / release, tmp_path / "copy"))


@pytest.mark.parametrize(
    ("release", "file", "name"),
    [
        ("56e6bf5", "dense.npz", "dense"),
        ("56e6bf5", "recurrent.npz", "recurrent"),
        ("56e6bf5", "league-run/model.zip", "dense"),
        ("f02f2b5", "muon-run", "muon"),
        ("f02f2b5", "muon-run/model.zip", "muon"),
        ("f02f2b5", "muon-run/checkpoint.zip", "muon"),
        ("d44fe47", "critic-run", "critic-run"),
        ("d44fe47", "critic-run/model.zip", "critic-run"),
        ("d44fe47", "module-run", "module-run"),
        ("d44fe47", "module-run/checkpoint.zip", "module-run"),
        ("d44fe47", "exported.onnx", "exported.onnx"),
        ("d44fe47", "softmax.onnx", "softmax.onnx"),
    ],
)
def test_an_agent_gives_the_same_probabilities(enter, release, file, name):
    enter(release)
    with np.load("probabilities.npz") as then:
        now = make_agent(file).probabilities(then["obs"])
        np.testing.assert_allclose(now, then[name], atol=1e-6)


@pytest.mark.parametrize(
    ("file", "meaning", "met"),
    [
        ("critic-run", ("outcome", 0.99), ("always-middle", "saver")),
        ("module-run", ("lead", 0.995), ("sheds-pairs",)),
        ("exported.onnx", ("outcome", 0.99), ()),
    ],
)
def test_an_agent_keeps_its_critic_its_rules_and_its_opponents(enter, file, meaning, met):
    enter("d44fe47")
    agent = make_agent(file)
    with np.load("probabilities.npz") as then:
        np.testing.assert_allclose(agent.value(then["obs"]), then[f"value of {file}"], atol=1e-6)
    assert (agent.critic.reward, agent.critic.gamma) == meaning
    assert (agent.rules, agent.facts.trained_against) == (SHORT, met)


def test_a_zip_in_a_run_has_the_runs_rules_and_opponents(enter):
    enter("56e6bf5")
    agent = make_agent("league-run/model.zip")
    assert (agent.rules, agent.facts.trained_against) == (SHORT, ("saver",))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "words"), [("critic-run", []), ("module-run", ["--set", "module=nets.py:Net"])]
)
def test_a_run_with_a_critic_or_a_module_goes_on(enter, folder, words):
    enter("d44fe47")
    before, met = progress_in(Run(folder).checkpoint), make_agent(folder).facts.trained_against
    war_env_prints("train", "--out", folder, "--resume", "--steps", 192, *words)
    after = progress_in(Run(folder).checkpoint)
    assert (after["steps"], after["scores"][:-1]) == (192, before["scores"])
    assert make_agent(folder).facts.trained_against == met


@pytest.mark.slow
def test_a_grade_is_made_again_by_its_command(enter):
    enter("d44fe47")
    then = json.loads(Path("grade.json").read_text())
    war_env_prints(*shlex.split(then["options"]["command"])[1:], "--json", "now.json")
    now = json.loads(Path("now.json").read_text())
    assert [each["opponent"] for each in now["matchups"]] == [
        each["opponent"] for each in then["matchups"]
    ]
    assert_has(now["matchups"][:17], then["matchups"][:17])  # no network's rounding moves these
    assert now["grades"][0].keys() >= then["grades"][0].keys()


@pytest.mark.parametrize("name", ["champion-v0", "champion-v1"])
def test_a_champion_gives_the_same_probabilities(enter, name):
    enter("f02f2b5")
    with np.load("probabilities.npz") as then:
        now = make_agent(name, SHORT, allow_other_rules=True).probabilities(then["obs"])
        np.testing.assert_allclose(now, then[name], atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "folder", "steps", "more_updates"),
    [("56e6bf5", "league-run", 192, 2), ("f02f2b5", "muon-run", 256, 1)],
)
def test_a_run_goes_on_with_its_optimiser_scores_and_league(
    enter, release, folder, steps, more_updates
):
    enter(release)
    run = Run(folder)
    before, updates = progress_in(run.checkpoint), updates_in(run.checkpoint)
    war_env_prints("train", "--out", folder, "--resume", "--steps", steps)
    after = progress_in(run.checkpoint)
    assert (after["steps"], after["scores"][:-1]) == (steps, before["scores"])
    names, names_before = ([member["name"] for member in at["league"]] for at in (after, before))
    assert "past-64" in names_before
    assert names[: len(names_before)] == names_before
    assert updates_in(run.checkpoint) == updates + more_updates


def muon_state(file):
    with zipfile.ZipFile(file) as archive, np.load(archive.open("war_env/muon.npz")) as arrays:
        return dict(arrays)


@pytest.mark.slow
def test_a_muon_run_is_opened_whole(enter):
    """Its weights, their average and the optimiser's moments are all saved again as they were."""
    enter("f02f2b5")
    run = Run("muon-run")
    before = muon_state(run.checkpoint)
    run.model.unlink()  # as if it was stopped just before its end
    run.agent.unlink()
    war_env_prints("train", "--out", "muon-run", "--resume")
    np.testing.assert_equal(muon_state(run.model), before)


@pytest.mark.slow
@pytest.mark.parametrize("keep", [True, False])
def test_a_new_run_starts_from_a_muon_runs_actor_and_critic(enter, keep):
    enter("f02f2b5")
    still = ["muon_rate=0", "learning_rate=0", "critic_layers=8,8", f"keep_critic={keep}"]
    small = ["num_envs=8", "n_steps=8", "score_points=1", "score_games=4", "threads=1"]
    war_env_prints(
        *("train", "--algo", "muon-ppo", "--init", "muon-run", "--out", "next", "--seed", 1),
        *("--steps", 64, "--opponent", "saver", "--rule", "max_turns=12"),
        *(word for setting in still + small for word in ("--set", setting)),
    )
    then, now = (tensors_in(Run(name).model, "policy.pth") for name in ("muon-run", "next"))
    changed = {name for name in then if not np.allclose(then[name], now[name], atol=1e-6)}
    assert changed == (set() if keep else {name for name in then if "value_net" in name})


def test_a_solution_scores_the_same(enter):
    enter("f02f2b5")
    rules = Rules.tiny().changed({"max_turns": 2})
    assert exact_score("solution.npz", "saver", rules) == pytest.approx(0.8239116, abs=1e-6)
    assert best_response("solution.npz", rules).score == pytest.approx(0.5026540, abs=1e-6)


def test_a_recording_is_made_again_from_what_it_says_of_itself(enter):
    enter("f02f2b5")
    with np.load("recording.npz") as file:
        then = dict(file)
    about = json.loads(str(then.pop("about")))
    match = {name: about[name] for name in ("agent", "opponent", "games", "seed", "observation")}
    record(**match, rules=about["rules"]).save("now.npz")
    with np.load("now.npz") as now:
        assert_has(json.loads(str(now["about"])), about)
        for name, array in then.items():
            np.testing.assert_array_equal(now[name], array, strict=True)


def test_a_comparison_is_made_again_by_its_command(enter):
    enter("f02f2b5")
    then = json.loads(Path("comparison.json").read_text())
    war_env_prints(*shlex.split(then["options"]["command"])[1:], "--json", "now.json")
    now = json.loads(Path("now.json").read_text())
    low, high = then["differences"][0].pop("interval")  # it covered too little with so few runs
    assert now["differences"][0]["interval"][0] < low < high < now["differences"][0]["interval"][1]
    assert_has(now, then)


def assert_has(now, then):
    """A later release may add fields."""
    if isinstance(then, dict):
        for name in then.keys() - {"version"}:
            assert_has(now[name], then[name])
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_has(*pair)
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then)


@pytest.mark.slow
def test_an_exploiter_goes_on_as_it_began(enter):
    enter("56e6bf5")
    words = ["exploit", "dense.npz", "--out", "exploit-run", "--resume", "--rule", "max_turns=12"]
    words += ["--method", "learn"]
    assert "It started fresh." in " ".join(
        war_env_prints(*words, "--games", 20, "--json", "now.json").split()
    )
    now, then = (json.loads(Path(name).read_text()) for name in ("now.json", "exploit.json"))
    assert now["options"]["algo"] == "ppo"
    assert now["matchups"][0].items() >= then["matchups"][0].items()


@pytest.mark.slow
def test_a_sweep_keeps_its_runs_and_their_folder_though_the_recipe_has_grown(enter):
    enter("56e6bf5")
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
