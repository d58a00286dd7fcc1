"""The PettingZoo envs, in which the caller plays both seats."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from war_env.engine.actions import check_action
from war_env.engine.cards import parse_card
from war_env.engine.game import Game
from war_env.engine.layout import RANK_COUNT
from war_env.engine.rules import RulesLike, resolve_rules
from war_env.engine.state import PLACES, Array
from war_env.envs.common import UnderRules
from war_env.envs.core import Core, ResetNeededError, info_row
from war_env.envs.rendering import Renderer, render_metadata
from war_env.errors import InputError, require_extra

require_extra("pettingzoo", "pettingzoo")

import pettingzoo  # noqa: E402
from pettingzoo.utils.conversions import parallel_to_aec_wrapper  # noqa: E402
from pettingzoo.utils.wrappers import OrderEnforcingWrapper  # noqa: E402

PLAYERS = ("player_0", "player_1")

ByPlayer = dict[str, Any]


class WarParallelEnv(UnderRules, pettingzoo.ParallelEnv):  # type: ignore[misc]
    """Both players choose at once. It takes `WarEnv`'s options, apart from the opponent.

    With `dict_observation`, each observation is {"observation": ..., "action_mask": ...}.
    """

    metadata = {**render_metadata(), "name": "arneson_war_v0", "is_parallelizable": True}  # noqa: RUF012

    def __init__(
        self,
        rules: RulesLike = None,
        observation: str = "memory",
        reward: str = "lead",
        render_mode: str | None = None,
        game: str = "arneson",
        dict_observation: bool = False,
    ) -> None:
        self.rules = resolve_rules(rules, game)
        self._core = core = Core(1, self.rules, observation, reward)
        self._renderer = Renderer(render_mode)
        self._dict_observation = dict_observation
        self.render_mode = render_mode
        self.possible_agents = list(PLAYERS)
        self.agents: list[str] = []
        self.action_spaces = {player: core.action_space() for player in PLAYERS}
        self.observation_spaces = {player: self._new_observation_space() for player in PLAYERS}
        low = core.observation_space().low
        self.state_space = spaces.Box(
            np.concatenate([low, low, np.zeros(4 * PLACES, np.float32)]), 1, dtype=np.float32
        )

    @property
    def game(self) -> Game:
        """The game under way, hidden cards included. Copy it before stepping it."""
        return self._core.game(0)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByPlayer, ByPlayer]:
        self._core.reset(self._core.rows, [seed], self._core.piles_in(options))
        self.agents = list(PLAYERS)
        return self._given({}, {})

    def step(self, actions: ByPlayer) -> tuple[ByPlayer, ByPlayer, ByPlayer, ByPlayer, ByPlayer]:
        self._core.require_started()
        if not self.agents:
            raise ResetNeededError("the game is over: call reset() before the next step")
        if not isinstance(actions, Mapping) or set(actions) != set(PLAYERS):
            raise InputError(f"expected one action each for {' and '.join(PLAYERS)}: {actions!r}")
        first, second = (check_action(actions[each], self._core.action_count) for each in PLAYERS)
        _, reward, over, info = self._core.step_one(first, second)
        if over:
            self.agents = []
        del info["action_mask"]
        obs, infos = self._given(info, info | {"opponent_action": first, "result": -info["result"]})
        rewards = dict(zip(PLAYERS, (reward, -reward), strict=True))
        return obs, rewards, dict.fromkeys(PLAYERS, over), dict.fromkeys(PLAYERS, False), infos

    def state(self) -> Array:
        """For centralised critics: both observations, then the ranks in both piles and the pot."""
        game = self.game
        ranks = np.zeros((4, PLACES), np.float32)
        for row, cards in enumerate((game.pile(0), game.pile(1), game.pot(0), game.pot(1))):
            ranks[row, : len(cards)] = [(parse_card(card) // 4 + 1) / RANK_COUNT for card in cards]
        views = [game.observe(seat, self._core.observation) for seat in range(2)]
        return np.concatenate([*views, ranks.ravel()])

    def render(self) -> Any:
        return None if self.render_mode is None else self._renderer.render(self.game)

    def close(self) -> None:
        self._renderer.close()

    def _given(self, *news: dict[str, Any]) -> tuple[ByPlayer, ByPlayer]:
        """Each player's observation and info, with its `news` of the turn laid over the info."""
        observations, infos = {}, {}
        for seat, player in enumerate(PLAYERS):
            obs, info = self._core.observe(self._core.rows, seat)
            infos[player] = info_row(info, 0) | news[seat]
            masked = {"observation": obs[0], "action_mask": info["action_mask"][0]}
            observations[player] = masked if self._dict_observation else obs[0]
        if self.render_mode == "human":
            self.render()
        return observations, infos

    def _new_observation_space(self) -> spaces.Space[Any]:
        box = self._core.observation_space()
        mask = spaces.Box(0, 1, (self._core.action_count,), np.int8)
        return spaces.Dict(observation=box, action_mask=mask) if self._dict_observation else box


class WarAECEnv(UnderRules, parallel_to_aec_wrapper):  # type: ignore[misc]
    """Players choose in turn, but no card is played or shown until both have chosen."""

    def __init__(self, parallel_env: WarParallelEnv) -> None:
        super().__init__(parallel_env)
        self.rules = parallel_env.rules

    def step(self, action: Any) -> None:
        if not self.terminations[self.agent_selection]:
            # Checked now, or the first player's mistake would surface on the second's move.
            action = check_action(action, self.env.rules.action_count)
        elif action is not None:
            raise ResetNeededError(f"the game is over: step with None, not {action!r}, or reset()")
        super().step(action)


def parallel_env(**options: Any) -> WarParallelEnv:
    return WarParallelEnv(**options)


def env(**options: Any) -> Any:
    return OrderEnforcingWrapper(WarAECEnv(WarParallelEnv(**options)))


for _id, _game in (("war_env/arneson_war-v0", "arneson"), ("war_env/three_wars-v0", "three-wars")):
    pettingzoo.register("aec", _id, entry_point=env, kwargs={"game": _game})
    pettingzoo.register("parallel", _id, entry_point=parallel_env, kwargs={"game": _game})
