"""The game for OpenSpiel. Importing this registers "war_env_arneson"."""

from war_env.errors import require_extra

require_extra("open-spiel", "pyspiel")

from war_env.envs.open_spiel.game import WarGame  # noqa: E402
from war_env.envs.open_spiel.policy import AgentPolicy  # noqa: E402

__all__ = ["AgentPolicy", "WarGame"]
