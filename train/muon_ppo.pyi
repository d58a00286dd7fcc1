from war_env.train.recipes.muon_ppo import *  # noqa: F403
