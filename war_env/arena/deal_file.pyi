from war_env.arena.simulation.deal_file import *  # noqa: F403
