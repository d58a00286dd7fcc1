"""A suite never changes. `python tests/arena/test_suites.py` prints the pin of a new one."""

import functools
import json
import threading
import zlib
from pathlib import Path

import numpy as np
import pytest

from war_env import SIMPLE, make_agent
from war_env.agents.heuristics import STRANGERS
from war_env.arena.match import match_stream, play_chunk
from war_env.arena.suites import SUITES
from war_env.engine.rules import GAMES
from war_env.engine.state import PLAYING

PIN = Path(__file__).with_name("suite_play.json")
DEALS, PARTS = 16, 12


@functools.cache
def positions(game):
    """Games between players that do no float arithmetic, on an evaluation's own deals."""
    found = []

    def keep(games):
        found.append(games[games["table"]["ending"] == PLAYING])

    # The second pair's games reach the turn limit, and the first's run out of cards.
    for names, every in ((("cashier", "random"), 1), (("lowest", "random"), 8)):
        first, second = (make_agent(name, GAMES[game]) for name in names)
        first.reads_memory = True
        start = len(found)
        play_chunk(first, second, match_stream(0), 0, DEALS, 0, threading.Event(), keep)
        found[start:] = found[start::every]
    return np.concatenate(found, dtype=found[0].dtype)


def play_of(agent, game):
    """A checksum of its choices, in both seats, for each of several parts of the positions."""
    games = positions(game)
    slots = np.stack([agent.choose(games, np.arange(len(games)), seat, None)[0] for seat in (0, 1)])
    parts = (slots[:, part::PARTS].astype(np.uint8).tobytes() for part in range(PARTS))
    return [f"{zlib.crc32(part) % 2**16:04x}" for part in parts]


def parts_changed(agent, game, pinned):
    return sum(now != then for now, then in zip(play_of(agent, game), pinned.split(), strict=True))


def test_the_terms_of_v1():
    suite = SUITES["v1"]
    assert [len(tier) for tier in suite.tiers.values()] == [6, 9, 2, 3]
    assert (suite.games, suite.critic) == (("arneson", "three-wars"), "champion-v2")
    assert suite.weights == pytest.approx([1 / 24] * 6 + [1 / 36] * 9 + [1 / 8] * 2 + [1 / 12] * 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "game"), [(name, game) for name, suite in SUITES.items() for game in suite.games]
)
def test_a_suites_opponents_play_as_they_always_have(name, game):
    pinned = json.loads(PIN.read_text())[name][game]
    assert list(pinned) == SUITES[name].opponents
    for agent in SUITES[name].players(GAMES[game]):
        # Another processor's rounding may turn a choice that lay within about 1e-6 of another.
        allowed = 0 if agent.name in (*SIMPLE, *STRANGERS) else 2
        assert parts_changed(agent, game, pinned[agent.name]) <= allowed, agent.name


@pytest.mark.slow
@pytest.mark.parametrize(("name", "weight"), [("counter", "tie"), ("search", "keep_highest")])
def test_the_pin_notices_a_weight_that_moves_by_a_tenth(name, weight):
    agent = make_agent(name)
    agent.weights = agent.weights._replace(**{weight: 1.1 * getattr(agent.weights, weight)})
    assert parts_changed(agent, "arneson", json.loads(PIN.read_text())["v1"]["arneson"][name]) > 2


if __name__ == "__main__":
    pins = {
        name: {
            game: {each.name: " ".join(play_of(each, game)) for each in suite.players(GAMES[game])}
            for game in suite.games
        }
        for name, suite in SUITES.items()
    }
    print(json.dumps(pins, indent=2))
