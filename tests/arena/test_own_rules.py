"""With no rules given, every tool plays the agents' own, and says which game and champion."""

import json
from pathlib import Path

import numpy as np
import pytest
from commands import war_env_prints

import war_env
from war_env import InputError, Rules
from war_env.agents.network import Network
from war_env.arena import report_data
from war_env.arena.report_page import benchmark_page
from war_env.arena.report_text import benchmark_text, comparison_text, evaluation_text
from war_env.engine.layout import observation_size

TOOLS = {
    "evaluate": lambda one, other, **given: war_env.evaluate(one, other, 2, **given),
    "benchmark": lambda one, other, **given: war_env.benchmark([one, other], 2, **given),
    "compare": lambda one, other, **given: war_env.compare({"a": one}, other, 2, **given),
    "record": lambda one, other, **given: war_env.record(one, other, 2, **given),
    "replay": lambda one, other, **given: war_env.replay(one, other, 2, **given),
}


def network(rules):
    layer = np.zeros((observation_size(rules), 3), "f4"), np.zeros(3, "f4")
    return Network((layer,), "Tanh", "softmax", rules=rules)


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_a_tool_plays_and_names_the_game_of_either_agent(tool):
    tiny = network(Rules.tiny())
    for found in (tool(tiny, "saver"), tool("saver", tiny)):
        assert "Tiny" in str(found)
        assert "Tiny" in repr(found)
        for table in found.tables() if hasattr(found, "tables") else ():
            assert all("Tiny" in it for it in (table.to_text(), table.to_html(), table.to_latex()))
    with pytest.raises(InputError, match="other rules"):
        tool(tiny, "saver", rules="arneson")
    with pytest.raises(InputError, match="rules"):
        tool(tiny, network(Rules.three_wars()))


def test_a_policy_keeps_the_rules_that_it_was_given():
    agent = war_env.policy(lambda obs: obs[:, :3] - 1, Rules.three_wars())
    found = war_env.evaluate(agent, "saver", 20)
    assert found == war_env.evaluate(agent, "saver", 20, rules="three-wars")
    assert found.to_frame()["game"].tolist() == ["Three wars"]
    assert war_env.simulate(None, 2, agents=["saver", agent]).rules == Rules.three_wars()


def test_a_coach_brings_its_rules_too():
    assert "Tiny" in repr(war_env.replay("saver", "lowest", coach=network(Rules.tiny())))


@pytest.mark.slow
def test_a_grade_is_for_the_agents_own_game():
    found = war_env.grade(network(Rules.three_wars()), games=2)
    assert "Three wars" in str(found)
    assert {match.rules for match in found.matchups.values()} == {Rules.three_wars()}
    with pytest.raises(InputError, match="no suite"):
        war_env.grade(network(Rules.tiny()), games=2)


@pytest.mark.parametrize(
    "line",
    [
        "evaluate tiny.npz --games 2",
        "benchmark saver tiny.npz --games 2",
        "compare saver --against tiny.npz --games 2",
        "record tiny.npz saver --games 2 --out games.npz",
        "watch saver tiny.npz",
        "play tiny.npz",
    ],
)
def test_a_command_plays_and_names_its_agents_game(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network(Rules.tiny()).save("tiny.npz")
    assert "Tiny" in war_env_prints(*line.split())
    changed = war_env_prints(*line.split(), "--rule", "max_turns=2", "--allow-other-rules")
    assert "Tiny (max_turns=2)" in changed
    with pytest.raises(InputError, match="other rules"):
        war_env_prints(*line.split(), "--game", "arneson")


@pytest.mark.slow
def test_reports_record_which_champion_it_was(tmp_path):
    found = {name: tool("champion", "saver", rules="three-wars") for name, tool in TOOLS.items()}
    match, rated, compared, recording, game = found.values()
    assert rated.matchups["champion", "saver"].agent == "champion"
    texts = [evaluation_text([match]), benchmark_text(rated), comparison_text(compared)]
    texts += [benchmark_page(rated), game.to_html(), *map(str, (match, rated, compared, recording))]
    assert all("champion is champion-v2" in text for text in texts)
    recording.save(tmp_path / "games.npz")
    reports = [
        report_data.evaluation_data([match]),
        report_data.benchmark_data(rated),
        report_data.comparison_data(compared),
    ]
    assert all("champion-v2" in report_data.to_csv(data) for data in reports)
    with np.load(Path(tmp_path, "games.npz")) as file:
        reports.append(json.loads(str(file["about"])))
    assert all(data["versions"] == {"champion": "champion-v2"} for data in reports)
