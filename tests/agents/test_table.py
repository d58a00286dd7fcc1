"""The agent that plays a table of histories, and its file."""

import json
import pickle

import gymnasium as gym
import numpy as np
import pytest

from war_env import Game, InputError, Rules, best_response, evaluate, exact_score, make_agent, solve
from war_env.engine.batch import ONLY_ROW

TINY = Rules.tiny()


@pytest.fixture(scope="module")
def response():
    return best_response("lowest", TINY)


def test_it_follows_each_game_of_a_vector_env_in_a_pool(response):
    env = gym.make_vec(
        "war_env:ArnesonWar-v0", 512, game="tiny", opponent=["random", response.agent]
    )
    env.reset(seed=0)
    results = []
    for _ in range(200):
        _, _, over, _, info = env.step(np.zeros(512, np.int64))
        results += info["result"][over & (info["opponent_index"] == 1)].tolist()
    assert (1 - np.mean(results)) / 2 == pytest.approx(response.score, abs=0.01)


def test_predict_plays_as_it_does_in_a_game(response):
    for seed in range(50):
        game, state, carry = Game(TINY, seed), None, None
        while not game.over:
            action, state = response.agent.predict(game.observe(1), state)
            for _ in range(2):  # as after a step that failed
                chosen, carry = response.agent.choose(game.records, ONLY_ROW, 1, carry)
            assert state[0] == carry["key"][0]
            assert game.hand(1)[action][0] == game.hand(1)[chosen[0]][0]
            game.step(0, action)


def test_predict_says_what_it_lacks(response):
    game = Game(TINY, 0)
    game.step(0, 2)
    with pytest.raises(InputError, match="pass back the state"):
        response.agent.predict(game.observe(0))
    seated = solve(Rules.tiny(pickup="seat_order"), iterations=1).agent
    with pytest.raises(InputError, match="tells seats apart"):
        seated.predict(game.observe(0))


@pytest.mark.parametrize("name", ["response.npz", "response.zip", "response"])
def test_its_file_is_known_by_content(response, tmp_path, name):
    response.agent.save(tmp_path / name)
    loaded = pickle.loads(pickle.dumps(make_agent(str(tmp_path / name))))
    assert loaded.rules == TINY
    assert exact_score(loaded, "lowest", TINY) == pytest.approx(response.score)


@pytest.mark.parametrize("deterministic", [False, True])
def test_under_other_rules_it_is_still_followed_exactly(deterministic):
    agent = solve(Rules.tiny(pickup="seat_order", max_turns=2), iterations=3).agent
    with pytest.raises(InputError, match="other rules"):
        evaluate(agent, "saver", rules=TINY)
    with pytest.raises(InputError, match="hand_size=3"):
        make_agent(agent, Rules.tiny(hand_size=2), allow_other_rules=True)
    options = {"rules": TINY, "allow_other_rules": True, "deterministic": deterministic}
    played = evaluate(agent, "saver", 40_000, **options).score
    assert exact_score(agent, "saver", **options) == pytest.approx(played, abs=0.0125)


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("about", lambda about: json.dumps(json.loads(str(about)) | {"format": 2}), "format 2"),
        ("about", lambda about: "[", "not a whole saved agent"),
        ("histories", lambda keys: keys[::-1], "rising order"),
        ("histories", lambda keys: keys.astype(object), "not a whole saved agent"),
        pytest.param(
            "histories",
            lambda keys: np.zeros(2**25 + 1, np.int64),
            "would inflate",
            marks=pytest.mark.slow,
        ),
        ("chances", lambda probs: probs[1:], "do not fit"),
        ("chances", lambda probs: probs * np.nan, "add up to 1"),
    ],
)
def test_a_damaged_file_is_refused(response, tmp_path, name, spoil, cause):
    path = tmp_path / "agent.npz"
    response.agent.save(path)
    with np.load(path) as saved:
        arrays = dict(saved)
    np.savez_compressed(path, **arrays | {name: spoil(arrays[name])})
    with pytest.raises(InputError, match=cause):
        make_agent(path)
