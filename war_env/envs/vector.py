"""The native Gymnasium vector env."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from war_env.agents.heuristics import SIMPLE
from war_env.agents.specs import Opponents
from war_env.engine.game import Game
from war_env.engine.rules import RulesLike, resolve_rules
from war_env.engine.state import Array
from war_env.envs.common import WithOpponent
from war_env.envs.core import Core, ResetNeededError, info_rows, is_self
from war_env.envs.rendering import render_metadata
from war_env.errors import InputError, one_of, whole_number

_Stepped = tuple[Array, Array, Array, Array, Any]


class WarVectorEnv(WithOpponent, VectorEnv[Array, Any, Array]):
    """Many games in one compiled step. Row `i` after `reset(seed=s)` is `WarEnv`'s with `s + i`.

    Each row has `WarEnv`'s spaces: a `Discrete` action that is a slot of the hand, a float32 `Box`
    observation, and rewards that add up to the result.

    `len`, `is_async` and `env_id` are what Tianshou's collector asks of a vector env. A call with
    `env_id` is for those rows alone, and gives its infos as an array of dicts.

    Args:
        num_envs: the number of rows.
        opponent: as in `WarEnv`. With "self", rows `2i` and `2i + 1` are the seats of game `i`.
        rules, observation, reward, render_mode, game: as in `WarEnv`, but for the "human" mode.
        autoreset_mode: Gymnasium's "NextStep", "SameStep" or "Disabled".
        num_threads: changes the speed and never the games. None picks by the batch's size.
        max_episode_steps: truncates a game after this many turns.
    """

    metadata: dict[str, Any] = {  # noqa: RUF012 (Gymnasium reads it from the class)
        **render_metadata(),
        "render_modes": ["ansi", "rgb_array"],
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    is_async = False

    def __init__(
        self,
        num_envs: int = 1,
        opponent: Opponents = SIMPLE,
        rules: RulesLike = None,
        observation: str = "memory",
        reward: str = "lead",
        render_mode: str | None = None,
        game: str = "arneson",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        num_threads: int | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        self.autoreset_mode = autoreset_mode
        self.render_mode = render_mode
        rules, limits = resolve_rules(rules, game), (num_threads, max_episode_steps)
        core = Core(num_envs, rules, observation, reward, *limits, both_seats=is_self(opponent))
        core.set_opponent(opponent)
        shown = {"num_threads": num_threads, "max_episode_steps": max_episode_steps}
        self._adopt(core, num_envs=core.size, game=game, reward=reward, **shown)
        self._everyone = np.ones(self.num_envs, np.bool_)
        self.single_observation_space = core.observation_space()
        self.single_action_space = core.action_space()
        self.single_state_space = core.state_space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def __len__(self) -> int:
        return self.num_envs

    @property
    def autoreset_mode(self) -> AutoresetMode:
        mode: AutoresetMode = self.metadata["autoreset_mode"]
        return mode

    @autoreset_mode.setter
    def autoreset_mode(self, mode: AutoresetMode | str) -> None:
        modes = {name: each for each in AutoresetMode for name in (each.value, each.name)}
        if not isinstance(mode, AutoresetMode):
            mode = modes[one_of("autoreset_mode", mode, modes)]
        self.metadata = {**self.metadata, "autoreset_mode": mode}

    @property
    def games(self) -> list[Game]:
        """The games under way, hidden cards included. Copy one before stepping it."""
        return [self._core.game(row) for row in range(0, self.num_envs, self._core.seats)]

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
        env_id: ArrayLike | None = None,
    ) -> tuple[Array, Any]:
        piles = self._core.piles_in(options, "reset_mask")
        if env_id is not None and "reset_mask" in (options or ()):
            raise InputError("env_id and reset_mask both choose the rows to reset: pass one")
        named = None if env_id is None else self._rows_named(env_id)
        chosen = self._reset_mask(options) if named is None else np.isin(self._core.rows, named)
        rows = np.flatnonzero(chosen)
        seeds = self._seeds(seed)
        with self._core.lock:
            self._core.reset(rows, [seeds[row] for row in rows.tolist()], piles)
            obs, info = self._core.observe(self._core.rows if named is None else named)
        if isinstance(seeds, range):
            super().reset(seed=seeds.start)
        if named is not None:
            return obs, np.array(info_rows(info), object)
        for values in info.values():
            values[~chosen] = 0
        return obs, _with_masks(info, chosen)

    def step(self, actions: Any, env_id: ArrayLike | None = None) -> _Stepped:
        if env_id is not None:
            return self._step_named(actions, env_id)
        final: dict[str, Any] = {}
        mode = self.autoreset_mode
        if mode is AutoresetMode.SAME_STEP:
            step, rows, last_obs, last_info, _ = self._core.step_and_reset(actions)
            if len(rows):
                final = self._final(rows, last_obs, last_info)
        elif mode is AutoresetMode.DISABLED:
            with self._core.lock:
                if (done := self._core.episodes["done"]).any():
                    raise ResetNeededError(
                        f"game {done.argmax()} is over: reset it before the next step"
                    )
                step = self._core.step(actions)
        else:
            step = self._core.step(actions)
        info = _with_masks(step.info, self._everyone) | final
        return step.obs, step.rewards, step.terminated, step.truncated, info

    def state(self) -> Array:
        """For centralised critics: PettingZoo's `state()` for each row, from that row's seat."""
        return self._core.state()

    def render(self) -> Any:
        mode = self.render_mode
        return mode and tuple(self._frame(row, mode) for row in range(self.num_envs))

    def _step_named(self, actions: Any, env_id: ArrayLike) -> _Stepped:
        if self.autoreset_mode is not AutoresetMode.NEXT_STEP:
            raise InputError("a step with env_id needs the default autoreset_mode, NextStep")
        if np.array_equal(env_id, self._core.rows):
            step = self._core.step(actions)
        else:
            step = self._core.step_rows(actions, self._rows_named(env_id))
        return *step[:4], np.array(info_rows(step.info), object)

    def _rows_named(self, env_id: ArrayLike) -> Array:
        rows = np.atleast_1d(env_id)
        known = rows.ndim == 1 and rows.dtype.kind in "iu" and np.isin(rows, self._core.rows).all()
        if not known or len(np.unique(rows)) < len(rows):
            raise InputError(
                f"env_id must be distinct rows from 0 to {self.num_envs - 1}, not {rows}"
            )
        return rows.astype(np.int64)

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
