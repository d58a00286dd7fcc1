from war_env.train.sweep.grid import *  # noqa: F403
