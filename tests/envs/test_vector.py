"""The native vector env, against Gymnasium's own vector of single envs."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import NormalizeObservation, RecordEpisodeStatistics
from models import new_network
from packaging.version import Version
from playing import IDS, plain

from war_env import InputError, Rules
from war_env.engine.state import GAME, new_games
from war_env.envs.episodes import EPISODE
from war_env.envs.vector import WarVectorEnv

SHORT = {"ranks": 4, "max_turns": 15}
each_mode = pytest.mark.parametrize("mode", AutoresetMode)


def native(mode=AutoresetMode.NEXT_STEP, num_envs=5, **options):
    return gym.make_vec(IDS[0], num_envs, rules=SHORT, autoreset_mode=mode, **options)


def started(*args, **options):
    env = native(*args, **options)
    env.reset(seed=0)
    return env


def steps(env, count):
    """What each step returns, and each reset that the mode leaves to the caller."""
    for actions in np.random.default_rng(0).integers(3, size=(count, env.num_envs)):
        step = env.step(actions)
        done = step[2] | step[3]
        yield step
        if env.metadata["autoreset_mode"] is AutoresetMode.DISABLED and done.any():
            yield env.reset(options={"reset_mask": done})


def played(env, count):
    return [plain(each) for each in steps(env, count)]


def test_make_vec_gives_the_native_env_in_next_step_mode():
    env = gym.make_vec(IDS[1], num_envs=3, opponent=["saver", "steady"])
    assert isinstance(env, WarVectorEnv)
    assert (env.rules.wars_to_win, env.metadata["autoreset_mode"]) == (3, AutoresetMode.NEXT_STEP)
    obs, _ = env.reset(seed=0)
    assert obs in env.observation_space
    assert env.step(env.action_space.sample())[0] in env.observation_space


@pytest.mark.parametrize("mode", [AutoresetMode.SAME_STEP, "SameStep", "SAME_STEP"])
def test_the_mode_is_an_enum_on_the_instances_own_metadata(mode):
    assert native(mode).metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    assert WarVectorEnv.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP


@each_mode
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"observation": "table", "reward": "outcome", "max_episode_steps": 9},
        {"opponent": ["random", "counter", "search", new_network()], "max_episode_steps": -1},
    ],
    ids=["default", "truncated", "asked"],
)
def test_it_equals_single_envs_over_many_games(mode, options):
    ours = native(mode, **options)
    theirs = gym.make_vec(IDS[0], 5, "sync", {"autoreset_mode": mode}, rules=SHORT, **options)
    assert ours.single_observation_space == theirs.single_observation_space
    assert ours.action_space == theirs.action_space
    for seed in (3, None, [9, None, 7, 6, 5]):
        assert plain(ours.reset(seed=seed)) == plain(theirs.reset(seed=seed))
        expected = played(theirs, 60)
        assert played(ours, 60) == expected
        assert sum(sum(step[2]) + sum(step[3]) for step in expected if len(step) == 5) > 10


@each_mode
def test_the_thread_count_changes_no_game(mode):
    one, *others = (played(started(mode, 7, num_threads=count), 40) for count in (1, 2, 3, 16))
    assert others == [one] * 3


def test_rows_named_by_env_id_step_and_reset_as_single_envs_do():
    pool = ["random", "counter"]
    env = native(opponent=pool)
    singles = [gym.make(IDS[0], rules=SHORT, opponent=pool) for _ in range(len(env))]
    env.reset(seed=0)
    for seed, single in enumerate(singles):
        single.reset(seed=seed)
    rng, resets = np.random.default_rng(0), 0
    for _ in range(60):
        rows = rng.permutation(5)[: rng.integers(1, 6)]
        obs, rewards, over, _, info = env.step(rows % 3, rows)
        expected = [singles[row].step(row % 3) for row in rows]
        assert plain(list(zip(obs, rewards, over, strict=True))) == plain([e[:3] for e in expected])
        assert plain(info) == plain([each[4] for each in expected])
        if over.any():
            obs, info = env.reset(env_id=rows[over])
            expected = [singles[row].reset() for row in rows[over]]
            assert plain(list(zip(obs, info, strict=True))) == plain(expected)
            resets += 1
    assert resets > 5


def test_env_id_is_refused_where_it_cannot_work():
    for env, rows, cause in [
        (started(), [0, 0], "distinct rows"),
        (started(), [0, 5], "distinct rows"),
        (started(), [True, False], "distinct rows"),
        (started("SameStep"), [0, 1], "NextStep"),
        (started(num_envs=4, opponent="self"), [1, 2], "one game"),
        (started(opponent=new_network(recurrent=True)), [0, 1], "carries state"),
    ]:
        with pytest.raises(InputError, match=cause):
            env.step([0, 0], rows)


@each_mode
def test_episode_statistics_agree_with_a_manual_count(mode):
    if mode is AutoresetMode.SAME_STEP and Version(gym.__version__) < Version("1.4"):
        pytest.skip("Gymnasium's own wrapper miscounts in this mode before 1.4")
    env = RecordEpisodeStatistics(native(mode))
    env.reset(seed=0)
    returns, lengths, finished = np.zeros(5), np.zeros(5), 0
    dealing = np.zeros(5, bool)
    for step in steps(env, 100):
        if len(step) == 5:
            _, rewards, done, _, info = step
            returns += rewards
            lengths += ~dealing
            if done.any():
                assert info["_episode"].tolist() == done.tolist()
                assert info["episode"]["l"][done].tolist() == lengths[done].tolist()
                assert info["episode"]["r"][done] == pytest.approx(returns[done])
                assert info.get("final_info", info)["result"][done] == pytest.approx(returns[done])
            returns[done] = lengths[done] = 0
            finished += done.sum()
            dealing = done & (mode is AutoresetMode.NEXT_STEP)
    assert finished > 20


@each_mode
def test_what_was_returned_is_never_changed_and_may_be_written_over(mode):
    expected = played(started(mode), 40)
    assert plain(list(steps(started(mode), 40))) == expected
    for step, wanted in zip(steps(started(mode), 40), expected, strict=True):
        assert plain(step) == wanted
        for values in (*step[:-1], *step[-1].values()):
            if isinstance(values, np.ndarray):
                values[:] = 1


def test_a_wrapper_can_rescale_the_observations():
    env = NormalizeObservation(native())
    env.reset(seed=0)
    assert [step[1:] for step in played(env, 30)] == [step[1:] for step in played(started(), 30)]


@each_mode
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_identically_and_independently(mode, clone):
    env = started(mode, opponent=["saver", new_network(recurrent=True)], num_threads=2)
    played(env, 7)
    expected = played(clone(env), 40)
    assert played(env, 40) == expected


def test_a_masked_reset_deals_those_games_alone_and_leaves_the_options_alone():
    env = started(AutoresetMode.DISABLED, 3)
    before = env.step([0, 0, 0])[0]
    options = {"reset_mask": np.array([False, True, False]), "deal": (["2C"], ["3C", "4C"])}
    wanted = plain(options)
    obs, info = env.reset(options=options)
    assert plain(options) == wanted
    assert np.array_equal(obs[::2], before[::2])
    assert info["_action_mask"].tolist() == [False, True, False]
    assert [game.turns for game in env.games] == [1, 0, 1]
    assert env.games[1].hand(1) == ["3C", "4C"]


def test_without_autoreset_a_finished_game_stops_the_whole_batch():
    env = started(AutoresetMode.DISABLED, 2)
    env.reset(options={"reset_mask": np.array([False, True]), "deal": (["2C"], ["3C"])})
    env.step([0, 0])
    with pytest.raises(gym.error.ResetNeeded, match="game 1 is over"):
        env.step([0, 0])
    assert [game.turns for game in env.games] == [1, 1]


@each_mode
def test_a_step_before_reset_is_refused(mode):
    with pytest.raises(gym.error.ResetNeeded):
        native(mode).step([0] * 5)


@each_mode
@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ([0] * 4, "shape"),
        ([[0]] * 5, "shape"),
        (0, "shape"),
        (None, "shape"),
        ([0, 0, 0, 0, [0]], "array"),
        ([0, 0, 0, 0, 1.5], "1.5 .at index 4"),
        ([0, 0, 0, 0, np.nan], "nan"),
        ([0, 0, 0, 0, 3], "3 .at index 4"),
        ([0, 0, 0, 0, -1], "-1 .at index 4"),
        (np.array([0, 0, 0, 0, 256], np.int16), "256"),
        (["0"] * 5, "whole numbers"),
        ([True] * 5, "whole numbers"),
    ],
)
def test_a_bad_batch_is_refused_before_any_game_moves(mode, actions, cause):
    env = started(mode)
    with pytest.raises(InputError, match=cause):
        env.step(actions)
    assert played(env, 3) == played(started(mode), 3)


def test_whole_numbers_are_taken_in_any_array():
    actions = np.array([0, 1, 2, 1, 0])
    frozen = np.frombuffer(actions.tobytes(), np.int64)
    for form in (actions.astype("f4"), actions.astype("u1"), actions.repeat(2)[::2], frozen):
        assert plain(started().step(form)) == plain(started().step(actions))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"seed": -1}, "seed"),
        ({"seed": [1, 2]}, "5 of them"),
        ({"seed": [1, 2, 3, 4, [5]]}, "seed"),
        ({"seed": 1, "options": {"reset_mask": [0, 1]}}, "reset_mask"),
        ({"seed": 1, "options": {"deal": (["2C"], ["AS"])}}, "outside the deck"),
    ],
)
def test_a_bad_reset_changes_nothing(arguments, cause):
    env = started()
    with pytest.raises(InputError, match=cause):
        env.reset(**arguments)
    assert played(env, 30) == played(started(), 30)


def test_a_numpy_seed_is_a_seed():
    one, other = native(), native()
    assert plain(one.reset(seed=np.int64(4))) == plain(other.reset(seed=4))
    assert one.np_random_seed == other.np_random_seed == 4


@pytest.mark.parametrize(
    "option", [{"num_envs": 0}, {"num_threads": 0}, {"mode": "never"}, {"max_episode_steps": 0}]
)
def test_a_bad_option_is_refused(option):
    with pytest.raises(InputError, match=next(iter(option))):
        native(**option)


def test_a_game_takes_at_most_2_kib():
    assert GAME.itemsize + EPISODE.itemsize <= 2048


@pytest.mark.parametrize("count", [1, 3, 1000])
def test_each_game_starts_on_a_cache_line(count):
    games = new_games(count, Rules())
    assert games.ctypes.data % 64 == games.itemsize % 64 == 0
