from war_env.train.recipes.maskable_ppo import *  # noqa: F403
