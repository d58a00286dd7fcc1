"""What every env class offers, whichever library it is for."""

from typing import Unpack

from numpy.typing import ArrayLike

from war_env.agents.base import Agent
from war_env.agents.loading import make_agent
from war_env.agents.specs import AgentOptions, AgentSpec
from war_env.engine.layout import View, decode
from war_env.engine.rules import Rules


class UnderRules:
    """The calls that would go wrong under any rules but the env's own."""

    rules: Rules

    def make_agent(
        self, spec: AgentSpec, seed: int | None = None, **options: Unpack[AgentOptions]
    ) -> Agent:
        """`war_env.make_agent` under this env's rules."""
        return make_agent(spec, self.rules, seed, **options)

    def decode(self, obs: ArrayLike) -> View:
        """`war_env.decode` under this env's rules."""
        return decode(obs, self.rules)
