from war_env.train.recipes.script import *  # noqa: F403
