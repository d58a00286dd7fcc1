from war_env.arena.simulation.simulate import *  # noqa: F403
