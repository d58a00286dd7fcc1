"""`war-env solve` and `war-env exploit --exact`."""

import json
import shlex
from pathlib import Path

import pytest
from commands import war_env_prints

from war_env import InputError


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_solution_is_saved_and_plays_as_any_agent_does():
    text = war_env_prints("solve", "--out", "solved", "--json", "solved.json")
    solved = json.loads(Path("solved.json").read_text())
    assert "Tiny: 87,436 histories" in text
    assert f"{solved['best_response_score']:.6f}" in text
    assert solved["scores"][-1] == solved["best_response_score"] < 0.501
    war_env_prints("exploit", "solved", "--exact", "--game", "tiny", "--json", "exact.json")
    exact = json.loads(Path("exact.json").read_text())
    assert exact["score"] == pytest.approx(solved["best_response_score"], abs=1e-7)
    assert "solved" in war_env_prints("evaluate", "solved", "--game", "tiny", "--games", 9)


def test_a_missed_target_is_said():
    assert "misses the target" in war_env_prints("solve", "--out", "early", "--iterations", 2)


def test_the_response_is_saved_and_its_command_repeats_it():
    words = "exploit steady --exact --game tiny --out best.npz --json best.json"
    assert "0.830357" in war_env_prints(*words.split())
    command = json.loads(Path("best.json").read_text())["options"]["command"]
    assert "0.830357" in war_env_prints(*shlex.split(command)[1:])
    assert Path("best.npz").is_file()


@pytest.mark.slow
def test_what_picking_suits_gains_is_shown():
    text = war_env_prints(
        "exploit", "champion-v0", "--exact", "--game", "tiny", "--allow-other-rules"
    )
    assert "0.731196" in text
    assert "0.731301" in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("solve --out a --game arneson", "--game tiny"),
        ("solve --out a --target 0.2", "target"),
        ("solve --out gone/a", "cannot write"),
        ("solve --out a --json a", "already uses"),
        ("exploit saver --exact --out a", "--game tiny"),
        ("exploit search --exact --game tiny --out a", "can only be sampled"),
        ("exploit saver --exact --game tiny --steps 5", "drop --steps"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(words, cause):
    with pytest.raises(InputError, match=cause):
        war_env_prints(*words.split())
    assert not list(Path().iterdir())
