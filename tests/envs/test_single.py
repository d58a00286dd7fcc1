"""The Gymnasium env."""

import contextlib
import copy
import pickle
import random

import any_rules
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from models import new_network
from playing import IDS, global_generators, plain, rollout, snapshot

import war_env
from war_env import InputError, Rules, decode

INFO_KEYS = {"action_mask", "opponent_index", "opponent_action", "result", "at_limit"}
WAR = "2C 9C AC 8C 3C 4C 5C 6C 7C".split(), "2D 9D KD 8D 3D 4D 5D 6D 7D".split()  # noqa: SIM905


def started(env_id=IDS[1], seed=0, **options):
    env = gym.make(env_id, **options)
    env.reset(seed=seed)
    return env


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("observation", ["memory", "table", "recall"])
@pytest.mark.parametrize("env_id", IDS)
def test_gymnasiums_checker_passes(env_id, observation, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    env = gym.make(env_id, observation=observation).unwrapped
    check_env(env, skip_render_check=observation != "memory")


@pytest.mark.parametrize(
    ("env_id", "rules"), list(zip(IDS, [Rules(), Rules.three_wars()], strict=True))
)
def test_an_id_has_its_rules_and_a_mapping_is_laid_over_them(env_id, rules):
    env = gym.make(env_id)
    assert env.unwrapped.rules == rules
    assert env.action_space == gym.spaces.Discrete(3)
    assert (env.observation_space.dtype, len(env.observation_space.shape)) == (np.float32, 1)
    changed = gym.make(env_id, rules={"face_down": 1})
    assert changed.unwrapped.rules == rules.changed({"face_down": 1})
    assert gym.make(env_id, rules=Rules.classic()).unwrapped.rules == Rules.classic()
    spec = EnvSpec.from_json(changed.spec.to_json())
    assert gym.make(spec).unwrapped.rules == changed.unwrapped.rules


@pytest.mark.slow
@settings(max_examples=150)
@given(
    any_rules.rules_and_deal(any_rules.limited_rules),
    st.sampled_from(["memory", "table", "recall"]),
    any_rules.seeds,
)
def test_the_return_is_the_result_under_both_rewards(setup, observation, seed):
    (rules, deal), rewards = setup, {}
    for reward in ("lead", "outcome"):
        env = gym.make(IDS[0], rules=rules, reward=reward, observation=observation).unwrapped
        obs, info = env.reset(seed=seed, options={"deal": deal})
        rng, over, rewards[reward] = np.random.default_rng(seed), False, []
        while not over:
            assert (info["result"], info["at_limit"]) == (0, False)
            obs, paid, over, truncated, info = env.step(rng.integers(rules.action_count))
            assert obs in env.observation_space
            assert np.array_equal(obs, env.game.observe(0, observation))
            assert np.array_equal(info["action_mask"], env.game.action_mask(0))
            assert truncated is False
            rewards[reward].append(paid)
        assert info["result"] == {0: 1, 1: -1, None: 0}[env.game.winner]
        assert info["at_limit"] == (env.game.ending == "limit")
        assert sum(rewards[reward]) == pytest.approx(info["result"], abs=1e-9)
    assert len(rewards["lead"]) == len(rewards["outcome"])
    assert not any(rewards["outcome"][:-1])


@pytest.mark.parametrize(("env_id", "gain"), [(IDS[0], 6 / 18), (IDS[1], 1 / 3)])
def test_lead_pays_for_a_war_when_it_ends(env_id, gain):
    """The war leaves 12 cards against 6. The turn after it ties again."""
    env = gym.make(env_id, opponent="saver")
    env.reset(seed=0, options={"deal": WAR})
    assert [env.step(action)[1] for action in (0, 2, 0)] == pytest.approx([0, gain, 0])


def test_lead_pays_for_a_plain_turn_by_the_cards_dealt():
    env = gym.make(IDS[0], opponent="lowest")
    env.reset(seed=0, options={"deal": WAR})
    assert env.step(2)[1] == pytest.approx(2 / 18)


def test_info_has_the_same_numeric_keys_at_reset_and_at_every_step():
    env = gym.make(IDS[1])
    _, first = env.reset(seed=0)
    assert (first["opponent_action"], first["result"], first["at_limit"]) == (-1, 0, False)
    assert env.action_space.sample(first["action_mask"]) in env.action_space
    kinds = {key: np.asarray(value).dtype for key, value in first.items()}
    assert set(kinds) == INFO_KEYS
    assert kinds["action_mask"] == np.int8
    for *_, info in rollout(env, 300):
        assert {key: np.asarray(value).dtype for key, value in info.items()} == kinds


def test_other_randomness_never_changes_a_seeded_game():
    expected, env, other = plain(rollout(started(), 200)), started(), started(seed=1)
    returned = []
    for action in np.random.default_rng(0).integers(3, size=200):
        random.seed(7)
        np.random.seed(7)
        rollout(other, 2)
        returned.append(env.step(action))
        if returned[-1][2]:
            returned.append(env.reset())
    assert plain(returned) == expected != plain(rollout(started(seed=1), 200))


def test_an_env_never_draws_on_the_global_generators():
    before = global_generators()
    rollout(started(seed=None), 100)
    assert global_generators() == before


def test_unseeded_games_come_from_np_random():
    deals = []
    for seed in (1, 1, 2):
        env = started(seed=len(deals))
        env.unwrapped.np_random = np.random.default_rng(seed)
        env.reset()
        deals.append(env.unwrapped.game.pile(0))
    assert deals[0] == deals[1] != deals[2]


def test_nothing_stale_survives_a_reset():
    env = started(seed=5)
    rollout(env, 20)
    while not env.unwrapped.game.at_war:
        rollout(env, 1, seed=env.unwrapped.game.turns)
    fresh = gym.make(IDS[1])
    for options in ({"deal": (["2C", "5C"], ["3C", "4D"])}, None):
        assert plain(env.reset(seed=0, options=options)) == plain(
            fresh.reset(seed=0, options=options)
        )
        assert plain(rollout(env, 60)) == plain(rollout(fresh, 60))
        fresh = gym.make(IDS[1])


def test_an_empty_slot_and_no_card_yet_differ_from_a_two():
    env = gym.make(IDS[0], opponent="lowest")
    obs, _ = env.reset(options={"deal": (["2C", "2H"], ["2D", "3D"])})
    assert (decode(obs).hand.tolist(), decode(obs).last_cards.tolist()) == ([2, 2, 0], [0, 0])
    assert decode(env.step(0)[0]).last_cards.tolist() == [2, 2]


def test_a_deal_lasts_for_one_game():
    env = gym.make(IDS[0])
    env.reset(options={"deal": WAR})
    assert env.unwrapped.game.pile(1) == WAR[1][3:]
    env.reset()
    assert len(env.unwrapped.game.pile(1)) == 23


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_taken_mid_game_goes_on_identically_and_independently(clone):
    env = started(opponent=["random", new_network(recurrent=True), "counter"])
    for _ in range(6):
        rollout(env, 25)
        before, twin = snapshot(env.unwrapped.game), clone(env)
        expected = plain(rollout(twin, 50))
        assert snapshot(env.unwrapped.game) == before
        assert plain(rollout(env, 50)) == expected


def test_what_was_returned_is_never_changed_and_may_be_written_over():
    expected, env, kept = plain(rollout(started(), 150)), started(), []
    for action in np.random.default_rng(0).integers(3, size=150):
        returned = [env.step(action)]
        returned += [env.reset()] if returned[0][2] else []
        kept += plain(returned)
        for obs, *_, info in returned:
            obs[:] = info["action_mask"][:] = 9
    assert kept == expected


def test_always_choosing_the_last_slot_ends_the_game_though_it_is_empty():
    env, over, empty = started(IDS[0], opponent="saver"), False, 0
    while not over:
        empty += not env.unwrapped.action_masks()[2]
        over = env.step(2)[2]
    assert empty > 0


@pytest.mark.parametrize("action", [3, -1, 1.5, None, "1", [0], np.array([0, 1]), np.nan])
def test_a_bad_action_changes_nothing(action):
    env = started()
    with pytest.raises(InputError, match="from 0 to 2"):
        env.unwrapped.step(action)
    assert plain(rollout(env, 30)) == plain(rollout(started(), 30))


@pytest.mark.parametrize("action", [np.int8(1), np.uint64(1), np.array(1)])
def test_numpy_actions_are_taken(action):
    assert plain(started().step(action)) == plain(started().step(1))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"seed": -1}, "seed"),
        ({"seed": 9, "options": {"deal": (["2C"], ["2C"])}}, "repeated"),
        ({"options": {"deal": (["2C"], ["ZZ"])}}, "unknown card"),
        ({"options": ["deal"]}, "options"),
    ],
)
def test_a_bad_reset_changes_nothing(arguments, cause):
    env = started()
    with pytest.raises(InputError, match=cause):
        env.reset(**arguments)
    assert plain(rollout(env, 150)) == plain(rollout(started(), 150))


