"""Our agents as OpenSpiel's policies."""

import functools
from typing import Any, Unpack

import numpy as np
from open_spiel.python.policy import Policy

from war_env.agents.base import require_probabilities
from war_env.agents.loading import make_agent
from war_env.agents.specs import AgentOptions
from war_env.engine.batch import ONLY_ROW
from war_env.envs.open_spiel.game import WarGame
from war_env.envs.open_spiel.state import WarState
from war_env.errors import InputError


class AgentPolicy(Policy):  # type: ignore[misc]
    """Any agent that `best_response` takes, for both seats. The options are `make_agent`'s."""

    def __init__(self, game: WarGame, agent: Any, **options: Unpack[AgentOptions]) -> None:
        super().__init__(game, [0, 1])
        self.agent = make_agent(agent, game.rules, 0, **options)
        require_probabilities(self.agent)
        if self.agent.sees_suits and not game.start.suits:
            raise InputError(
                f"the play of agent {self.agent.name!r} depends on suits: "
                'load the game with {"observation": "memory"}'
            )

    def action_probabilities(
        self, state: WarState, player_id: int | None = None
    ) -> dict[int, float]:
        seat = state.current_player() if player_id is None else player_id
        position = state.position
        if position.rules != self.game.rules:
            raise InputError("this state has other rules than the game of this AgentPolicy")
        history, held = functools.partial(position.key, seat), position.slots(seat)
        (probs,) = self.agent.ask_in_tree(position.game().records, ONLY_ROW, seat, history)
        # An empty slot plays the highest card held.
        probs = np.append(probs[: held - 1], probs[held - 1 :].sum()).astype(np.float64)
        return dict(enumerate((probs / probs.sum()).tolist()))
