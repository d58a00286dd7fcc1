"""Stable-Baselines3 on the single env and on `WarVecEnv`."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from models import ALGORITHMS, new_model
from playing import IDS, plain
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize

from war_env import InputError, decode, make_agent
from war_env.envs.sb3 import WarVecEnv

SHORT = {"ranks": 4, "max_turns": 15}


def native(**options):
    return WarVecEnv(4, rules=SHORT, **options)


def dummy(**options):
    return make_vec_env(IDS[0], 4, env_kwargs={"rules": SHORT, **options})


def started(env, seed=0):
    env.seed(seed)
    env.reset()
    return env


def steps(env, count):
    for actions in np.random.default_rng(0).integers(3, size=(count, env.num_envs)):
        yield env.step(actions)


def played(env, count):
    """The steps, with the infos of finished games alone and without their clock times."""
    record = []
    for obs, rewards, dones, infos in steps(env, count):
        finished = plain([info for info, done in zip(infos, dones, strict=True) if done])
        for info in finished:
            del info["episode"]["t"]
        record.append(plain([obs, rewards, dones, finished, get_action_masks(env)]))
    return record


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("env_id", IDS)
def test_sb3s_checker_passes(env_id):
    check_env(gym.make(env_id))
    check_env(gym.make(env_id, observation="table", render_mode="rgb_array"), True, False)


@pytest.mark.parametrize("options", [{}, {"observation": "table", "reward": "outcome"}])
def test_it_equals_monitored_single_envs_over_many_games(options):
    ours, theirs = native(**options), dummy(**options)
    assert ours.seed(7) == theirs.seed(7)
    for _ in range(2):
        assert np.array_equal(ours.reset(), theirs.reset())
        expected = played(theirs, 70)
        assert played(ours, 70) == expected
        assert sum(len(step[3]) for step in expected) > 10


def test_infos_are_empty_and_separate_until_a_game_ends():
    for _, rewards, dones, infos in steps(started(native()), 40):
        assert [bool(info) for info in infos] == dones.tolist()
        assert len(set(map(id, infos))) == 4
        assert rewards.dtype == np.float32


def test_what_was_returned_is_never_changed_and_may_be_written_over():
    expected = [plain(step[:3]) for step in steps(started(native()), 40)]
    assert [plain(step[:3]) for step in list(steps(started(native()), 40))] == expected
    env = started(native())
    for step, wanted in zip(steps(env, 40), expected, strict=True):
        assert plain(step[:3]) == wanted
        for values in (*step[:3], env.action_masks()):
            values[:] = 0
        assert env.action_masks()[:, 0].all()


def test_seeds_and_options_wait_for_the_next_reset_and_are_used_once():
    env = started(native())
    env.seed(0)
    env.set_options([{}, {"deal": (["2C"], ["3C"])}, {}, {}])
    assert played(env, 20) == played(started(native()), 20)
    assert decode(env.reset(), SHORT).hand[1].tolist() == [2, 0, 0]
    assert env.get_attr("game", -3)[0].hand(1) == ["3C"]
    first = env.get_attr("game", 0)[0].pile(0)
    assert first == started(native()).get_attr("game")[0].pile(0)
    assert decode(env.reset(), SHORT).hand.all()
    assert env.get_attr("game", 0)[0].pile(0) != first


def test_attributes_behave_as_in_a_list_of_envs():
    env = started(native())
    assert [rules.ranks for rules in env.get_attr("rules", [0, 2])] == [4, 4]
    assert env.get_attr("game", -1)[0].pile(0) == env.get_attr("game", 3)[0].pile(0)
    assert is_masking_supported(env)
    assert not env.has_attr("no_such_name")
    with pytest.raises(AttributeError, match="no_such_name"):
        env.get_attr("no_such_name")
    with pytest.raises(IndexError):
        env.get_attr("game", 4)
    with pytest.raises(InputError, match="set_opponent"):
        env.set_attr("opponent", "saver")
    with pytest.raises(InputError, match="all the games"):
        env.env_method("set_opponent", "saver", indices=[0])


@pytest.mark.parametrize("actions", [[0] * 3, [[0]] * 4, [0, 0, 0, 0.5], [0, 0, 0, 3]])
def test_a_bad_batch_is_refused_before_any_game_moves(actions):
    env = started(native())
    with pytest.raises(InputError, match="action"):
        env.step(np.array(actions))
    assert played(env, 20) == played(started(native()), 20)


def test_a_step_before_reset_is_refused():
    with pytest.raises(InputError, match="reset"):
        native().step(np.zeros(4, int))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_identically_and_independently(clone):
    env = started(native())
    played(env, 5)
    expected = played(clone(env), 30)
    assert played(env, 30) == expected


@pytest.mark.parametrize("make", [native, dummy, lambda **options: VecNormalize(native(**options))])
def test_env_method_swaps_the_opponent(make):
    env = started(make(opponent="lowest"))
    env.env_method("set_opponent", "highest")
    assert played(env, 30) == played(started(make(opponent="highest")), 30)


@pytest.mark.slow
def test_subprocess_envs_swap_opponents_and_train():
    options = {"rules": SHORT, "opponent": "lowest"}
    env = make_vec_env(IDS[0], 1, env_kwargs=options, vec_env_cls=SubprocVecEnv)
    try:
        started(env).env_method("set_opponent", "highest")
        expected = played(started(WarVecEnv(1, "highest", SHORT)), 30)
        assert [step[2:] for step in played(env, 30)] == [step[2:] for step in expected]
        assert new_model("MaskablePPO", env).learn(48).ep_info_buffer
    finally:
        env.close()


@pytest.mark.slow
@pytest.mark.parametrize("make", [native, dummy])
@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_algorithm_learns_and_logs_results(name, make):
    model = new_model(name, make())
    before = copy.deepcopy(model.policy.state_dict())
    model.learn(128)
    assert any((before[key] != value).any() for key, value in model.policy.state_dict().items())
    assert len(model.ep_info_buffer) >= 4
    assert {episode["r"] for episode in model.ep_info_buffer} <= {-1, 0, 1}


def test_ppo_stores_each_observation_with_the_action_played_from_it():
    model = new_model("PPO", native()).learn(64)
    buffer, replay = model.rollout_buffer, native()
    replay.seed(0)
    obs = replay.reset()
    stored = buffer.observations.reshape(4, 16, -1)  # training lays the buffer out game by game
    for turn, actions in enumerate(buffer.actions.reshape(4, 16).T):
        assert np.array_equal(stored[:, turn], obs)
        obs = replay.step(actions)[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", [native, dummy])
@pytest.mark.parametrize(
    ("name", "callback"), [("PPO", EvalCallback), ("MaskablePPO", MaskableEvalCallback)]
)
def test_both_evaluation_callbacks_finish_with_unscaled_returns(name, callback, make, tmp_path):
    evaluation = callback(
        VecNormalize(make(), training=False), eval_freq=16, log_path=str(tmp_path), verbose=0
    )
    new_model(name, VecNormalize(make())).learn(128, callback=evaluation)
    assert np.shape(evaluation.evaluations_results) == (2, 5)
    assert set(np.ravel(evaluation.evaluations_results)) <= {-1, 0, 1}


@pytest.mark.slow
def test_frames_stack_and_our_agents_pass_for_models():
    stacked = VecFrameStack(native(), 2)
    assert new_model("PPO", stacked).learn(128).ep_info_buffer
    mean, _ = evaluate_policy(make_agent("saver"), started(WarVecEnv(8, "random")), 64)
    assert mean > 0.7


def test_reset_infos_are_those_of_single_envs():
    ours, theirs = started(native()), started(dummy())
    assert plain(ours.reset_infos) == plain(theirs.reset_infos)
    for _ in zip(steps(ours, 40), steps(theirs, 40), strict=True):
        assert plain(ours.reset_infos) == plain(theirs.reset_infos)
    assert ours.reset_infos[0]["opponent_action"] == -1


def test_human_mode_shows_each_turn_and_videos_know_the_pace(monkeypatch, capsys):
    monkeypatch.setenv("SDL_VIDEODRIVER", "absent")
    env = started(native(render_mode="human"))
    env.step(np.zeros(4, int))
    env.render()
    shown = capsys.readouterr().out
    assert (shown.count("Turn 0 of 15"), shown.count("Turn 1 of 15")) == (1, 2)
    assert env.metadata["render_fps"] == dummy().metadata["render_fps"] == 2


def test_images_are_tiled():
    env = started(native(render_mode="rgb_array"))
    height, width, _ = env.get_images()[0].shape
    assert env.render().shape == (2 * height, 2 * width, 3)


@pytest.mark.parametrize("make", [native, dummy])
def test_gymnasiums_accessors_work_through_env_method(make):
    env = started(make())
    call = env.env_method
    assert [rules.ranks for rules in call("get_wrapper_attr", "rules", indices=[0, 2])] == [4, 4]
    games = call("get_wrapper_attr", name="game")
    assert [game.pile(0) for game in games] == [game.pile(0) for game in env.get_attr("game")]
    assert call("set_wrapper_attr", "note", 1, force=False) == [False] * 4
    assert call("has_wrapper_attr", "note", indices=1) == [False]
    with pytest.raises(AttributeError, match="note"):
        call("get_wrapper_attr", "note")
    assert call("set_wrapper_attr", "note", 2) == call("has_wrapper_attr", "note") == [True] * 4
    assert call("get_wrapper_attr", "note") == [2] * 4
