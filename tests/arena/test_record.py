"""`record`: the evaluation's games, row by row."""

import json
import tracemalloc

import numpy as np
import pytest
from commands import war_env_prints
from own_agents import Cycler

from war_env import InputError, Rules, decode, evaluate, make_agent, record
from war_env.arena import record as recording
from war_env.arena.match import CHUNK

RULES = Rules.three_wars(max_turns=60)
ARRAYS = "observations masks actions rewards game terminals final_observations".split()  # noqa: SIM905


def sampler(obs, masks):
    return np.random.randint(3, size=len(obs))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "opponent", "rules"),
    [
        ("random", "saver", RULES),
        ("counter", "random", Rules(ranks=4, hand_size=5, max_turns=20)),
        (sampler, Cycler(), RULES),
        ("random", "random", Rules.classic(ranks=5)),
    ],
)
def test_the_games_are_the_evaluations(agent, opponent, rules):
    match = evaluate(agent, opponent, 2 * CHUNK + 5, 7, rules, per_game=True)
    data = record(agent, opponent, 2 * CHUNK + 5, 7, rules)
    assert np.array_equal(data.game, np.arange(match.games).repeat(match.turns))
    assert np.array_equal(np.flatnonzero(data.terminals), match.turns.cumsum() - 1)
    assert np.array_equal(data.rewards[data.terminals], match.results)
    assert not data.rewards[~data.terminals].any()
    assert data.masks[np.arange(len(data)), data.actions].all()
    assert data.score == pytest.approx(match.score)


@pytest.mark.parametrize("kind", ["memory", "table", "recall"])
def test_the_rows_are_what_the_agent_was_shown_and_did(kind):
    calls = []

    def spy(obs, masks):
        actions = sampler(obs, masks)
        played = np.minimum(actions, masks.sum(1) - 1)
        calls.extend(np.column_stack([obs, masks, played]).tolist())
        return actions

    rules = Rules(ranks=4, max_turns=50)
    data = record(
        make_agent(spy, rules, observation=kind), "random", 20, 0, rules, observation=kind
    )
    rows = np.column_stack([data.observations, data.masks, data.actions]).tolist()
    assert sorted(rows) == sorted(calls)
    assert not data.masks.all()


def test_a_final_observation_follows_the_last_row():
    data = record("saver", "random", 50, rules=RULES)
    last, final = (decode(obs, RULES) for obs in (data.observations, data.final_observations))
    played = last.hand[np.arange(len(data)), data.actions]
    assert np.array_equal(final.last_cards[:, 0], played[data.terminals])


def test_threads_change_nothing():
    one, three = (record("random", "saver", 5 * CHUNK, 1, RULES, num_threads=n) for n in (1, 3))
    assert all(np.array_equal(getattr(one, name), getattr(three, name)) for name in ARRAYS)


def test_memory_is_little_more_than_the_arrays(tmp_path):
    record("saver", "steady", 2)
    tracemalloc.start()
    data = record("saver", "steady", 800)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.observations.nbytes < peak < 1.15 * data.observations.nbytes


def test_the_command_writes_the_same_arrays_without_pickle(tmp_path):
    options = "--games", 9, "--seed", 2, "--game", "three-wars", "--record-observation", "table"
    text = war_env_prints("record", "random", "saver", "--out", tmp_path / "rows", *options)
    data = record("random", "saver", 9, 2, Rules.three_wars(), observation="table")
    assert f"{len(data):,} rows from 10 games" in text
    with np.load(tmp_path / "rows", allow_pickle=False) as file:
        assert sorted(file) == sorted([*ARRAYS, "about"])
        assert all(np.array_equal(file[name], getattr(data, name)) for name in ARRAYS)
        about = json.loads(str(file["about"]))
    assert (about["format"], about["seed"], about["observation"]) == (1, 2, "table")
    assert Rules(**about["rules"]) == data.rules


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"games": 10**23}, "games must be"),
        ({"games": 10**6}, r"1,000,000 games need about [\d.]+ GB, past the limit of 16 GB"),
        ({"observation": "all"}, "observation must be one of"),
        ({"rules": {"max_turns": None}}, "need not end"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        record("saver", "steady", **options)


def test_games_without_end_are_refused(monkeypatch):
    monkeypatch.setattr(recording, "MAX_RECORD_BYTES", 10**8)
    with pytest.raises(InputError, match=r"pass the limit of 0\.1 GB"):
        record("random", "random", rules=Rules.classic(pickup="seat_order", max_turns=10**18))
