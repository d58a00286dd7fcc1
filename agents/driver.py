"""The one way in which agents choose: all choices are made and checked before any game moves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from war_env.agents.base import ASKED, Agent
from war_env.engine.state import Array


class Driver:
    """Plays one seat of a batch of games, each with one of several agents."""

    def __init__(self, agents: Sequence[Agent], seat: int, threads: int = 1) -> None:
        self.agents = tuple(agents)
        self.seat = seat
        self.threads = threads
        self.styles = np.array([agent.style for agent in agents], np.int64)
        self.asks = bool((self.styles == ASKED).any())
        self._carries: list[Any] = [None] * len(agents)

    def choose(self, games: Array, assigned: Array) -> Array:
        """An action for each game, from the agent whose index it is `assigned` (-1 for none).

        Simple heuristics leave a 0: the step kernels work their choice out with `action_of`.
        """
        actions = np.zeros(len(games), np.int64)
        carries = list(self._carries)
        for index, agent in enumerate(self.agents):
            if agent.style == ASKED and len(rows := np.flatnonzero(assigned == index)):
                actions[rows], carries[index] = agent.choose_on(
                    self.threads, games, rows, self.seat, carries[index]
                )
        self._carries = carries  # only now, so that a failure leaves every agent's state as it was
        return actions
