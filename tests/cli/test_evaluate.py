"""`war-env evaluate`."""

import csv
import json
import pickle
import shlex
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from commands import war_env_prints

import war_env
from war_env import InputError, Rules
from war_env.agents.network import Network
from war_env.engine.layout import observation_size

TABLE = observation_size(Rules(), "table")
OWN_CODE = f"""
import sys
import numpy as np

def needs_table(obs, masks):
    assert obs.shape[1] == {TABLE}
    return np.zeros(len(obs), int)

def needs_zeros(obs, masks):
    assert not obs.any()
    return np.zeros(len(obs), int)

def never_called(obs, masks):
    raise SystemExit("a game was played")

def waits(obs, masks):
    print("playing", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    (tmp_path / "evaluated.py").write_text(OWN_CODE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def evaluated(*words):
    war_env_prints("evaluate", *words, "--json", "out.json")
    return json.loads(Path("out.json").read_text())


def save_policy(path, rules):
    layer = np.zeros((TABLE, 3), "f4"), np.array([0.1, 0, 0], "f4")
    Network((layer,), "Tanh", "softmax", rules=rules).save(path)


def test_the_default_opponents_are_the_simple_heuristics():
    text = war_env_prints("evaluate", "saver", "--games", 99, "--seed", 2, "--csv", "out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert tuple(row["opponent"] for row in rows) == war_env.SIMPLE
    match = war_env.evaluate("saver", "steady", 100, 2)
    assert float(rows[4]["score"]) == match.score
    assert "{:.1%} to {:.1%}".format(*match.interval) in text
    assert "Worst matchup" in text


def test_the_recorded_command_repeats_the_run():
    save_policy("my policy.npz", Rules())
    first = evaluated(
        *("my policy.npz", "--against", "random", "--against", "saver", "--games", 20),
        *("--game", "three-wars", "--rule", "face_down=0", "--allow-other-rules", "--seed", 4),
    )
    assert Rules(**first["rules"]) == Rules.three_wars(face_down=0)
    assert evaluated(*shlex.split(first["options"]["command"])[2:]) == first


@pytest.mark.slow
def test_deterministic_applies_to_the_agent_alone():
    save_policy("leaning.npz", Rules())

    def turns(*words):
        data = evaluated(*words, "--against", "leaning.npz", "--games", 4)
        return data["matchups"][0]["mean_turns"]

    assert turns("leaning.npz", "--deterministic") == turns("lowest") != turns("leaning.npz")


@pytest.mark.filterwarnings("ignore:.*deterministic")
def test_the_report_records_the_deterministic_that_was_applied():
    save_policy("leaning.npz", Rules())
    words = "--deterministic", "--games", 2, "--against", "leaning.npz", "--observation", "table"
    for agent, applied in (("leaning.npz", True), ("evaluated:needs_table", False)):
        data = evaluated(agent, *words)
        assert data["options"]["deterministic"] is data["matchups"][0]["deterministic"] is applied
        assert ("--deterministic" in data["options"]["command"]) is applied
        assert data["matchups"][0]["opponent_deterministic"] is False


def test_latex_has_a_row_for_each_opponent():
    war_env_prints("evaluate", "saver", "--games", 20, "--latex", "out.tex")
    latex = Path("out.tex").read_text()
    rows = [line.split(" & ") for line in latex.splitlines()[4:10]]
    assert tuple(row[0] for row in rows) == war_env.SIMPLE
    assert rows[4][1] == rf"{100 * war_env.evaluate('saver', 'steady', 20).score:.1f}\%"
    assert "saver in Arneson's War" in latex


def test_observation_reaches_own_code_in_the_current_folder():
    quick = "--games", 2, "--rule", "max_turns=3"
    assert evaluated("evaluated:needs_table", "--observation", "table", *quick)["games"] == 2
    named = "--against", "evaluated:needs_table", "--observation", "evaluated:needs_table=table"
    assert evaluated("saver", *named, *quick)["games"] == 2
    with pytest.raises(InputError, match="AssertionError"):
        evaluated("evaluated:needs_table", *quick)


@pytest.mark.skipif(not find_spec("stable_baselines3"), reason="needs the train extra")
def test_normalize_reaches_own_code():
    clipped_to_zero = SimpleNamespace(
        norm_obs=True,
        observation_space=SimpleNamespace(shape=(observation_size(Rules()),)),
        obs_rms=SimpleNamespace(mean=0, var=1),
        epsilon=0,
        clip_obs=0,
    )
    Path("norm.pkl").write_bytes(pickle.dumps(clipped_to_zero))
    words = "evaluated:needs_zeros", "--games", 2, "--rule", "max_turns=3"
    assert evaluated(*words, "--normalize", "norm.pkl")["options"]["normalize"] == ["norm.pkl"]
    with pytest.raises(InputError, match="AssertionError"):
        evaluated(*words)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("evaluated:never_called --json absent/out.json", "cannot write absent/out.json"),
        ("evaluated:never_called --json out --csv ./out", "already uses that file"),
        ("evaluated:never_called --against saver --against nobody", "unknown agent 'nobody'"),
        ("evaluated:never_called --rule max_turns=none", "need not end"),
        ("evaluated:never_called --observation all", "observation must be one of"),
        (f"evaluated:never_called --games {10**12}", "games must be"),
        (f"evaluated:never_called --games {10**9}", "games in all"),
        (f"evaluated:never_called --latex {'x' * 300}", "File name too long"),
        ("saver --observation table", "an agent of your own"),
        ("short.npz --normalize short.npz=evaluated.py --csv evaluated.py", "already uses"),
        ("short.npz --game arneson", "other rules"),
        ("short.npz --rule face_down=1", r"other rules .face_down=3, not 1\)"),
        ("saver --output logits", "an agent of your own"),
        ("short.npz --json short.npz", "already uses that file"),
    ],
)
def test_mistakes_are_reported_before_any_game(words, message):
    save_policy("short.npz", Rules.three_wars())
    with pytest.raises(InputError, match=message):
        war_env_prints("evaluate", *words.split())
    assert sorted(path.name for path in Path().iterdir()) == ["evaluated.py", "short.npz"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_leaves_the_old_file_and_no_traceback():
    Path("out.json").write_text("old")
    words = "-B", "-m", "war_env", "evaluate", "evaluated:waits", "--json", "out.json"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, *words],
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # background jobs ignore it
        **pipes,
    ) as process:
        assert process.stdout.readline() == "playing\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(240) == 130
        assert "Traceback" not in process.stderr.read()
    assert Path("out.json").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["evaluated.py", "out.json"]
