"""A flat Monte Carlo planner: try each card on redrawn deals, play on a little, and keep the best.

From this folder, `war-env evaluate monte_carlo_planner:monte_carlo --games 100` scores it too.
"""

import numpy as np

import war_env

DEALS, TURNS = 16, 2


def like_saver(worlds, side):
    """The lowest card, or the highest in a war."""
    at_war = war_env.decode(worlds.observe(side, "table"), worlds.rules).at_war
    return np.where(at_war, worlds.rules.hand_size - 1, 0)


@war_env.planner
def monte_carlo(knowledge):
    deals = knowledge.sample(DEALS)  # every card is tried on the same ones
    values = np.zeros(knowledge.masks.shape)
    for slot in range(values.shape[1]):
        worlds = deals.step(slot, like_saver(deals, 1))
        returns = worlds.rewards
        for _ in range(TURNS):
            worlds = worlds.step(like_saver(worlds, 0), like_saver(worlds, 1))
            returns = returns + worlds.rewards
        values[:, slot] = returns.reshape(-1, DEALS).mean(1)
    return np.where(knowledge.masks, values, -np.inf).argmax(1)


if __name__ == "__main__":
    print(war_env.evaluate(monte_carlo, "saver", games=100, rules=war_env.Rules(max_turns=100)))
