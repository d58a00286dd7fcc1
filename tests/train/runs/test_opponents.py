"""A resumed run meets those that it met, and runs no code that only its files name."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from commands import war_env_prints
from models import new_network
from tiny_runs import RULES, SMALL_FLAGS, contents, progress_in, replace_member, tiny

from war_env import InputError, make_agent, mixture
from war_env.agents.heuristics import STRANGERS
from war_env.train.run_folder import PROGRESS, Run
from war_env.train.runs.opponents import checked_fingerprints
from war_env.train.sweep import sweep
from war_env.train.training import train

RELEASED = Path(__file__).parents[2] / "released"
LOWEST = "def act(obs, masks):\n    return masks.argmax(1)\n"
HIGHEST = "def act(obs, masks):\n    return masks.sum(1) - 1\n"
DRAWING = (
    "import numpy as np\n\nrng = np.random.default_rng()\n\n\n"
    "def act(obs, masks):\n    return rng.integers(masks.sum(1))\n"
)
NET = """
from torch import nn


class Net(nn.Module):
    def __init__(self, size, actions):
        super().__init__()
        self.policy, self.value = nn.Linear(size, actions), nn.Linear(size, 1)

    def forward(self, obs):
        return self.policy(obs), self.value(obs)
"""

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("theirs", None)


def write_theirs(source):
    """As a new process would find it."""
    Path("theirs.py").write_text(source)
    sys.modules.pop("theirs", None)


def edit_record(run, **settings):
    record = run.read_record()
    record["settings"] |= settings
    run.record.write_text(json.dumps(record))


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        ({"opponents": ["saver", "theirs.py:act"]}, "--opponent saver --opponent theirs.py:act"),
        ({"opponents": "saver,theirs:act"}, "--opponent saver --opponent theirs:act"),
        ({"init": "theirs.py:act"}, "--set init=theirs.py:act"),
        ({"module": "theirs.py:act"}, "--set module=theirs.py:act"),
    ],
)
def test_code_that_only_the_record_names_never_runs(stored, words):
    run = train(tiny("muon-ppo", steps=64), "run")
    for file in (run.checkpoint, run.model, run.agent):
        file.unlink()
    edit_record(run, **stored)
    write_theirs(f"open('ran', 'w').close()\n{LOWEST}")
    before = contents(run.folder)
    for resume in (
        lambda: war_env_prints("train", "--out", "run", "--resume"),
        lambda: war_env_prints("train", "--out", "run", "--auto-resume", "--steps", 128),
        lambda: train(run.settings(), "run", resume=True),
        lambda: train(replace(run.settings(), seed=1), "other"),
        lambda: sweep([run.settings()], "sweep"),
    ):
        with pytest.raises(
            InputError, match=f"never imported: if you trust it, give {words} again"
        ):
            resume()
    assert (Path("ran").exists(), contents(run.folder)) == (False, before)


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        (LOWEST, f"# A comment.\n{LOWEST}", True),
        (LOWEST, HIGHEST, False),
        (LOWEST, DRAWING, False),
        (DRAWING, DRAWING, True),
        (DRAWING, DRAWING.replace("masks.sum(1)", "masks[:, :2].sum(1)"), False),
    ],
    ids=["a comment", "other play", "now random", "random", "other random"],
)
def test_code_that_is_named_again_is_met_unless_it_has_changed(first, second, is_same):
    write_theirs(first)
    line = ["train", "--out", "run", "--auto-resume", "--opponent", "theirs.py:act", *SMALL_FLAGS]
    war_env_prints(*line, "--steps", 64)
    write_theirs(second)
    if not is_same:
        before = contents(Path("run"))
        with pytest.raises(InputError, match=r"is not the agent .*--allow-changed-opponents"):
            war_env_prints(*line, "--steps", 128)
        assert contents(Path("run")) == before
        war_env_prints(*line, "--steps", 64, "--allow-changed-opponents")
    war_env_prints(*line, "--steps", 128)
    assert Run("run").steps_taken() == 128


def test_a_replaced_file_or_a_function_under_a_heuristics_name_is_refused():
    (network := new_network(RULES)).save("rival.npz")
    run = train(tiny(opponents=["rival.npz", "saver"]), "run")
    checked_fingerprints(run, [make_agent("rival.npz"), make_agent("saver", RULES)])
    replace(network, activation="ReLU").save("rival.npz")
    with pytest.raises(InputError, match=r"'rival\.npz' is not the agent that the run in run met"):
        train(run.settings(), "run", resume=True)
    for other in (lambda o, m: m.argmax(1), "lowest"):
        for name in ("saver", "rival.npz"):
            with pytest.raises(InputError, match=f"'{name}' is not the agent"):
                checked_fingerprints(run, [make_agent(other, RULES, name=name)])
    train(run.settings(), "run", resume=True, same_opponents=False)


def test_agents_of_one_name_each_get_a_curve():
    lowest, highest = lambda o, m: m.argmax(1), lambda o, m: m.sum(1) - 1
    run = train(tiny(), "run", opponents=[lowest, highest, lowest])
    assert list(progress_in(run.checkpoint)["scores"][-1]["scores"]) == ["<lambda>", "<lambda> (2)"]


@pytest.mark.slow
@pytest.mark.parametrize("league", [False, True])
@pytest.mark.parametrize("algo", ["muon-ppo", "ppo"])
def test_a_mixture_is_met_by_its_weights(algo, league):
    turns = np.zeros(3)

    def counted(index):
        def act(obs, masks):
            turns[index] += len(obs)
            return masks.argmax(1)

        return act

    def between_updates(steps, _):
        seen.append(turns.copy())

    seen, mixed = [], mixture([counted(index) for index in range(3)], [3, 1, 0], rules=RULES)
    settings = tiny(algo, steps=3 * 8192, num_envs=1024, league=league)
    run = train(settings, "run", opponents=[mixed], progress=between_updates)
    met = seen[-2] - seen[0]  # in training alone
    assert (met[0] / met.sum(), met[2]) == (pytest.approx(0.75, abs=0.08), 0)
    progress = progress_in(run.checkpoint)
    assert list(progress["scores"][-1]["scores"]) == ["mixture"]
    assert not league or all(member["games"] for member in progress["league"])


def test_a_mixture_is_known_by_its_weights_and_does_not_hide_a_stranger():
    stranger = next(iter(STRANGERS))
    members = ["saver", make_agent(stranger, RULES, name="friend")]
    run = train(tiny(steps=64), "run", opponents=[mixture(members, [99, 1])])
    assert stranger in make_agent(run.agent).facts.trained_against
    train(tiny(), "run", resume=True, opponents=[mixture(members, [99, 1])])
    with pytest.raises(InputError, match="'mixture' is not the agent"):
        train(tiny(), "run", resume=True, opponents=[mixture(members, [98, 2])])


def test_a_run_records_the_champions_version():
    settings = tiny(steps=64, rules={}, opponents="champion", score_games=2)
    for opponents in (None, [make_agent("champion")], ["champion-v2"]):
        run = train(settings, "run", resume="auto", opponents=opponents)
        assert run.read_record()["settings"]["opponents"] == ["champion-v2"]
    assert make_agent(run.agent).facts.trained_against == ("champion-v2",)


@pytest.mark.parametrize(
    ("stored", "ranks", "observation", "opponent", "init"),
    [
        ("56e6bf5/league-run", {}, "memory", "champion-v0", "champion-v0"),
        ("f02f2b5/muon-run", {}, "memory", "champion-v1", "champion-v1"),
        ("f02f2b5/muon-run", {"ranks": 1}, "memory", "champion-v2", "champion-v1"),
        ("f02f2b5/muon-run", {"ranks": 1}, "recall", "champion-v2", "champion-v2"),
    ],
)
def test_champion_in_an_earlier_releases_run_is_the_one_it_meant(
    stored, ranks, observation, opponent, init
):
    run = Run(shutil.copytree(RELEASED / stored, "run"))
    record = run.read_record()
    record["starts"][0] |= ranks  # the key that d44fe47 added
    run.record.write_text(json.dumps(record))
    edit_record(run, opponents=["champion", "saver"], init="champion", observation=observation)
    if "self_share" in record["settings"]:
        edit_record(run, self_share=0.8)
    assert (run.settings().opponents[0], run.settings().init) == (opponent, init)


@pytest.mark.slow
def test_the_line_that_started_such_a_run_goes_on_with_its_champion_and_its_curve():
    run = Run(shutil.copytree(RELEASED / "56e6bf5/league-run", "run"))
    edit_record(run, opponents=["champion"], rules={})
    progress = progress_in(run.checkpoint)
    progress["league"].pop()  # a past version, which was made for the rules as they were
    replace_member(run.checkpoint, PROGRESS, json.dumps(progress).replace('"saver"', '"champion"'))
    for steps in (192, 256):
        line = ["--auto-resume", "--opponent", "champion", "--steps", steps]
        war_env_prints("train", "--out", "run", *line)
    after = progress_in(run.checkpoint)
    assert [list(at["scores"]) for at in after["scores"]] == [["champion-v0"]] * 3
    assert after["league"][0]["name"] == "champion-v0"
    assert "champion-v2" not in make_agent(run.agent).facts.trained_against


def test_a_record_cannot_make_champion_stand_for_code():
    run = train(tiny(steps=64), "run")
    run.record.write_text(json.dumps(run.read_record() | {"champion": "theirs.py:act"}))
    with pytest.raises(InputError, match="champion must be one of"):
        train(tiny(opponents="champion"), "run", resume=True)


@pytest.mark.slow
def test_a_module_that_no_longer_plays_as_its_agent_is_refused_and_nothing_changes():
    line = ["train", "--out", "run", "--algo", "muon-ppo", "--set", "module=theirs.py:Net"]
    write_theirs(NET)
    war_env_prints(*line, *SMALL_FLAGS, "--steps", 64)
    before = contents(Path("run"))
    write_theirs(NET.replace("self.policy(obs)", "-self.policy(obs)"))
    for steps in (64, 128):
        with pytest.raises(InputError, match=r"module theirs\.py:Net"):
            war_env_prints(*line, "--resume", "--steps", steps)
    assert contents(Path("run")) == before
