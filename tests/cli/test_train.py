"""`war-env train`, and what all the commands that train have in common."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from commands import war_env_prints
from tiny_runs import RULES, SMALL_FLAGS, contents, metrics_in, tiny

from war_env import InputError, Rules, make_agent
from war_env.cli import app
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.recipes import RECIPES
from war_env.train.run_folder import Run

TINY = ["--steps", "64", *SMALL_FLAGS]
COMMANDS = [["train"], ["exploit", "saver"], ["sweep"], ["demo"]]
PULLED = """
from torch import nn


class Net(nn.Module):
    def __init__(self, size, actions, pull=0.1, unused=0):
        super().__init__()
        self.policy, self.value, self.pull = nn.Linear(size, actions), nn.Linear(size, 1), pull

    def forward(self, obs):
        return self.policy(obs), self.value(obs)

    def loss(self, batch):
        batch.log("pull", self.pull)
        return batch.ppo_loss
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("war_env.train.runs.loop.plot_curves", lambda *_: None)


@pytest.fixture
def refusal(monkeypatch, capsys):
    """The one line with which the whole program refuses, having written nothing."""

    def refuse(*words):
        before = set(Path().rglob("*"))
        monkeypatch.setattr(sys, "argv", ["war-env", *words])
        with pytest.raises(SystemExit) as ended:
            app.main()
        printed = capsys.readouterr()
        assert (ended.value.code, printed.out, printed.err.count("\n")) == (2, "", 1)
        assert set(Path().rglob("*")) == before
        return printed.err

    return refuse


@pytest.mark.slow
def test_the_options_become_the_runs_settings():
    words = ["--algo", "MaskablePPO", "--seed", 3, "--league", "--observation", "table"]
    printed = war_env_prints("train", "--out", "run", "--opponent", "steady", *words, *TINY)
    assert printed.splitlines()[-1] == "Saved run/agent.npz"
    assert "Training: 64 of 64 steps. worst:" in printed
    assert Run("run").settings() == tiny(
        "maskable-ppo", steps=64, seed=3, league=True, observation="table", opponents="steady"
    )


@pytest.mark.slow
def test_resume_keeps_what_is_left_out_and_takes_more_steps():
    line = ["--algo", "ppo", "--game", "three-wars", "--seed", 5]
    war_env_prints("train", "--out", "run", *line, *TINY)
    first = Run("run").settings()
    assert first.rules == Rules.three_wars(max_turns=12)
    war_env_prints("train", "--out", "run", "--resume", "--steps", 128)
    war_env_prints("train", "--out", "run", "--resume", "--rule", "max_turns=12")
    war_env_prints("train", "--out", "run", "--resume", "--game", "three-wars")
    assert Run("run").settings() == first.changed({"steps": 128})
    assert Run("run").steps_taken() == 128

    before = contents(Path("run"))
    for words, message in [
        ([], "already holds a run"),
        (["--resume", "--algo", "dqn"], "uses ppo, not dqn"),
        (["--resume", "--game", "arneson"], "has rules="),
        (["--resume", "--rule", "face_down=1"], "has rules="),
    ]:
        with pytest.raises(InputError, match=message):
            war_env_prints("train", "--out", "run", *words)
    assert contents(Path("run")) == before


@pytest.mark.slow
def test_the_same_line_starts_a_run_goes_on_with_it_and_leaves_it_finished(monkeypatch):
    war_env_prints("train", "--out", "first", "--algo", "muon-ppo", *TINY)
    line = ["train", "--out", "run", "--auto-resume", "--algo", "muon-ppo", "--init", "./first/"]
    line += ["--opponent", "./first/", "--steps", 128, *SMALL_FLAGS, "--set", "score_points=2"]
    line += ["--set", "critic_warmup=0"]
    with monkeypatch.context() as patch:
        patch.setattr("war_env.train.runs.loop.plot_curves", lambda *_: sys.exit(0))
        war_env_prints(*line)
    run = Run("run")
    assert (run.steps_taken(), run.agent.exists()) == (64, False)
    for _ in range(2):
        war_env_prints(*line)
        assert [row["steps"] for row in metrics_in(run)] == [64, 128]
    assert (len(run.read_record()["starts"]), run.agent.exists()) == (3, True)


@pytest.mark.slow
def test_a_start_or_an_opponent_brings_its_own_game(monkeypatch):
    war_env_prints("train", "--out", "first", "--game", "three-wars", *TINY)
    words, own = [*TINY, "--set", "critic_warmup=0"], Run("first").settings().rules
    for flag in ("--init", "--opponent"):
        war_env_prints("train", "--out", flag[2:], flag, "first", *words)
        assert Run(flag[2:]).settings().rules == own
    war_env_prints("train", "--out", "other", "--init", "first", "--game", "arneson", *words)
    assert Run("other").settings().rules == RULES
    swept = []
    monkeypatch.setattr("war_env.train.sweep.sweep", lambda *a, **_: sys.exit(swept.extend(a[0])))
    war_env_prints("sweep", "--out", "sweep", "--opponent", "first")
    assert [settings.rules for settings in swept] == [own]


def test_the_default_is_muon_ppo_and_a_preset_lies_under_the_users_options(monkeypatch, refusal):
    monkeypatch.setattr(MuonPPOSettings, "presets", {"champion": {"steps": 999, "gamma": 0.5}})
    for _ in range(2):
        war_env_prints("train", "--out", "run", "--auto-resume", "--preset", "champion", *TINY)
    settings = Run("run").settings()
    assert (settings.algo, settings.steps, settings.gamma) == ("muon-ppo", 64, 0.5)
    assert "no preset 'best'" in refusal("train", "--out", "new", "--preset", "best")
    words = ["--out", "new", "--algo", "dqn", "--preset", "champion"]
    assert "dqn has no preset 'champion'" in refusal("train", *words)


