from war_env.train.recipes.recurrent_ppo import *  # noqa: F403
