"""What every env class offers, whichever library it is for."""

from collections.abc import Sequence
from typing import Any, Unpack

from numpy.typing import ArrayLike

from war_env.agents.base import Agent
from war_env.agents.loading import make_agent
from war_env.agents.specs import AgentOptions, AgentSpec, Opponents
from war_env.engine.layout import View, decode
from war_env.engine.rules import Rules
from war_env.envs.core import SELF, Core
from war_env.envs.rendering import Renderer
from war_env.errors import InputError

OPTIONS = {"opponent", "rules", "game", "observation", "reward", "dict_observation"}
OPTIONS |= {"num_envs", "num_threads", "max_episode_steps", "render_mode"}


class WarBase:
    """An option that is set on an env is applied or refused, and never just stored."""

    rules: Rules
    _core: Core

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "render_mode":
            self._set_render_mode(value)
        elif name in OPTIONS and "_core" in vars(self) and vars(self).get(name, ...) != value:
            swappable = name == "opponent" and hasattr(self, name)
            way = "call set_opponent" if swappable else "make a new env"
            raise InputError(f"{name} cannot be set once an env is made: {way}")
        super().__setattr__(name, value)

    def _adopt(self, core: Core, **options: object) -> None:
        """Options become attributes, since Gymnasium's wrappers set only those that an env has."""
        vars(self).update(options, rules=core.rules, observation=core.kind.name, _core=core)

    def _set_render_mode(self, mode: str | None) -> None:
        old: Renderer | None = vars(self).get("_renderer")
        self._renderer = Renderer(mode)
        if old is not None:
            old.close()

    def make_agent(
        self, spec: AgentSpec, seed: int | None = None, **options: Unpack[AgentOptions]
    ) -> Agent:
        """`war_env.make_agent` under this env's rules."""
        return make_agent(spec, self.rules, seed, **options)

    def decode(self, obs: ArrayLike) -> View:
        """`war_env.decode` under this env's rules."""
        return decode(obs, self.rules)


class WithOpponent(WarBase):
    @property
    def opponent(self) -> tuple[Agent, ...] | str:
        """The agents from which each game draws one, or "self"."""
        return self._core.opponents or SELF

    def set_opponent(self, opponent: Opponents, weights: Sequence[float] | None = None) -> None:
        """Play this agent, or this list of agents, from the next turn on."""
        self._core.set_opponent(opponent, weights)
