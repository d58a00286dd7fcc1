"""`war-env benchmark`."""

import io
import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import war_env_prints

import war_env
from war_env import InputError, Rules
from war_env.agents import loading
from war_env.agents.network import Network
from war_env.arena.report_text import benchmark_text
from war_env.cli.reporting import show
from war_env.engine.layout import observation_size

HEURISTICS = [*war_env.SIMPLE, "counter", "search"]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def benchmarked(*words):
    text = war_env_prints("benchmark", "--json", "out.json", *words)
    return text, json.loads(Path("out.json").read_text())


def uniform_policy(rules):
    layer = np.zeros((observation_size(rules, "table"), 3), "f4"), np.zeros(3, "f4")
    return Network((layer,), "Tanh", "softmax", rules=rules)


def test_it_prints_and_writes_what_python_gives():
    files = "--csv", "out.csv", "--html", "out.html", "--latex", "out.tex"
    text, data = benchmarked("saver", "steady", "saver", "--games", 50, "--seed", 1, *files)
    result = war_env.benchmark(["saver", "steady", "saver"], 50, 1)
    assert text == benchmark_text(result) + "\n"
    assert {each["name"]: each["rating"] for each in data["standings"]} == result.ratings
    assert Path("out.tex").read_text() == result.to_latex()
    assert len(Path("out.csv").read_text().splitlines()) == 7
    assert data["options"]["command"] in re.sub("</?span>", "", Path("out.html").read_text("utf-8"))


@pytest.mark.slow
def test_the_recorded_command_repeats_the_run():
    uniform_policy(Rules(face_down=2)).save("-odd name.npz")
    options = "--games", 9, "--seed", 3, "--rule", "face_down=2", "--deterministic"
    first = benchmarked(*options, "--", "-odd name.npz", "random")
    assert benchmarked(*shlex.split(first[1]["options"]["command"])[2:]) == first


@pytest.mark.slow
def test_the_default_field_has_the_champion_where_its_rules_fit(monkeypatch):
    monkeypatch.setattr(loading, "_champion", lambda *_: uniform_policy(Rules(max_turns=2)))
    fitting, other = (("--games", 2, "--rule", f"max_turns={turns}") for turns in (2, 3))
    assert benchmarked(*fitting)[1]["agents"] == [*HEURISTICS, "champion"]
    text, data = benchmarked(*other)
    assert data["agents"] == HEURISTICS
    assert "Without champion: agent 'champion' was made for other rules" in text
    assert benchmarked(*other, "--allow-other-rules")[1]["agents"][-1] == "champion"


def test_a_lone_agent_meets_the_default_field():
    uniform_policy(Rules(max_turns=2)).save("mine.npz")
    data = benchmarked("mine.npz", "--games", 2)[1]
    assert data["rules"]["max_turns"] == 2
    assert data["agents"] == ["mine.npz", *HEURISTICS]


def test_an_unwritable_page_is_reported_first_and_nothing_is_written():
    with pytest.raises(InputError, match=r"cannot write absent/out\.html"):
        benchmarked("nobody", "--html", "absent/out.html")
    assert not list(Path().iterdir())


def test_the_report_suits_a_terminal_with_ascii_alone(monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", terminal)
    result = war_env.benchmark(["saver", "random"], 20, 0, "three-wars")
    show(benchmark_text(result))
    assert terminal.buffer.getvalue().decode() == benchmark_text(result).replace("±", "~") + "\n"
