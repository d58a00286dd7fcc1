from war_env.arena.reports.data import *  # noqa: F403
