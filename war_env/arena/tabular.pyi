from war_env.arena.reports.tables import *  # noqa: F403
