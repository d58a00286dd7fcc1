"""Threads inside a step and around it: they change no game, and leave none in pieces."""

import copy
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from models import new_network
from playing import IDS

from war_env.envs import episodes, pettingzoo
from war_env.envs.sb3 import WarVecEnv
from war_env.jit import threads

SHORT = {"ranks": 4, "max_turns": 10}


def started(rows, first_seed=0, **options):
    env = gym.make_vec(IDS[0], rows, **{"rules": SHORT} | options)
    env.reset(seed=first_seed)
    return env


def arrays(step):
    return [*step[:4], *(values for key, values in step[4].items() if "final" not in key)]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(
    "opponent", [["random", "saver", new_network()], "self"], ids=["pool", "self"]
)
def test_a_large_threaded_batch_equals_small_plain_ones(opponent, mode):
    """Large enough to prefetch, and in no whole number of the blocks that threads claim."""
    half = (episodes._FIT_IN_CACHE // 2 + 7) * (2 if opponent == "self" else 1)
    options = {"opponent": opponent, "autoreset_mode": mode}
    large = [started(2 * half, num_threads=count, **options) for count in (1, 3)]
    halves = [started(half, first, num_threads=1, **options) for first in (0, half)]
    finished = 0
    for actions in np.random.default_rng(0).integers(3, size=(14, 2, half)):
        parts = [arrays(env.step(own)) for env, own in zip(halves, actions, strict=True)]
        expected = [np.concatenate(pair) for pair in zip(*parts, strict=True)]
        for env in large:
            assert all(map(np.array_equal, arrays(env.step(actions.ravel())), expected))
        finished += expected[2].sum()
    assert finished > half


@pytest.mark.slow
@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize(
    "opponent", ["saver", "self", new_network()], ids=["saver", "self", "network"]
)
def test_a_step_that_raises_leaves_nothing_running(opponent, error, monkeypatch):
    env, actions = started(20_000, opponent=opponent, num_threads=3), np.zeros(20_000, int)
    env.step(actions)
    twin, send, jobs = copy.deepcopy(env), threads._helpers.send, []

    def send_and_fail(work, arguments, counters, count):
        jobs.append(counters)
        send(work, arguments, counters, count)
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(threads._helpers, "send", send_and_fail)
        with pytest.raises(error):
            env.step(actions)
        assert jobs[0][threads._FINISHED] == len(env._core.games)
        taken = copy.deepcopy(env)
    if isinstance(opponent, str):  # a network was still choosing, so no game had moved
        twin.step(actions)
    expected = arrays(twin.step(actions))
    for each in (env, taken):
        assert all(map(np.array_equal, arrays(each.step(actions)), expected))


def slow_opponent(obs, masks):
    time.sleep(1e-4)  # lets the other thread in between the choice and the turn
    return (obs[:, :39].sum(1) % 3).astype(int)


def stepper(kind):
    """An env, and a call that plays one turn in it."""
    options = {"rules": None, "opponent": slow_opponent}
    if kind == "pettingzoo":
        env = pettingzoo.parallel_env()
        env.reset(seed=0)
        return env, lambda: env.step(dict.fromkeys(pettingzoo.PLAYERS, 1))[0]["player_1"]
    if kind == "sb3":
        env = WarVecEnv(2000, **options)
        env.seed(0)
        env.reset()
    elif kind == "vector":
        env = started(2000, **options)
    else:
        env = gym.make(IDS[0], **options).unwrapped
        env.reset(seed=0)
    return env, lambda: env.step(1 if kind == "single" else np.ones(2000, int))[0]


@pytest.mark.parametrize("kind", ["single", "vector", "sb3", "pettingzoo"])
def test_threads_that_step_one_env_take_turns(kind):
    (shared, step), (alone, step_alone) = stepper(kind), stepper(kind)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(3) as pool:
            seen = list(pool.map(lambda _: step().tobytes(), range(21)))
    finally:
        sys.setswitchinterval(interval)
    assert sorted(seen) == sorted(step_alone().tobytes() for _ in range(21))
    assert np.array_equal(shared._core.games, alone._core.games)