@pytest.mark.slow
def test_a_modules_arguments_are_recorded_and_a_resume_keeps_them(refusal):
    Path("pulled.py").write_text(PULLED)
    line = ["train", "--out", "run", "--set", "module=pulled.py:Net"]
    war_env_prints(*line, "--set", "module.pull=0.25", *TINY, "--set", "layers=64,64")
    war_env_prints(*line, "--resume", "--steps", 128)
    run = Run("run")
    assert run.read_record()["settings"]["module_args"] == {"pull": 0.25}
    assert [row["pull"] for row in metrics_in(run)] == [0.25, 0.25]
    for change, words in [("pull=0.5", "pull=0.25, so"), ("unused=1", "unused=(unset), so")]:
        assert f"has module.{words}" in refusal(*line, "--resume", "--set", f"module.{change}")


@pytest.mark.slow
def test_a_recipes_module_is_a_program():
    command = [sys.executable, "-m", "war_env.train.ppo", "--out", "run", *TINY]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert (done.returncode, done.stdout) == (0, "Saved run/agent.npz\n"), done.stderr
    assert "Warning" not in done.stderr
    assert make_agent("run").rules == RULES
    (start,) = json.loads(Run("run").record.read_text())["starts"]
    assert "-m war_env.train.ppo --out run" in start["command"]


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@pytest.mark.parametrize("algo", RECIPES)
def test_each_module_runs_its_own_recipe(algo, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["recipe", "--out", "run", "--set", "warp=9"])
    path = f"war_env.train.{algo.replace('-', '_')}"
    with pytest.raises(SystemExit):
        runpy.run_module(path, run_name="__main__")
    assert f"a setting of {algo} must be" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            ["--algo", "sarsa"],
            "algo must be one of muon-ppo, ppo, maskable-ppo, dqn, recurrent-ppo",
        ),
        (["--set", "gamma"], "--set takes FIELD=VALUE"),
        (["--set", "gamma=2"], "gamma must be a number from 0 to 1"),
        (["--set", "warp=9"], "not 'warp'"),
        (["--set", "rules=none"], "use --game and --rule"),
        (["--steps", "5", "--set", "steps=6"], "steps is given both by --set and"),
    ],
)
@pytest.mark.parametrize("command", COMMANDS[:3], ids=lambda words: words[0])
def test_bad_settings_are_refused(command, words, message, refusal):
    assert message in refusal(*command, "--out", "run", *words)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--device", "abacus"], "device 'abacus' cannot be used"),
        (["--device", "cuda:99"], "device 'cuda:99' cannot be used"),
        (["--game", "classic"], "nothing to learn"),
        (["--rule", "max_turns=none"], "max_turns"),
        (["--seed", str(2**32)], "seed must be a whole number from 0 to"),
        (["--out", "file"], "file is a file"),
        (["--out", "file/run"], "cannot write to file/run"),
        (["--out", "."], "is not empty"),
        (["--out", "x" * 300], "cannot write to xxx"),
    ],
)
@pytest.mark.parametrize("command", COMMANDS, ids=lambda words: words[0])
def test_bad_options_are_refused(command, words, message, refusal):
    Path("file").write_text("mine")
    assert message in refusal(*command, "--out", "run", *words)
    assert Path("file").read_text() == "mine"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["train", "--opponent", "nobody"], "unknown agent 'nobody'"),
        (["sweep", "--opponent", "gone.npz"], "no such agent file"),
        (["exploit", "nobody"], "unknown agent 'nobody'"),
        (["train", "--resume"], "there is no run to resume"),
        (["train", "--observation", "all"], "observation must be one of"),
        (["exploit", "saver", "--set", "league=true"], "meets its target alone"),
        (["exploit", "saver", "--set", "opponents=random"], "meets its target alone"),
        (["exploit", "saver", "--set", "seed=1"], "seed is given both"),
        (["exploit", "saver", "--json", "gone/result.json"], "cannot write"),
        (["sweep", "--set", "seed=1"], "use --seeds and --seed"),
        (["sweep", "--workers", "2", "--scheduler", "unused"], "cannot go with --scheduler"),
    ],
)
def test_each_commands_own_mistakes_are_refused(words, message, refusal):
    assert message in refusal(*words, "--out", "run")


@pytest.fixture
def without(monkeypatch):
    """Hide a library, and have the training modules imported anew."""

    def hide(library):
        monkeypatch.delattr("war_env.train")
        for name in list(sys.modules):
            if name.startswith("war_env.train") or name.startswith(f"{library}."):
                monkeypatch.delitem(sys.modules, name)
        monkeypatch.setitem(sys.modules, library, None)

    before = set(sys.modules)
    yield hide
    for name in set(sys.modules) - before:
        if name.startswith("war_env.train"):
            del sys.modules[name]


@pytest.mark.parametrize("library", ["torch", "matplotlib", "filelock"])
@pytest.mark.parametrize("command", COMMANDS, ids=lambda words: words[0])
def test_a_missing_extra_gets_one_line(command, library, without, refusal):
    without(library)
    message = refusal(*command, "--out", "run")
    assert f"{library} is not installed: add the extra war-env[train]" in message


def test_a_cluster_needs_its_own_extra(without, refusal):
    without("distributed")
    assert "war-env[cluster]" in refusal("sweep", "--out", "run", "--scheduler", "unused")
