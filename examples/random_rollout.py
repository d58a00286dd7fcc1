"""Play one game with random cards, and read the observation by name."""

import gymnasium as gym

env = gym.make("war_env:ArnesonThreeWars-v0", opponent="saver")
env.action_space.seed(0)
obs, info = env.reset(seed=0)

total, terminated = 0.0, False
while not terminated:  # the turn limit is a rule of the game, so nothing is ever truncated
    action = env.action_space.sample(info["action_mask"])
    obs, reward, terminated, truncated, info = env.step(action)
    total += float(reward)
    view = env.unwrapped.decode(obs)
    if view.at_war:
        print(f"A tie on rank {view.last_cards[0]}. My hand is {view.hand}.")

mine, theirs = view.wars_won
print(f"Wars {mine} to {theirs}: result {info['result']:+d}, return {total:+.0f}")
