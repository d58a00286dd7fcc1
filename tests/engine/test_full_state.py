"""`state()` of the vector envs and of PettingZoo's."""

import gymnasium as gym
import numpy as np
import pytest
from playing import IDS

from war_env import InputError
from war_env.engine.cards import NAMES
from war_env.envs.pettingzoo import parallel_env
from war_env.envs.sb3 import WarVecEnv


def expected(game, seat, observation):
    sides = seat, 1 - seat
    ranks = np.zeros((4, 52), np.float32)
    for row, cards in zip(ranks, [*map(game.pile, sides), *map(game.pot, sides)], strict=True):
        row[: len(cards)] = [(NAMES.index(card) // 4 + 1) / 13 for card in cards]
    return np.concatenate([*(game.observe(side, observation) for side in sides), *ranks])


@pytest.mark.parametrize("opponent", ["saver", "self"])
@pytest.mark.parametrize(
    ("observation", "rules"),
    [("memory", {"ranks": 4}), ("table", {"hand_size": 0}), ("recall", {"hand_size": 5})],
)
def test_each_row_has_the_whole_game_from_its_own_seat(opponent, observation, rules):
    envs = gym.make_vec(IDS[1], 4, opponent=opponent, observation=observation, rules=rules)
    envs.action_space.seed(0)
    seats, pots = 2 if opponent == "self" else 1, 0
    obs, _ = envs.reset(seed=0)
    for _ in range(60):
        states = envs.unwrapped.state()
        rows = [expected(game, seat, observation) for game in envs.games for seat in range(seats)]
        assert np.array_equal(states, rows)
        assert np.array_equal(states[:, : obs.shape[1]], obs)
        assert states[-1] in envs.single_state_space
        pots += states[:, -52:].any()
        obs = envs.step(envs.action_space.sample())[0]
    assert pots


def test_every_env_gives_the_same_state():
    both, venv = parallel_env(), WarVecEnv(2, opponent="self")
    both.reset(seed=3)
    venv.seed(3)
    venv.reset()
    assert np.array_equal(both.state(), expected(both.game, 0, "memory"))
    assert np.array_equal(venv.state()[0], both.state())
    assert np.array_equal(venv.env_method("state", indices=1), [expected(both.game, 1, "memory")])


def test_there_is_no_state_before_a_reset():
    with pytest.raises(InputError, match=r"call reset\(\)"):
        gym.make_vec(IDS[0], 2).state()
