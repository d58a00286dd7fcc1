"""Self-play on the PettingZoo env: both players share one policy, learnt by REINFORCE.

The policy is a table with one row for peace and one for war. Needs the `pettingzoo` extra.
"""

import numpy as np

from war_env.envs.pettingzoo import parallel_env

env = parallel_env(rules={"wars_to_win": 1}, observation="table")
rng = np.random.default_rng(0)
logits = np.zeros((2, 3))


def probs(at_war):
    odds = np.exp(logits[at_war])
    return odds / odds.sum()


for seed in range(300):
    observations, _ = env.reset(seed=seed)
    gradients = {player: np.zeros_like(logits) for player in env.agents}
    while env.agents:
        actions = {}
        for player, obs in observations.items():
            at_war = int(env.decode(obs).at_war)
            actions[player] = rng.choice(3, p=probs(at_war))
            gradients[player][at_war] += np.eye(3)[actions[player]] - probs(at_war)
        observations, rewards, terminations, truncations, infos = env.step(actions)
    for player, gradient in gradients.items():
        logits += 0.05 * infos[player]["result"] * gradient

for at_war, situation in enumerate(("In peace", "In a war")):
    lowest, middle, highest = probs(at_war)
    print(f"{situation}: lowest {lowest:.0%}, middle {middle:.0%}, highest {highest:.0%}")
