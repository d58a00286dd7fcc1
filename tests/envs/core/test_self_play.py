"""`opponent="self"`: both seats in a batch, against PettingZoo's one game at a time."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from models import new_model
from playing import IDS, plain

from war_env import InputError
from war_env.envs.pettingzoo import PLAYERS, parallel_env
from war_env.envs.sb3 import WarVecEnv

SHORT = {"ranks": 4, "max_turns": 15}
KEYS = ("action_mask", "opponent_index", "opponent_action", "result", "at_limit")


def both_seats(rows=6, **options):
    return gym.make_vec(IDS[0], rows, opponent="self", **{"rules": SHORT} | options)


def views(obs, info, rows):
    return [plain([obs[row], {key: info[key][row] for key in KEYS}]) for row in rows]


def views_in_pettingzoo(obs, infos):
    return [plain([obs[player], infos[player]]) for player in PLAYERS]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("options", [{}, {"reward": "outcome", "observation": "table"}])
def test_each_row_gets_what_its_seat_gets_in_pettingzoo(mode, options):
    env = both_seats(autoreset_mode=mode, **options)
    twins = {(row, row + 1): parallel_env(rules=SHORT, **options) for row in (0, 2, 4)}
    obs, info = env.reset(seed=10)
    for rows, twin in twins.items():
        assert views(obs, info, rows) == views_in_pettingzoo(*twin.reset(seed=10 + rows[0]))
    results = []
    for actions in np.random.default_rng(0).integers(3, size=(100, 6)):
        obs, rewards, ended, truncated, info = env.step(actions)
        assert not truncated.any()
        for rows, twin in twins.items():
            if not twin.agents:  # it ended on the last step
                assert views(obs, info, rows) == views_in_pettingzoo(*twin.reset())
                assert not rewards[list(rows)].any()
                continue
            seen, paid, over, _, infos = twin.step(
                dict(zip(PLAYERS, actions[list(rows)], strict=True))
            )
            assert [(rewards[row], ended[row]) for row in rows] == [
                (paid[player], over[player]) for player in PLAYERS
            ]
            last = obs, info
            if not twin.agents:
                results.append(infos["player_1"]["result"])
                if mode is AutoresetMode.SAME_STEP:
                    last = info["final_obs"], info["final_info"]
                    assert views(obs, info, rows) == views_in_pettingzoo(*twin.reset())
                elif mode is AutoresetMode.DISABLED:
                    first = env.reset(options={"reset_mask": np.isin(range(6), rows)})
                    assert views(*first, rows) == views_in_pettingzoo(*twin.reset())
            assert views(*last, rows) == views_in_pettingzoo(seen, infos)
    assert {-1, 1} <= set(results)


def test_the_sb3_env_plays_the_same_games_and_reports_each_seats_episode():
    ours, native = WarVecEnv(6, "self", SHORT), both_seats(autoreset_mode="SameStep")
    ours.seed(3)
    assert np.array_equal(ours.reset(), native.reset(seed=3)[0])
    results = []
    for actions in np.random.default_rng(0).integers(3, size=(100, 6)):
        obs, rewards, dones, infos = ours.step(actions)
        expected = native.step(actions)
        assert plain([obs, dones]) == plain([expected[0], expected[2]])
        assert np.array_equal(ours.action_masks(), expected[4]["action_mask"])
        np.testing.assert_allclose(rewards, expected[1], atol=1e-6)
        for row in np.flatnonzero(dones):
            results.append(expected[4]["final_info"]["result"][row])
            assert infos[row]["episode"]["r"] == infos[row]["result"] == results[-1]
            assert np.array_equal(infos[row]["terminal_observation"], expected[4]["final_obs"][row])
    assert {-1, 1} <= set(results[1::2])


@pytest.mark.parametrize("name", ["PPO", "MaskablePPO"])
def test_a_stock_trainer_learns_from_both_seats(name):
    model = new_model(name, WarVecEnv(4, "self", SHORT)).learn(128)
    returns = [episode["r"] for episode in model.ep_info_buffer]
    assert len(returns) >= 8
    assert sum(returns) == 0


@pytest.mark.parametrize("seat", [0, 1])
def test_rearranging_what_a_seat_cannot_know_changes_nothing_in_its_rows(seat):
    env = both_seats(40, rules={"ranks": 6})
    env.reset(seed=0)
    core, rows, wars, moved = env._core, np.arange(seat, 40, 2), 0, 0
    for turn, actions in enumerate(np.random.default_rng(0).integers(3, size=(40, 40))):
        obs, _, _, _, info = env.step(actions)
        other = copy.deepcopy(core)
        for index, game in enumerate(env.games):
            other.games[index] = game.resample(seat, turn).records[0]
            wars += game.at_war
        seen, told = other.observe(other.rows)
        assert np.array_equal(seen[rows], obs[rows])
        assert np.array_equal(told["action_mask"][rows], info["action_mask"][rows])
        moved += not np.array_equal(seen[rows ^ 1], obs[rows ^ 1])
    assert wars > 20
    assert moved > 10, "the other seat does see that its cards have changed"


def test_threads_change_nothing():
    def played(threads):
        env = both_seats(1002, num_threads=threads)
        env.reset(seed=0)
        steps = (env.step(np.arange(turn, turn + 1002) % 3) for turn in range(20))
        return [values.tobytes() for *arrays, info in steps for values in (*arrays, *info.values())]

    assert played(1) == played(3)


def test_each_row_is_drawn_from_its_own_seat():
    env, sb3 = both_seats(2, render_mode="ansi"), WarVecEnv(2, "self", render_mode="ansi")
    deal = ["2C", "2D", "2H"], ["5C", "5D", "5H"]
    env.reset(options={"deal": deal})
    sb3.set_options([{}, {"deal": deal}])
    sb3.reset()
    for first, second in (env.render(), sb3.env_method("render")):
        assert ["2♦" in first, "5♦" in first, "2♦" in second, "5♦" in second] == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: both_seats(5), "must be even: use 6, not 5"),
        (lambda: WarVecEnv(1, "self"), "must be even"),
        (lambda: gym.make(IDS[0], opponent="self"), "passed alone when a vector env is made"),
        (lambda: WarVecEnv(2, ["self", "saver"]), "passed alone"),
        (lambda: gym.make_vec(IDS[0], 2, opponent=["self"]), "passed alone"),
        (lambda: WarVecEnv(2).set_opponent("self"), "passed alone"),
        (lambda: both_seats().set_opponent("saver"), "no opponent to change"),
    ],
)
def test_self_is_refused_where_it_cannot_work(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_half_a_game_cannot_be_reset():
    env = both_seats(4)
    env.reset(seed=0)
    for mask in ([1, 0, 0, 0], [0, 1, 1, 0], [1, 1, 0, 1]):
        with pytest.raises(InputError, match="reset both, or neither"):
            env.reset(options={"reset_mask": np.array(mask, bool)})
    sb3 = WarVecEnv(2, "self")
    sb3.set_options([{"deal": (["2C"], ["3C"])}, {"deal": (["2C"], ["4C"])}])
    with pytest.raises(InputError, match="different deals"):
        sb3.reset()
