"""`mixture`: one member for each whole game."""

import numpy as np
import pytest
from models import new_network
from own_modules import Gru, seeded

import war_env
from war_env import InputError, Rules, best_response, evaluate, exact_score, make_agent, mixture
from war_env.envs.vector import WarVectorEnv

SHORT, TINY = Rules(max_turns=5), Rules.tiny(max_turns=2)  # no hand runs short in the first


def slots_by_game(data):
    return [set(data.actions[data.game == game].tolist()) for game in range(data.games)]


def test_each_game_has_one_member_drawn_by_the_weights_and_the_seed():
    mixed = mixture(["lowest", "highest", "random"], [3, 1, 0])
    data, again = (war_env.record(mixed, "saver", 2000, rules=SHORT) for _ in range(2))
    played = slots_by_game(data)
    assert all(slots in ({0}, {2}) for slots in played)
    assert played.count({0}) / 2000 == pytest.approx(0.75, abs=0.05)
    np.testing.assert_array_equal(data.actions, again.actions)


@pytest.mark.parametrize(
    "make", [lambda: "random", lambda: "search", lambda: war_env.policy(seeded(Gru))]
)
def test_a_member_plays_its_games_as_it_would_alone(make):
    match = {"opponent": "counter", "games": 60, "rules": Rules(max_turns=30)}
    alone = war_env.record(make(), **match)
    twice = war_env.record(mixture([make(), mixture([make()])]), **match)
    np.testing.assert_array_equal(twice.actions, alone.actions)


def test_as_an_envs_opponent_it_keeps_its_member_until_the_game_ends():
    envs = WarVectorEnv(64, mixture(["lowest", "highest"]), SHORT, autoreset_mode="SameStep")
    envs.reset(seed=0)
    slots = [envs.step(np.zeros(64, np.int64))[4]["opponent_action"].copy() for _ in range(4)]
    assert (np.ptp(slots, 0) == 0).all()
    assert set(slots[0].tolist()) == {0, 2}


def test_a_replay_shows_the_member_that_played():
    mixed = mixture(["lowest", "highest"])
    for index in range(4):
        game = war_env.replay(mixed, "saver", 4, rules=SHORT, index=index)
        assert game.probabilities.argmax(1).tolist() == game.actions.tolist()


def test_predict_keeps_the_member_in_its_state():
    envs = WarVectorEnv(64, "saver", SHORT)
    agent = make_agent(mixture(["lowest", "highest"]), SHORT, seed=0)
    first, state = agent.predict(start := envs.reset(seed=0)[0])
    obs = envs.step(first)[0]
    np.testing.assert_array_equal(agent.predict(obs, state)[0], first)
    assert set(first.tolist()) == {0, 2}
    assert agent.predict(start[0])[0].shape == ()
    with pytest.raises(InputError, match="needs the state"):
        agent.predict(obs)


def test_deterministic_reaches_its_members_and_leaves_the_original_alone():
    mixed = mixture([new_network(SHORT)])
    greedy = make_agent(mixed, deterministic=True)
    assert [each.members[0].deterministic for each in (greedy, mixed)] == [True, False]


def test_its_exact_score_is_its_members_mean_and_its_best_response_cannot_see_the_draw():
    names, weights = ["lowest", "highest", "random"], [0.5, 0.3, 0.2]
    mixed = mixture(names, weights)
    scores = [exact_score(name, "steady", TINY) for name in names]
    assert exact_score(mixed, "steady", TINY) == pytest.approx(np.dot(weights, scores))
    response = best_response(mixed, TINY)
    told = np.dot(weights, [best_response(name, TINY).score for name in names])
    assert 0.5 < response.score < told - 0.004
    assert exact_score(response.agent, mixed) == pytest.approx(response.score)
    assert evaluate(response.agent, mixed, 20_000).score == pytest.approx(response.score, abs=0.015)


@pytest.mark.parametrize(
    ("agents", "weights", "cause"),
    [
        ([], None, "empty"),
        (["saver", "random"], [1], "weights must be 2 numbers"),
        (["saver", "random"], [0, 0], "not all 0"),
        (["saver", "random"], [1, -1], "weights must be a number of 0 or more"),
        (["saver", "random"], [1, np.nan], "weights must be a number"),
        ([new_network(SHORT), new_network(Rules())], None, "made for other rules"),
    ],
)
def test_bad_input_is_named(agents, weights, cause):
    with pytest.raises(InputError, match=cause):
        mixture(agents, weights)


def test_it_has_its_members_rules_or_follows_the_game():
    assert mixture(["saver", new_network(SHORT)]).rules == SHORT
    assert make_agent(mixture(["saver", "champion"]), "three-wars").rules == Rules.three_wars()
