"""Train stock Stable-Baselines3 PPO for a few seconds, then score the saved model.

Needs the `train` extra. Give a number of steps to train for longer.
"""

import sys

from stable_baselines3 import PPO

import war_env
from war_env.envs.sb3 import WarVecEnv

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
env = WarVecEnv(256, game="three-wars")
model = PPO("MlpPolicy", env, n_steps=32, batch_size=1024, n_epochs=2, learning_rate=1e-3, seed=0)
model.learn(steps)
model.save("ppo_three_wars.zip")

for opponent in ("random", "saver"):
    print(war_env.evaluate("ppo_three_wars.zip", opponent, games=1000, rules=env.rules))
