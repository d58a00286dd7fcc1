"""`war-env simulate`."""

import json
import shlex
import tracemalloc
from dataclasses import asdict
from pathlib import Path

import pytest
from commands import war_env_prints
from models import new_network

import war_env
from war_env import InputError, Rules


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def simulated(*words):
    text = war_env_prints("simulate", *words, "--json", "out.json")
    return text, json.loads(Path("out.json").read_text())


def test_it_gives_metrics_and_a_histogram_of_classic_war():
    text, data = simulated("--games", 500, "--seed", 2)
    result = war_env.simulate(Rules.classic(), 500, 2)
    assert data["wins"] == list(result.wins)
    assert data["loops"] is None
    assert sum(value * count for value, count in data["ties"]["counts"]) == result.ties.sum()
    assert f"{result.rounds.mean():,.2f}" in text
    assert "█" * 40 in text
    assert max(map(len, text.splitlines())) <= 80


def test_the_recorded_command_repeats_the_run():
    agents = "--agent", "random", "--agent", "saver"
    first = simulated("--game", "three-wars", "--games", 30, "--seed", 5, *agents)
    assert first[1]["agents"] == ["random", "saver"]
    assert simulated(*shlex.split(first[1]["options"]["command"])[2:]) == first


@pytest.mark.parametrize(
    ("deal", "sentence"),
    [
        ("2C 3C\nAS KS", "Seat 1 wins after 2 rounds (2 turns, 0 ties)."),
        ("2C\n2D", "A draw after 0 rounds (1 turn, 1 tie)."),
        ("3C 2C\n2D 3D", "the position after 0 turns comes back every 2 turns."),
    ],
)
def test_a_deal_is_played_once(deal, sentence):
    Path("deal.txt").write_text(deal)
    rules = "--rule", "pickup=seat_order", "--rule", "max_turns=none"
    text, data = simulated("--deal", "deal.txt", *rules)
    assert sentence in " ".join(text.split())
    assert data["deal"] == [pile.split() for pile in deal.splitlines()]


def test_agents_bring_their_own_game():
    assert simulated("--agent", "saver", "--games", 2)[1]["rules"] == asdict(Rules())
    rules = Rules.three_wars(max_turns=9)
    new_network(rules).save("own.npz")
    assert simulated("--agent", "saver", "--agent", "own.npz", "--games", 2)[1]["rules"] == asdict(
        rules
    )
    with pytest.raises(InputError, match="--allow-other-rules"):
        simulated("--agent", "own.npz", "--game", "arneson")


def test_a_batch_in_which_every_game_loops_has_a_report():
    Path("deal.txt").write_text("3C 2C\n2D 3D")
    text, data = simulated("--deal", "deal.txt", "--games", 3, "--rule", "pickup=seat_order")
    assert data["loops"] == 3
    assert "100.00%" in next(line for line in text.splitlines() if line.startswith("Loops"))


@pytest.mark.slow
def test_memory_does_not_grow_with_games():
    def peak(games):
        tracemalloc.start()
        simulated("--games", games, "--rule", "max_turns=1", "--threads", 1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)
    assert peak(200_000) < peak(10_000) + 100_000


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--deal deal.txt", "deal.txt, line 2: unknown card 'ZZ'"),
        ("--deal deal.txt --json deal.txt", "already uses that file"),
        ("--json absent/out.json", "cannot write"),
        ("--game arneson --rule max_turns=none", "need not end"),
        ("--game classic --agent saver", "needs a game with a hand"),
        ("--agent saver --agent saver --agent saver", "once or twice"),
        ("--histogram wars", "--histogram must be one of"),
    ],
)
def test_mistakes_are_named(words, message):
    Path("deal.txt").write_text("AS\nZZ")
    with pytest.raises(InputError, match=message):
        war_env_prints("simulate", *words.split())
