"""`grade`: its points, what stands beside them, and what it refuses."""

import json
import re
import shutil
from dataclasses import asdict, replace
from statistics import fmean

import numpy as np
import pytest
from own_agents import Cycler

import war_env
from war_env import AgentError, InputError, Rules, compare, evaluate, grade, make_agent
from war_env.agents.network import Critic, Network
from war_env.arena.grade import strangers_met
from war_env.arena.report_data import comparison_data, grade_data, to_csv
from war_env.arena.report_text import comparison_text, grade_text
from war_env.arena.suites import SUITES

pytestmark = pytest.mark.slow

RULES = Rules.three_wars()
SUITE = SUITES["v1"]
SHORT = {"games": 6, "seed": 3, "rules": RULES}


@pytest.fixture(scope="module")
def found():
    return grade("cashier", **SHORT)


def saved_run(folder, opponents=("saver",), critic=None):
    folder.mkdir()
    layers = ((np.zeros((135, 3), np.float32), np.arange(3, dtype=np.float32)),)
    Network(layers, "ReLU", "masked", rules=RULES, critic=critic).save(folder / "agent.npz")
    settings = {"opponents": opponents, "rules": asdict(RULES)}
    record = {"format": 1, "algo": "ppo", "settings": settings}
    (folder / "run.json").write_text(json.dumps(record))
    return folder


def test_points_average_the_mean_of_the_tiers_and_the_worst_score(found):
    assert found.matchups == {name: evaluate("cashier", name, **SHORT) for name in SUITE.opponents}
    scores = {name: match.score for name, match in found.matchups.items()}
    mean = fmean(fmean(scores[name] for name in tier) for tier in SUITE.tiers.values())
    assert mean != pytest.approx(fmean(scores.values()))
    assert (found.mean, found.worst) == pytest.approx((mean, min(scores.values())))
    assert found.points == pytest.approx(50 * (mean + min(scores.values())))
    assert scores[found.worst_opponent] == found.worst
    assert found.tiers["simple"].worst == min(scores[name] for name in war_env.SIMPLE)
    assert found.limit_share == pytest.approx(
        sum(match.at_limit for match in found.matchups.values()) / (6 * len(scores))
    )
    assert 0 <= found.interval[0] < found.points < found.interval[1] <= 100


def test_the_look_ahead_stands_beside_the_points(found):
    attacker = war_env.look_ahead("cashier", RULES, SUITE.critic)
    assert found.look_ahead == evaluate(attacker, "cashier", 2, 3, RULES)
    attack = found.look_ahead
    figure = "{:.1%} ({:.1%} to {:.1%}) against cashier, in 2 games"
    for text in (grade_text([found]), found._repr_html_(), found.to_latex().replace("\\%", "%")):
        assert figure.format(attack.score, *attack.interval) in " ".join(text.split())
    row = found.rows()[0]
    assert (row["look_ahead_low"], row["look_ahead_high"]) == attack.interval
    assert row["look_ahead_games"] == 2


@pytest.mark.parametrize("solver", [{"spec": "solver"}, {"spec": "champion", "solve": True}])
def test_a_solver_gets_no_look_ahead_figure(solver, monkeypatch):
    monkeypatch.setitem(SUITES, "v1", replace(SUITE, tiers={"simple": ("lowest",)}))
    found = grade(make_agent(rules=RULES, **solver), games=2, rules=RULES)
    assert found.look_ahead is None
    assert "only exploit can measure it" in found.not_asked


def test_an_agent_with_a_state_has_points_and_no_look_ahead():
    told = []
    found = grade(Cycler(), games=2, rules=RULES, progress=lambda *counts: told.append(counts))
    assert found.look_ahead is None
    assert "No look-ahead: agent 'Cycler' carries a state" in grade_text([found])
    assert told == sorted(told)
    assert {total for _, total in told} == {told[-1][0]}


def test_points_stand_if_only_the_look_ahead_cannot_ask():
    def one_at_a_time(obs, masks):
        return [0]

    found = grade(one_at_a_time, games=2, rules=RULES)
    assert found.points == grade("lowest", games=2, rules=RULES).points
    assert "expected actions of shape" in found.not_asked