def test_stepping_the_envs_own_game_cannot_corrupt_it():
    env = gym.make(IDS[0]).unwrapped
    env.reset(options={"deal": (["2C"], ["3C"])})
    for step in (lambda: env.game.step(0, 0), lambda: env.step(0)):
        with contextlib.suppress(InputError):
            step()
    assert (env.game.turns, env.game.hand(0), env.game.hand(1)) == (1, [], ["2C", "3C"])


def test_a_step_before_reset_or_after_the_end_is_refused():
    env = gym.make(IDS[0])
    for each in (env, env.unwrapped):
        with pytest.raises(gym.error.ResetNeeded, match="reset"):
            each.step(0)
    env.reset(options={"deal": (["2C"], ["3C"])})
    env.step(0)
    before = snapshot(env.unwrapped.game)
    with pytest.raises(gym.error.ResetNeeded, match="over"):
        env.step(0)
    assert snapshot(env.unwrapped.game) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"opponent": "nobody"}, ", ".join(war_env.SIMPLE)),
        ({"opponent": []}, "empty"),
        ({"rules": {"face_down": 6}}, "face_down"),
        ({"observation": "pixels"}, "memory, recall, table"),
        ({"reward": "cards"}, "lead, outcome"),
        ({"game": "poker"}, "arneson"),
    ],
)
def test_a_bad_option_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        gym.make(IDS[0], **options)
