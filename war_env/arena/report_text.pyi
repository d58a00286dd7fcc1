from war_env.arena.reports.text import *  # noqa: F403