def test_every_report_carries_the_suite_and_the_strangers_met(tmp_path):
    run = saved_run(tmp_path / "run", ["saver", "cashes-aces"])
    found = grade(run, games=2, rules=RULES)
    compared = compare({"ours": run}, games=2, rules=RULES, suite="v1")
    texts = [grade_text([found]), to_csv(grade_data([found])), comparison_text(compared)]
    for result in (found, compared):
        latex = re.sub(r"\} \\\\\n.*footnotesize", "", result.to_latex())  # a long note is wrapped
        texts += [latex, result._repr_html_(), str(result.rows())]
    for text in (*texts, to_csv(comparison_data(compared))):
        assert re.search(r"(suite |\(|,|')v1", text)
        assert re.search(r"against\s+cashes-aces|,cashes-aces,|met': 'cashes-aces", text)


def test_a_file_that_has_left_its_run_tells_by_its_critic(tmp_path):
    value = ((np.zeros((135, 1), np.float32), np.zeros(1, np.float32)),)
    run = saved_run(tmp_path / "run", critic=Critic(value, "lead", 0.9, ("minds-the-gap",)))
    copy = shutil.copy(run / "agent.npz", tmp_path)
    assert strangers_met([make_agent(copy)]) == ("minds-the-gap",)


def test_a_solver_has_met_the_strangers_that_its_network_has(tmp_path):
    value = ((np.zeros((135, 1), np.float32), np.zeros(1, np.float32)),)
    run = saved_run(tmp_path / "run", ["cashes-aces"], critic=Critic(value, "lead", 0.9, ()))
    assert strangers_met([make_agent(run, solve=True)]) == ("cashes-aces",)
    assert strangers_met([make_agent("solver")]) == ()


def test_a_comparison_on_a_suite_gives_each_run_its_grade(found):
    compared = compare({"two": ["cashier", "lowest"], "one": "saver"}, suite="v1", **SHORT)
    two, one = compared.methods.values()
    assert two.run_points[0] == pytest.approx(found.points)
    assert two.run_scores[0] == pytest.approx(found.mean)
    assert two.points == pytest.approx(fmean(two.run_points))
    assert (
        two.points_interval[0] < min(two.run_points) < max(two.run_points) < two.points_interval[1]
    )
    assert one.points_interval is None
    assert compared.points_differences["two", "one"].score == pytest.approx(two.points - one.points)


@pytest.mark.parametrize("tool", [grade, lambda agent, **given: compare({"a": agent}, **given)])
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"suite": "v9"}, "suite must be one of v1, not 'v9'"),
        ({"suite": 1}, "suite must be one of v1, not 1"),
        ({"rules": "tiny"}, "no suite.*arneson and three-wars.*war-env benchmark"),
        ({"rules": Rules(max_turns=999)}, "no suite.*war-env benchmark"),
        ({"rules": Rules(max_turns=None)}, "no suite.*war-env benchmark"),
        ({"games": 0}, "games must be a whole number"),
        ({"games": 10**8}, "pass the limit"),
    ],
)
def test_bad_input_is_refused(tool, options, words):
    with pytest.raises(InputError, match=words):
        tool("saver", **{"suite": "v1"} | options)


def test_a_comparison_takes_a_suite_or_opponents():
    with pytest.raises(InputError, match="not both"):
        compare({"a": "saver"}, ["saver"], suite="v1")


@pytest.mark.parametrize("fault", ["raises", "bad action"])
def test_an_agent_that_fails_names_the_opponent_and_the_game(fault):
    seen = war_env.replay("lowest", "random", 20, 0, RULES, index=13).observations[4]

    def fragile(obs, masks):
        there = (obs == seen).all(1)
        if there.any() and fault == "raises":
            raise KeyError("lost")
        return 7 * there

    where = r"agent 'fragile' .* \(on turn 5 of game 13 of 'fragile' against 'random'\)$"
    with pytest.raises(AgentError, match=where):
        grade(fragile, games=20, rules=RULES)


def test_a_failure_that_does_not_repeat_names_its_batch():
    faults = [KeyError("once")]

    def flaky(obs, masks):
        if faults:
            raise faults.pop()
        return np.zeros(len(obs), int)

    where = "turn 1 of game 0 of 'saver' against 'flaky', or of the 9 played beside it"
    with pytest.raises(AgentError, match=where) as caught:
        evaluate("saver", flaky, 20)
    assert isinstance(caught.value.__cause__, KeyError)
