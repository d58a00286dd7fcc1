"""The native Stable-Baselines3 `VecEnv`."""

# ruff: noqa: E402 (the extra is checked before it is imported)

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from war_env.agents.heuristics import SIMPLE
from war_env.agents.specs import Opponents
from war_env.engine.rules import RulesLike, resolve_rules
from war_env.engine.state import Array
from war_env.envs.common import WithOpponent
from war_env.envs.core import Core, info_rows, is_self
from war_env.envs.rendering import render_metadata
from war_env.errors import InputError, require_extra

require_extra("train", "stable_baselines3")

from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn


class WarVecEnv(WithOpponent, VecEnv):
    """Many games in one compiled step. A finished game is dealt anew at once.

    Each row has `WarEnv`'s spaces: a `Discrete` action that is a slot of the hand, a float32 `Box`
    observation, and rewards that add up to the result. It takes `WarEnv`'s arguments, and
    `WarVectorEnv`'s `num_envs`, `num_threads` and `opponent="self"`.

    An info is empty until its game ends, because SB3 reads every info on every step.
    The "human" render mode shows the first game.
    """

    metadata = render_metadata()

    def __init__(
        self,
        num_envs: int,
        opponent: Opponents = SIMPLE,
        rules: RulesLike = None,
        observation: str = "memory",
        reward: str = "lead",
        render_mode: str | None = None,
        game: str = "arneson",
        num_threads: int | None = None,
    ) -> None:
        rules = resolve_rules(rules, game)
        core = Core(num_envs, rules, observation, reward, num_threads, both_seats=is_self(opponent))
        core.set_opponent(opponent)
        self._adopt(core, num_envs=core.size, game=game, reward=reward, num_threads=num_threads)
        self._actions: Any = None
        self._masks = np.ones((core.size, core.action_count), np.int8)
        self._start_time = time.time()
        self.render_mode = render_mode
        super().__init__(core.size, core.observation_space(), core.action_space())
        self.metadata = render_metadata()  # SB3 has replaced it with the current mode alone

    def action_masks(self) -> Array:
        return self._masks.astype(np.bool_)

    def state(self) -> Array:
        """For centralised critics: PettingZoo's `state()` for each row, from that row's seat."""
        return self._core.state()

    def reset(self) -> Array:
        core = self._core
        if len(self._options) != core.size:
            raise InputError(f"set_options takes one dict or {core.size}, not {len(self._options)}")
        deals = [core.piles_in(options) for options in self._options]
        pairs = zip(deals[::2], deals[1::2], strict=True) if core.seats == 2 else ()
        if any(first and second and first != second for first, second in pairs):
            raise InputError("rows 2i and 2i + 1 are one game, so they cannot have different deals")
        with core.lock:
            core.reset(core.rows, self._seeds)
            for row, piles in enumerate(deals):
                core.redeal(core.rows[row : row + 1], piles)
        self._reset_seeds()
        self._reset_options()
        obs, info = core.observe(core.rows)
        self._masks = info["action_mask"]
        self.reset_infos = info_rows(info)
        self._show()
        return obs

    def step(self, actions: Array) -> VecEnvStepReturn:
        with self._core.lock:
            return super().step(actions)

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        step, rows, last_obs, last_info, totals = self._core.step_and_reset(self._actions)
        self._masks = step.info["action_mask"]
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        elapsed = round(time.time() - self._start_time, 6)
        last, first = info_rows(last_info), info_rows(step.info, rows)
        for index, (row, (paid, turns)) in enumerate(zip(rows, totals.tolist(), strict=True)):
            self.reset_infos[row] = first[index]
            infos[row] = last[index] | {
                "terminal_observation": last_obs[index],
                "TimeLimit.truncated": False,  # the turn limit is a rule, with a result
                "episode": {"r": round(paid, 6), "l": int(turns), "t": elapsed},
            }
        self._show()
        return step.obs, step.rewards.astype(np.float32), step.terminated, infos

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        rows = self._rows(indices)
        if attr_name == "game":
            return [self._core.game(row) for row in rows]
        return [getattr(self, attr_name) for _ in rows]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._require_all(attr_name, indices)
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        rows = self._rows(indices)
        if method_name in ("action_masks", "state"):
            return list(getattr(self, method_name)()[rows])
        if method_name == "render":
            shown = rows[:1] if self.render_mode == "human" else rows
            frames = [self._frame(row, self.render_mode) for row in shown]
            return frames + [None] * (len(rows) - len(shown))
        # Gymnasium's accessors, which each env of SB3's own vector envs has.
        if method_name == "get_wrapper_attr":
            (name,) = *args, *kwargs.values()
            return self.get_attr(name, rows)
        if method_name == "has_wrapper_attr":
            return [self.has_attr(*args, *kwargs.values())] * len(rows)
        self._require_all(method_name, indices)
        return [getattr(self, method_name)(*args, **kwargs)] * len(rows)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """Gymnasium's `set_attr`, for `env_method`."""
        if settable := force or self.has_attr(name):
            self.set_attr(name, value)
        return settable

    def env_is_wrapped(self, wrapper_class: type[Any], indices: VecEnvIndices = None) -> list[bool]:
        # It reports episodes as a Monitor does, so evaluation gets returns before normalisation.
        return [wrapper_class is Monitor for _ in self._rows(indices)]

    def get_images(self) -> Sequence[Array | None]:
        return [self._frame(row, self.render_mode and "rgb_array") for row in self._rows(None)]

    def close(self) -> None:
        self._renderer.close()

    def _show(self) -> None:
        if self.render_mode == "human":
            self._frame(0, "human")

    def _rows(self, indices: VecEnvIndices) -> list[int]:
        """Indices as a list of envs would take them: from the end if negative, or IndexError."""
        return [range(self.num_envs)[index] for index in self._get_indices(indices)]

    def _require_all(self, name: str, indices: VecEnvIndices) -> None:
        if set(self._rows(indices)) != set(range(self.num_envs)):
            raise InputError(f"{name} applies to all the games of a WarVecEnv, not to {indices}")
