"""The PettingZoo envs."""

import copy
import pickle

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test
from pettingzoo.test.state_test import test_parallel_env as check_parallel_state
from playing import plain

from war_env import Game, InputError, Rules
from war_env.envs.pettingzoo import env as aec_env
from war_env.envs.pettingzoo import parallel_env

PLAYERS = ["player_0", "player_1"]
DEAL = ["2C", "9C", "AC", "8C", "3C"], ["2D", "9D", "KD", "8D", "3D"]
each_form = pytest.mark.parametrize("dict_observation", [False, True])


def started(make=parallel_env, seed=0, deal=None, **options):
    env = make(game="three-wars", **options)
    env.reset(seed=seed, options={"deal": deal})
    return env


def steps(env):
    rng = np.random.default_rng(0)
    while env.agents:
        yield env.step(dict(zip(PLAYERS, rng.integers(3, size=2), strict=True)))


def played(env):
    return [plain(step) for step in steps(env)]


# PettingZoo warns of dict observations in any env that is not on its own list.
@pytest.mark.slow
@pytest.mark.filterwarnings("error", "ignore:Observation (is not a NumPy|space for each agent)")
@pytest.mark.parametrize("game", ["arneson", "three-wars"])
@each_form
def test_pettingzoos_own_tests_pass(game, dict_observation):
    options = {"game": game, "dict_observation": dict_observation}
    parallel_api_test(parallel_env(**options), num_cycles=400)
    api_test(aec_env(**options), num_cycles=400)
    parallel_seed_test(lambda: parallel_env(**options), num_cycles=50)
    seed_test(lambda: aec_env(**options), num_cycles=50)
    check_parallel_state(parallel_env(**options))


@pytest.mark.parametrize("kind", ["aec", "parallel"])
def test_the_registered_ids_make_both_games(kind):
    assert pettingzoo.make(kind, "war_env/arneson_war-v0").unwrapped.rules == Rules()
    assert pettingzoo.make(kind, "war_env/three_wars-v0").unwrapped.rules == Rules.three_wars()


@pytest.mark.parametrize("reward", ["lead", "outcome"])
@pytest.mark.parametrize("seed", range(3))
def test_each_player_gets_its_own_seat_and_a_return_equal_to_its_result(seed, reward):
    env, returns = started(seed=seed, reward=reward, dict_observation=True), np.zeros(2)
    for observations, rewards, _, truncations, infos in steps(env):
        returns += [rewards[player] for player in PLAYERS]
        assert returns.sum() == 0
        assert not any(truncations.values())
        assert env.state() in env.state_space
        for seat, player in enumerate(PLAYERS):
            mask = env.game.action_mask(seat)
            expected = {"observation": env.game.observe(seat), "action_mask": mask}
            assert observations[player] in env.observation_space(player)
            assert plain(observations[player]) == plain(expected)
            assert plain(infos[player]["action_mask"]) == mask.tolist()
    assert [infos[player]["result"] for player in PLAYERS] == pytest.approx(returns)
    assert returns[env.game.winner] == pytest.approx(1)


def test_each_players_action_moves_its_own_card():
    env = started(deal=DEAL, rules={"pickup": "seat_order"})
    infos = env.step({"player_1": 1, "player_0": 2})[4]
    assert env.game.pile(0) == ["3C", "AC", "9D"]
    assert [infos[player]["opponent_action"] for player in PLAYERS] == [1, 2]


def test_the_state_shows_the_cards_that_the_players_cannot_see():
    one, other = started(deal=DEAL), started(deal=(DEAL[0][:3] + DEAL[0][:2:-1], DEAL[1]))
    size = 2 * len(Game().observe(0))
    assert np.array_equal(one.state()[:size], other.state()[:size])
    assert (one.state()[size:][:3] * 13).round().tolist() == [7, 2, 0]
    assert (other.state()[size:][:3] * 13).round().tolist() == [2, 7, 0]


@each_form
def test_the_second_mover_learns_nothing_of_the_first_movers_card(dict_observation):
    given = []
    for action in range(3):
        env = started(aec_env, dict_observation=dict_observation, render_mode="ansi")
        env.step(action)
        assert env.agent_selection == "player_1"
        given.append(plain([env.last(), env.infos, env.rewards, env.state(), env.render()]))
    assert given[0] == given[1] == given[2]


def test_the_aec_env_plays_the_parallel_envs_game():
    env, rng = started(aec_env), np.random.default_rng(0)
    for observations, rewards, terminations, _, infos in steps(started()):
        for action in rng.integers(3, size=2):
            env.step(action)
        assert plain({player: env.observe(player) for player in PLAYERS}) == plain(observations)
        assert plain([env.rewards, env.terminations, env.infos]) == plain(
            [rewards, terminations, infos]
        )


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copies_go_on_identically_and_independently(clone):
    env = started()
    next(steps(env))
    expected = played(clone(env))
    assert played(env) == expected
    aec = started(aec_env)
    aec.step(2)
    twin = clone(aec)
    twin.step(1)
    assert aec.unwrapped.game.turns == 0
    aec.step(1)
    assert plain(aec.last()) == plain(twin.last())


@each_form
def test_what_was_returned_is_never_changed(dict_observation):
    kept = list(steps(started(dict_observation=dict_observation)))
    assert plain(kept) == played(started(dict_observation=dict_observation))


@pytest.mark.parametrize(
    "actions",
    [
        {"player_0": 0},
        {"player_0": 0, "player_1": 3},
        {"player_0": 0.5, "player_1": 0},
        {"player_0": 0, "player_1": 0, "player_2": 0},
        [0, 0],
    ],
)
def test_bad_actions_change_nothing(actions):
    env = started()
    with pytest.raises(InputError, match="action"):
        env.step(actions)
    assert played(env) == played(started())


def test_a_bad_aec_action_is_refused_on_its_own_move():
    env = started(aec_env)
    for player in PLAYERS:
        with pytest.raises(InputError, match="from 0 to 2"):
            env.step(3)
        assert env.agent_selection == player
        env.step(0)
    assert env.unwrapped.game.turns == 1


def test_a_step_before_reset_or_after_the_end_is_refused():
    env = parallel_env(rules={"max_turns": 5})
    with pytest.raises(InputError, match="reset"):
        env.step(dict.fromkeys(PLAYERS, 0))
    env.reset(seed=0)
    played(env)
    with pytest.raises(InputError, match="over"):
        env.step(dict.fromkeys(PLAYERS, 0))


def test_a_finished_aec_player_must_pass_none_and_may_try_again():
    env = started(aec_env, deal=(["2C"], ["3C"]))
    env.step(0)
    env.step(0)
    with pytest.raises(InputError, match="None"):
        env.step(0)
    env.step(None)
    env.step(None)
    assert env.agents == []
