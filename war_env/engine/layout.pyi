from war_env.engine.observation.decode import *  # noqa: F403
from war_env.engine.observation.spec import *  # noqa: F403
