"""What every env class offers, whichever library it is for."""

import functools
from collections.abc import Sequence
from typing import Any, Unpack

from numpy.typing import ArrayLike

from war_env.agents.base import Agent
from war_env.agents.loading import make_agent
from war_env.agents.specs import AgentOptions, AgentSpec, Opponents
from war_env.engine.game import Game
from war_env.engine.layout import View, decode
from war_env.engine.rules import Rules
from war_env.envs.core import SELF, Core
from war_env.envs.rendering import Renderer
from war_env.errors import InputError, one_of

OPTIONS = {"opponent", "rules", "game", "observation", "reward", "dict_observation"}
OPTIONS |= {"num_envs", "num_threads", "max_episode_steps", "render_mode"}


class WarBase:
    """An option that is set on an env is applied or refused, and never just stored."""

    rules: Rules
    metadata: dict[str, Any]
    render_mode: str | None
    _core: Core

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "render_mode":
            if value is not None:
                one_of(name, value, self.metadata["render_modes"])
            self._renderer.close()
        elif name in OPTIONS and "_core" in vars(self) and vars(self).get(name, ...) != value:
            swappable = name == "opponent" and hasattr(self, name)
            way = "call set_opponent" if swappable else "make a new env"
            raise InputError(f"{name} cannot be set once an env is made: {way}")
        super().__setattr__(name, value)

    def _adopt(self, core: Core, **options: object) -> None:
        """Options become attributes, since Gymnasium's wrappers set only those that an env has."""
        vars(self).update(options, rules=core.rules, observation=core.kind.name, _core=core)

    @functools.cached_property
    def _renderer(self) -> Renderer:
        return Renderer()

    def _frame(self, row: int, mode: str | None) -> Any:
        """A row's game as its seat sees it, or None without a mode."""
        core = self._core
        return mode and self._renderer.render(core.game(row).scene(row % core.seats), mode)

    def make_agent(
        self, spec: AgentSpec, seed: int | None = None, **options: Unpack[AgentOptions]
    ) -> Agent:
        """`war_env.make_agent` under this env's rules."""
        return make_agent(spec, self.rules, seed, **options)

    def decode(self, obs: ArrayLike) -> View:
        """`war_env.decode` under this env's rules."""
        return decode(obs, self.rules)


class OneGame(WarBase):
    @property
    def game(self) -> Game:
        """The game under way, hidden cards included. Copy it before stepping it."""
        return self._core.game(0)

    def render(self) -> Any:
        return self._frame(0, self.render_mode)

    def close(self) -> None:
        self._renderer.close()


class WithOpponent(WarBase):
    @property
    def opponent(self) -> tuple[Agent, ...] | str:
        """The agents from which each game draws one, or "self"."""
        return self._core.opponents or SELF

    def set_opponent(self, opponent: Opponents, weights: Sequence[float] | None = None) -> None:
        """Play this agent, or this list of agents, from the next turn on."""
        self._core.set_opponent(opponent, weights)
