from war_env.arena.reports.pages import *  # noqa: F403
