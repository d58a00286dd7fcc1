from war_env.train.runs.folder import *  # noqa: F403
