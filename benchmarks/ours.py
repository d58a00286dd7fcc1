"""Takes one measurement, named on the command line, in the project's own environment."""

import functools
import json
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from timing import BATCH, clock, steps_per_second

WAR = "war_env:ArnesonWar-v0"
CHAMPIONS = "champion-v0", "champion-v1", "champion-v2"

Figures = dict[str, float | str]


def vector(name: str, size: int = BATCH, **options: Any) -> Figures:
    env = gymnasium.make_vec(name, num_envs=size, **options)
    obs, _ = env.reset(seed=0)
    actions = np.random.default_rng(0).integers(env.single_action_space.n, size=(64, size))

    def step(call: int) -> None:
        nonlocal obs
        obs = env.step(actions[call % 64])[0]  # held until the next step, as a learner would

    return {"rate": steps_per_second(step, size), "observation": obs[0].size}


def single(name: str) -> Figures:
    env = gymnasium.make(name)
    obs, _ = env.reset(seed=0)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=BATCH).tolist()

    def step(call: int) -> None:
        _, _, terminated, truncated, _ = env.step(actions[call % BATCH])
        if terminated or truncated:
            env.reset()

    return {"rate": steps_per_second(step, 1), "observation": obs.size}


def memory_traffic(size: int) -> Figures:
    """One thread moving a step's bytes with no game: each record and observation rewritten."""
    import war_env

    game = war_env.Game()
    state = np.zeros(size * game.records.itemsize // 8, np.int64)
    obs = np.empty((2, size, game.observe(0).size), np.float32)

    def step(call: int) -> None:
        np.add(state, 1, out=state)
        obs[call % 2] = 1

    return {"rate": steps_per_second(step, size), "state_bytes": game.records.itemsize}


def ppo_share() -> Figures:
    """The share of PPO's wall time that goes on stepping the env, with the default recipe."""
    import torch

    from war_env.envs.sb3 import WarVecEnv
    from war_env.train.ppo import PPOSettings

    class TimedEnv(WarVecEnv):
        seconds = 0.0

        def step(self, actions: Any) -> Any:
            start = time.perf_counter()
            result = super().step(actions)
            self.seconds += time.perf_counter() - start
            return result

    settings = PPOSettings()
    torch.set_num_threads(settings.threads)
    env = TimedEnv(settings.num_envs)
    model = settings.build(env).learn(100_000)
    env.seconds, start = 0.0, time.perf_counter()
    model.learn(1_000_000)
    elapsed = time.perf_counter() - start
    return {"share": env.seconds / elapsed, "rate": model.num_timesteps / elapsed}


def memory_growth() -> Figures:
    """How far the peak resident size rises between 5 million steps and 105 million."""
    env = gymnasium.make_vec(WAR, num_envs=BATCH)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(3, size=(64, BATCH))
    peaks = []
    for steps in (5_000_000, 100_000_000):
        for call in range(steps // BATCH + 1):
            env.step(actions[call % 64])
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return {"mib": peaks[0] / unit, "growth_mib": (peaks[1] - peaks[0]) / unit}


def per_second(play: Callable[[int], object], games: int) -> Figures:
    play(2)
    start = clock()
    play(games)
    return {"rate": games / (clock() - start)}


def search() -> Figures:
    import war_env

    return per_second(lambda games: war_env.evaluate("search", "saver", games, num_threads=1), 1000)


def classic() -> Figures:
    import war_env

    return per_second(lambda games: war_env.simulate(war_env.Rules.classic(), games), 1_000_000)


MEASUREMENTS: dict[str, Callable[[], Figures]] = {
    "war-vector": lambda: vector(WAR),
    "war-single": lambda: single(WAR),
    "cartpole-vector": lambda: vector("CartPole-v1"),
    "cartpole-single": lambda: single("CartPole-v1"),
    "war-large": lambda: vector(WAR, 16 * BATCH),
    "war-one-thread": lambda: vector(WAR, num_threads=1),
    "war-one-thread-large": lambda: vector(WAR, 16 * BATCH, num_threads=1),
    "traffic": lambda: memory_traffic(BATCH),
    "traffic-large": lambda: memory_traffic(16 * BATCH),
    "war-self": lambda: vector(WAR, opponent="self"),
    "war-recall": lambda: vector(WAR, observation="recall"),
    **{f"war-{name}": functools.partial(vector, WAR, opponent=name) for name in CHAMPIONS},
    "ppo": ppo_share,
    "memory": memory_growth,
    "search": search,
    "classic": classic,
}

if __name__ == "__main__":
    print(json.dumps(MEASUREMENTS[sys.argv[1]]()))
