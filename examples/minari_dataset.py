"""Record an agent's games, and keep them as a Minari dataset for offline RL.

It needs `pip install "minari[hdf5]"`, and writes to ./datasets unless MINARI_DATASETS_PATH is set.
"""

import os
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer

import war_env

os.environ.setdefault("MINARI_DATASETS_PATH", str(Path("datasets").resolve()))
NAME = "war/three-wars/champion-v0"

data = war_env.record("champion-v0", "saver", games=100, rules=war_env.Rules.three_wars())
ends = np.flatnonzero(data.terminals) + 1
episodes = [
    EpisodeBuffer(
        id=game,
        # Minari keeps one observation more than there are actions.
        observations=np.vstack([data.observations[rows], data.final_observations[game]]),
        actions=data.actions[rows],
        rewards=data.rewards[rows].tolist(),
        terminations=data.terminals[rows].tolist(),
        truncations=[False] * len(rows),  # the turn limit is a rule of the game
    )
    for game, rows in enumerate(np.split(np.arange(len(data)), ends[:-1]))
]
if NAME not in minari.list_local_datasets():
    # A recording pays the result alone, so the env that Minari recovers must too.
    env = gym.make("war_env:ArnesonThreeWars-v0", opponent="saver", reward="outcome")
    minari.create_dataset_from_buffers(
        NAME, episodes, env=env, eval_env=env, algorithm_name="champion-v0", description=str(data)
    )

dataset = minari.load_dataset(NAME)
episodes, steps = dataset.total_episodes, dataset.total_steps
print(f"{episodes} episodes, {steps} steps, of the {len(data)} rows recorded")
