from war_env.agents.tabular.agent import *  # noqa: F403
