"""The native Gymnasium vector env."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from war_env.agents.heuristics import SIMPLE
from war_env.engine.game import Game
from war_env.engine.rules import RulesLike, resolve_rules
from war_env.engine.state import Array
from war_env.envs.common import UnderRules
from war_env.envs.core import Core, is_self
from war_env.envs.rendering import Renderer, render_metadata
from war_env.errors import InputError, one_of, whole_number


class WarVectorEnv(UnderRules, VectorEnv[Array, Any, Array]):
    """Many games in one compiled step. Row `i` after `reset(seed=s)` is `WarEnv`'s with `s + i`.

    It takes `WarEnv`'s options. `num_threads` changes the speed and never the games.
    With `opponent="self"`, rows `2i` and `2i + 1` are the two seats of game `i`.
    """

    metadata: dict[str, Any] = {  # noqa: RUF012 (Gymnasium reads it from the class)
        **render_metadata(),
        "render_modes": ["ansi", "rgb_array"],
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
        opponent: Any = SIMPLE,
        rules: RulesLike = None,
        observation: str = "memory",
        reward: str = "lead",
        render_mode: str | None = None,
        game: str = "arneson",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        num_threads: int | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        modes = {name: mode for mode in AutoresetMode for name in (mode.value, mode.name)}
        if not isinstance(autoreset_mode, AutoresetMode):
            autoreset_mode = modes[one_of("autoreset_mode", autoreset_mode, modes)]
        if render_mode is not None:
            one_of("render_mode", render_mode, self.metadata["render_modes"])
        self.autoreset_mode = autoreset_mode
        self.metadata = {**self.metadata, "autoreset_mode": autoreset_mode}
        self.rules = resolve_rules(rules, game)
        self._core = Core(
            num_envs,
            self.rules,
            observation,
            reward,
            num_threads,
            max_episode_steps,
            is_self(opponent),
        )
        self._core.set_opponent(opponent)
        self._renderer = Renderer(render_mode)
        self.render_mode = render_mode
        self.num_envs = self._core.size
        self._everyone = np.ones(self.num_envs, np.bool_)
        self.single_observation_space = self._core.observation_space()
        self.single_action_space = self._core.action_space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def games(self) -> list[Game]:
        """The games under way, hidden cards included. Copy one before stepping it."""
        return [self._core.game(row) for row in range(0, self.num_envs, self._core.seats)]

    def set_opponent(self, opponent: Any, weights: Sequence[float] | None = None) -> None:
        """Play this agent, or this list of agents, from the next turn on."""
        self._core.set_opponent(opponent, weights)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, dict[str, Any]]:
        piles = self._core.piles_in(options)
        chosen = self._reset_mask(options)
        rows = np.flatnonzero(chosen)
        seeds = self._seeds(seed)
        self._core.reset(rows, [seeds[row] for row in rows.tolist()], piles)
        if isinstance(seeds, range):
            super().reset(seed=seeds.start)
        obs, info = self._core.observe(self._core.rows)
        for values in info.values():
            values[~chosen] = 0
        return obs, _with_masks(info, chosen)

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        final: dict[str, Any] = {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            step, rows, last_obs, last_info, _ = self._core.step_and_reset(actions)
            if len(rows):
                final = self._final(rows, last_obs, last_info)
        else:
            if self.autoreset_mode is AutoresetMode.DISABLED:
                self._core.require_unfinished()
            step = self._core.step(actions)
        info = _with_masks(step.info, self._everyone) | final
        return step.obs, step.rewards, step.terminated, step.truncated, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        seats = range(self._core.seats)
        return tuple(self._renderer.render(game, seat) for game in self.games for seat in seats)

    def _final(self, rows: Array, obs: Array, info: dict[str, Array]) -> dict[str, Any]:
        finished = np.zeros(self.num_envs, np.bool_)
        finished[rows] = True
        final_obs = np.full(self.num_envs, None, object)
        for row, values in zip(rows, obs, strict=True):
            final_obs[row] = values
        final_info = {}
        for key, values in info.items():
            final_info[key] = np.zeros((self.num_envs, *values.shape[1:]), values.dtype)
            final_info[key][rows] = values
        final = {"final_obs": final_obs, "final_info": _with_masks(final_info, finished)}
        return _with_masks(final, finished)

    def _reset_mask(self, options: dict[str, Any] | None) -> Array:
        if options is None or "reset_mask" not in options:
            return self._everyone
        mask = np.asarray(options["reset_mask"])
        if mask.shape != (self.num_envs,) or mask.dtype != np.bool_:
            raise InputError(
                f"reset_mask must be {self.num_envs} bools, not {mask.dtype} of shape {mask.shape}"
            )
        return mask

    def _seeds(self, seed: Any) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if not isinstance(seed, list | tuple | range) and np.ndim(seed) == 0:
            first = whole_number("seed", seed, 0)
            return range(first, first + self.num_envs)
        if len(seed) != self.num_envs:
            raise InputError(f"expected one seed or {self.num_envs} of them, not {len(seed)}")
        return list(seed)


def _with_masks(info: dict[str, Any], present: Array) -> dict[str, Any]:
    """Gymnasium pairs each key with a `_key` that says which games have it."""
    return info | {f"_{key}": present.copy() for key in info}
