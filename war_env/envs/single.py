"""The Gymnasium env."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from war_env.agents.heuristics import SIMPLE
from war_env.agents.specs import Opponents
from war_env.engine.rules import RulesLike, resolve_rules
from war_env.envs.common import OneGame, WithOpponent
from war_env.envs.core import Core, info_rows
from war_env.envs.rendering import render_metadata
from war_env.errors import whole_number

Observation = NDArray[np.float32]


class WarEnv(OneGame, WithOpponent, gymnasium.Env[Observation, Any]):
    """One game at a time from seat 0, against an opponent drawn for each game.

    Action: `Discrete(hand_size)`, a slot of the sorted hand. An empty slot plays the highest card.
    Observation: a float32 `Box`. With a hand of three it has 50, 135 or 216 values, by its kind.
    Reward: adds up to the result, which is +1, 0 or -1. docs/envs.md has the fields and the info.

    Args:
        opponent: anything that `make_agent` takes, or a list from which each game draws one.
        rules: a `Rules`, or a mapping of the fields to change in the rules of `game`.
        observation: "table" is what lies in view, and "memory" and "recall" add what can be known.
        reward: "lead" pays each change in the lead, and "outcome" pays only at the end.
        render_mode: "ansi", "human", "rgb_array" or None.
        game: "arneson", "three-wars", "classic" or "tiny".
    """

    metadata = render_metadata()

    def __init__(
        self,
        opponent: Opponents = SIMPLE,
        rules: RulesLike = None,
        observation: str = "memory",
        reward: str = "lead",
        render_mode: str | None = None,
        game: str = "arneson",
    ) -> None:
        self._adopt(Core(1, resolve_rules(rules, game), observation, reward), reward=reward)
        self._core.set_opponent(opponent)
        self._seeded_with: np.random.Generator | None = None
        self.render_mode = render_mode
        self.observation_space: gymnasium.Space[Any] = self._core.observation_space()
        self.action_space = self._core.action_space()

    def action_masks(self) -> NDArray[np.bool_]:
        """The slots that hold a card, under the name that MaskablePPO looks for."""
        return self.game.action_mask(0).astype(np.bool_)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        piles = self._core.piles_in(options)
        super().reset(seed=seed if seed is None else whole_number("seed", seed, 0))
        if seed is None and self.np_random is not self._seeded_with:  # unseeded, or replaced
            seed = int(self.np_random.integers(2**63))
        self._seeded_with = self.np_random
        with self._core.lock:
            self._core.reset(self._core.rows, None if seed is None else [seed], piles)
            obs, info = self._core.observe(self._core.rows)
        if self.render_mode == "human":
            self.render()
        return obs[0], info_rows(info)[0]

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        core = self._core
        try:
            core.lock.acquire()  # `with` would add a twentieth to the step
            obs, reward, over, info = core.step_one(action)
        finally:
            core.lock.release()
        if self.render_mode == "human":
            self.render()
        return obs, reward, over, False, info
