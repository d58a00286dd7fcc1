"""What a seat is shown: the kinds in `spec`, written by `encode` and read back by `decode`."""

from war_env.engine.observation.encode import rank_sum as rank_sum
from war_env.engine.observation.encode import write_mask as write_mask
from war_env.engine.observation.spec import observe as observe
