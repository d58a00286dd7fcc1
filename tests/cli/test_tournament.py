"""`war-env benchmark NAME=AGENT --keep-going`."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from commands import war_env_prints
from typer.testing import CliRunner

from war_env import AgentError, InputError
from war_env.cli.app import app

HEAD = "import sys, time, numpy as np, war_env\n"
ENTRIES = {
    "samples": "def act(obs, masks): return np.random.randint(3, size=len(obs))",
    "table": "def act(obs, masks): return np.full(len(obs), 0 if obs.shape[1] < 135 else 9)",
    "raises": "def act(obs, masks): raise KeyError('<b>lost')",
    "exits": "def act(obs, masks): sys.exit(0)",
    "exits_early": "sys.exit(0)",
    "typo": "def act(:",
    "cheats": "def act(obs, masks): return np.full(len(obs), 9)",
    "tiny": "def net(obs): return obs[:, :3] / 0 if len(obs) > 5 else obs[:, :3] - 1\n"
    "act = war_env.policy(net, 'tiny')",
    "wars": "act = war_env.policy(lambda obs: obs[:, :3] - 1, 'three-wars')",
    "endless": "act = war_env.policy(lambda obs: obs[:, :3] - 1, {'max_turns': None})",
    "waits": "def act(obs, masks): print('playing', flush=True); time.sleep(600)",
}
SHORT = "--games", 20, "--rule", "max_turns=20"


@pytest.fixture(autouse=True)
def entries(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for name, code in ENTRIES.items():
        Path(f"entry_{name}.py").write_text(HEAD + code)


def entry(name):
    return f"{name}=entry_{name}.py:act"


def played(*words):
    words = ["benchmark", *map(str, words), "--keep-going", "--json", "out.json"]
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    data = json.loads(Path("out.json").read_text())
    del data["options"]
    return done, data.pop("left_out"), data


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("raises", "KeyError"),
        ("exits", "sys.exit"),
        ("exits_early", "xit"),
        ("typo", "SyntaxError"),
        ("cheats", "9"),
        ("absent", "entry_absent.py"),
    ],
)
def test_an_entrant_that_fails_is_named_and_changes_nothing_else(name, cause):
    others = entry("samples"), "mine=saver", "random"
    done, left_out, rest = played(*others[:2], entry(name), others[2], *SHORT, "--html", "out.html")
    assert (done.exit_code, list(left_out)) == (1, [name])
    assert cause in left_out[name]
    page = Path("out.html").read_text("utf-8")
    assert all(f"{name} was left out" in text for text in (done.output, page))
    assert "<b>lost" not in page
    done, left_out, without = played(*others, *SHORT)
    assert (done.exit_code, left_out, rest) == (0, {}, without)
    assert rest["agents"] == ["samples", "mine", "random"]
    with pytest.raises(InputError):
        war_env_prints("benchmark", *others, entry(name), *SHORT)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_game_of_an_entrant_that_fails_goes_with_it():
    others = entry("wars"), "saver", "--games", 20
    _, left_out, rest = played(entry("tiny"), *others)
    assert (list(left_out), rest) == (["tiny"], played(*others)[2])
    assert rest["rules"]["wars_to_win"] == 3


@pytest.mark.slow
def test_a_lone_survivor_meets_the_default_field():
    assert played(entry("raises"), "mine=saver", *SHORT)[2] == played("mine=saver", *SHORT)[2]


def test_an_entrant_whose_game_need_not_end_is_left_out():
    assert list(played(entry("endless"), "saver", "lowest", "--games", 2)[1]) == ["endless"]


def hand_in(**files):
    for name, code in files.items():
        path = Path(*name.split("_")).with_suffix(".py")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(code)


PLAYS = "def act(obs, masks): return [{}] * len(obs)"


def test_each_entrant_plays_the_modules_on_its_own_path():
    agent = "import os, sys\nsys.path.append(os.path.dirname(__file__) + '/src')\n"
    agent += "from entered import act"
    hand_in(a_agent=agent, a_src_entered=PLAYS.format(0))
    hand_in(b_agent=agent, b_src_entered=PLAYS.format(2))
    found = played("a=a/agent.py:act", "b=b/agent.py:act", *SHORT)[2]
    assert found == played("a=lowest", "b=highest", *SHORT)[2]


def test_an_entrant_never_borrows_a_file_that_it_forgot():
    agent = "from forgotten import act"
    hand_in(a_agent=agent, a_forgotten=PLAYS.format(0), b_agent=agent)
    left_out = played("a=a/agent.py:act", "b=b/agent.py:act", "saver", *SHORT)[1]
    assert list(left_out) == ["b"]
    assert "No module named 'forgotten'" in left_out["b"]


def test_an_entrant_that_changes_folder_takes_nobody_with_it(tmp_path):
    hand_in(a_moves="import os\nos.chdir(os.path.dirname(__file__))\n" + PLAYS.format(0))
    assert played("a/moves.py:act", entry("samples"), *SHORT)[1] == {}
    assert (tmp_path / "out.json").exists()


def test_an_option_finds_an_entrant_by_its_name():
    assert played(entry("table"), "saver", "--observation", "table=table", *SHORT)[1] == {}


def test_a_path_with_an_equals_sign_is_no_name():
    Path("lr=1").mkdir()
    Path("entry_samples.py").rename("lr=1/entry.py")
    assert played("lr=1/entry.py:act", "saver", *SHORT)[2]["agents"][0] == "lr=1/entry.py:act"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a=saver a=random", "two agents are named 'a'"),
        ("saver saver=random", "two agents are named 'saver'"),
        ("a= saver", "NAME=AGENT"),
        ("a=nobody b=nothing --keep-going", "every entrant failed. a: unknown agent"),
        ("saver random --keep-going --rule max_turns=none", "need not end"),
        ("entry_samples.py saver", "as in entry_samples.py:act"),
        ("a=entry_samples.py:act saver --json entry_samples.py", "already uses that file"),
        ("entry_samples:act saver --csv entry_samples.py", "already uses that file"),
    ],
)
def test_bad_input_is_refused(words, message):
    with pytest.raises(InputError, match=message):
        war_env_prints("benchmark", *words.split())


def test_an_agent_cannot_end_an_evaluation_as_if_it_had_succeeded():
    with pytest.raises(AgentError, match=r"called sys\.exit"):
        war_env_prints("evaluate", "entry_exits.py:act", *SHORT)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_signal_is_not_blamed_on_the_entrant_that_was_playing():
    words = "-m", "war_env", "benchmark", entry("waits"), "saver", "random", "--keep-going"
    with subprocess.Popen([sys.executable, *words], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "playing\n"
        process.send_signal(signal.SIGTERM)
        assert (process.wait(240), process.stdout.read()) == (143, "")
