from war_env.train.recipes.dqn import *  # noqa: F403
