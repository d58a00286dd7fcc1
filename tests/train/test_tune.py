"""Tuning the weights of `counter` and `search`."""

import sys

import pytest
from tiny_runs import RULES

from war_env import Rules, evaluate, make_agent
from war_env.train import tune


@pytest.mark.slow
@pytest.mark.parametrize("name", tune.AGENTS)
def test_tuning_moves_the_weights_and_a_seed_repeats_it(name):
    first, again, other = (list(tune.tune(name, RULES, 2, 3, 2, seed)) for seed in (0, 0, 1))
    assert first == again != other
    assert len(first) == 2
    weights, fitness = first[-1]
    assert weights != make_agent(name, RULES).weights
    assert weights != first[0][0]
    assert 0 <= fitness <= 1


@pytest.mark.parametrize("name", tune.AGENTS)
def test_a_trial_plays_by_its_own_weights(name):
    shipped = make_agent(name, RULES).weights
    reversed_ = shipped._make(
        value if field in tune._SHARES else -value for field, value in shipped._asdict().items()
    )
    usual, same, other = (
        evaluate(agent, "saver", 40, rules=RULES, per_game=True).results.tolist()
        for agent in (name, *(tune.AGENTS[name](name, RULES, own) for own in (shipped, reversed_)))
    )
    assert usual == same != other


def test_fitness_ranks_a_strong_agent_above_a_weak_one():
    rules = Rules.three_wars()
    weak, strong = (tune.fitness(make_agent(name, rules), 100, 0) for name in ("highest", "saver"))
    assert strong > weak + 0.1


@pytest.mark.slow
def test_the_program_prints_a_line_for_each_generation(monkeypatch, capsys):
    words = "tune counter --game three-wars --generations 2 --population 2.0 --games 2e0"
    monkeypatch.setattr(sys, "argv", words.split())
    tune.main()
    expected = tune.tune("counter", Rules.three_wars(), 2, 2, 2)
    lines = capsys.readouterr().out.splitlines()
    assert lines == [f"{fitness:.3f}  {weights}" for weights, fitness in expected]
    assert len(lines) == 2


@pytest.mark.parametrize("option", ["generations", "population", "games", "seed"])
@pytest.mark.parametrize("value", ["-1", "1.5"])
def test_the_program_refuses_what_is_no_count(option, value, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["tune", "counter", f"--{option}={value}"])
    with pytest.raises(SystemExit):
        tune.main()
    assert f"{option} must be a whole number" in capsys.readouterr().err
