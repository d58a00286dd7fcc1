"""The PettingZoo envs, in which the caller plays both seats."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from war_env.engine.actions import check_action
from war_env.engine.batch import observe_rows
from war_env.engine.rules import RulesLike, resolve_rules
from war_env.engine.state import Array
from war_env.envs.common import OPTIONS, OneGame
from war_env.envs.core import Core, ResetNeededError, info_rows
from war_env.envs.rendering import render_metadata
from war_env.errors import InputError, require_extra, true_or_false

require_extra("pettingzoo", "pettingzoo")

import pettingzoo  # noqa: E402
from pettingzoo.utils.conversions import parallel_to_aec_wrapper  # noqa: E402
from pettingzoo.utils.wrappers import OrderEnforcingWrapper  # noqa: E402

PLAYERS = ("player_0", "player_1")
_PROBE = {"options": 1}  # what PettingZoo's API tests pass to `reset`, and expect to be ignored

ByPlayer = dict[str, Any]


class WarParallelEnv(OneGame, pettingzoo.ParallelEnv):  # type: ignore[misc]
    """Both players choose at once.

    Each has `WarEnv`'s spaces: a `Discrete` action that is a slot of its hand, a float32 `Box`
    observation, and rewards that add up to its result. The two rewards of a step add up to 0.

    Args:
        rules, observation, reward, render_mode, game: as in `WarEnv`.
        dict_observation: give each observation as {"observation": ..., "action_mask": ...}.
    """

    metadata = {**render_metadata(), "name": "arneson_war_v0", "is_parallelizable": True}  # noqa: RUF012
    dict_observation: bool

    def __init__(
        self,
        rules: RulesLike = None,
        observation: str = "memory",
        reward: str = "lead",
        render_mode: str | None = None,
        game: str = "arneson",
        dict_observation: bool = False,
    ) -> None:
        core = Core(1, resolve_rules(rules, game), observation, reward)
        dict_observation = true_or_false("dict_observation", dict_observation or False)
        self._adopt(core, reward=reward, dict_observation=dict_observation)
        self.render_mode = render_mode
        self.possible_agents = list(PLAYERS)
        self.agents: list[str] = []
        self.action_spaces = {player: core.action_space() for player in PLAYERS}
        self.observation_spaces = {player: self._new_observation_space() for player in PLAYERS}
        self.state_space = core.state_space()

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByPlayer, ByPlayer]:
        core = self._core
        with core.lock:
            core.reset(core.rows, [seed], core.piles_in(None if options == _PROBE else options))
            self.agents = list(PLAYERS)
            obs, info = core.observe(core.rows)
            return self._for_both(obs[0], info_rows(info)[0], -1)

    def step(self, actions: ByPlayer) -> tuple[ByPlayer, ByPlayer, ByPlayer, ByPlayer, ByPlayer]:
        with self._core.lock:
            self._core.require_playing()
            if not isinstance(actions, Mapping) or set(actions) != set(PLAYERS):
                raise InputError(
                    f"expected one action each for {' and '.join(PLAYERS)}: {actions!r}"
                )
            first, second = (actions[player] for player in PLAYERS)
            obs, reward, over, info = self._core.step_one(first, second)
            if over:
                self.agents = []
            observations, infos = self._for_both(obs, info, int(first))
        rewards = dict(zip(PLAYERS, (reward, -reward), strict=True))
        terminated, truncated = dict.fromkeys(PLAYERS, over), dict.fromkeys(PLAYERS, False)
        return observations, rewards, terminated, truncated, infos

    def state(self) -> Array:
        """For centralised critics: both observations, then the ranks in both piles and the pot."""
        state: Array = self._core.state()[0]
        return state

    def _for_both(self, obs: Array, info: dict[str, Any], action: int) -> tuple[ByPlayer, ByPlayer]:
        """Both players' observations and infos, from seat 0's and the action that it took."""
        core = self._core
        seen, masks, _ = observe_rows(core.games, core.rows, 1, core.kind, core.rules)
        turned = {
            "action_mask": masks[0].astype(np.int8),
            "opponent_action": action,
            "result": -info["result"],
        }
        infos = dict(zip(PLAYERS, (info, info | turned), strict=True))
        observations: ByPlayer = dict(zip(PLAYERS, (obs, seen[0]), strict=True))
        if self.dict_observation:
            for player, values in observations.items():
                observations[player] = {
                    "observation": values,
                    "action_mask": infos[player]["action_mask"].copy(),
                }
        if self.render_mode == "human":
            self.render()
        return observations, infos

    def _new_observation_space(self) -> spaces.Space[Any]:
        box = self._core.observation_space()
        mask = spaces.Box(0, 1, (self._core.action_count,), np.int8)
        return spaces.Dict(observation=box, action_mask=mask) if self.dict_observation else box


class _PassesOptionsOn:
    """PettingZoo's wrappers would keep an option that is set on them to themselves."""

    env: Any

    def __setattr__(self, name: str, value: Any) -> None:
        if name in OPTIONS and "env" in vars(self):
            setattr(self.env, name, value)
        else:
            super().__setattr__(name, value)

    def __getattr__(self, name: str) -> Any:
        if name in OPTIONS or name in ("make_agent", "decode"):
            return getattr(self.env, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


class WarAECEnv(_PassesOptionsOn, parallel_to_aec_wrapper):  # type: ignore[misc]
    """Players choose in turn, but no card is played or shown until both have chosen."""

    def step(self, action: Any) -> None:
        if not self.terminations[self.agent_selection]:
            # Checked now, or the first player's mistake would surface on the second's move.
            action = check_action(action, self.env.rules.action_count)
        elif action is not None:
            raise ResetNeededError(f"the game is over: step with None, not {action!r}, or reset()")
        super().step(action)


class _InOrder(OrderEnforcingWrapper, _PassesOptionsOn):  # type: ignore[misc]
    def __str__(self) -> str:
        return str(self.env)


parallel_env = WarParallelEnv


def env(**options: Any) -> Any:
    """The AEC env, in which the players take turns. Options and spaces: `help(WarParallelEnv)`."""
    return _InOrder(WarAECEnv(WarParallelEnv(**options)))


for _id, _game in (("war_env/arneson_war-v0", "arneson"), ("war_env/three_wars-v0", "three-wars")):
    pettingzoo.register("aec", _id, entry_point=env, kwargs={"game": _game})
    pettingzoo.register("parallel", _id, entry_point=parallel_env, kwargs={"game": _game})
