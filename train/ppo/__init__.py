"""The fast learner, `muon-ppo`. This path also gives SB3's PPO recipe, as it always has."""

from war_env.train.recipes.ppo import MAX_EPOCHS as MAX_EPOCHS
from war_env.train.recipes.ppo import PPOSettings as PPOSettings
