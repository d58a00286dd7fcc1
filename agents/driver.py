"""The one way in which agents choose: all choices are made and checked before any game moves."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from war_env.agents.base import ASKED, Agent
from war_env.engine.state import Array


class Driver:
    """Plays one seat of a batch of games, each with one of several agents."""

    _joined: Array | None = None  # the games whose agents took them over since the last turn

    def __init__(self, agents: Sequence[Agent], seat: int, threads: int = 1) -> None:
        self.agents = tuple(agents)
        self.seat = seat
        self.threads = threads
        self.styles = np.array([agent.style for agent in agents], np.int64)
        self.asks = bool((self.styles == ASKED).any())
        self._carries: list[Any] = [None] * len(agents)

    def take_over(self, old: "Driver", before: Array, after: Array) -> None:
        """Keep the states of the `old` driver's agents that stay.

        `before` and `after` are each game's agent. An agent starts afresh in a game new to it.
        """
        moved_to = np.full(len(old.agents), -1)
        carrying = [index for index, carry in enumerate(old._carries) if carry is not None]
        pairs = itertools.product(carrying, range(len(self.agents)))
        for was, now in sorted(pairs, key=lambda pair: pair[0] != pair[1]):  # its own place first
            free = moved_to[was] < 0 and self._carries[now] is None
            if free and _is_same(old.agents[was], self.agents[now]):
                moved_to[was], self._carries[now] = now, old._carries[was]
        if (moved_to >= 0).any():
            self._joined = (moved_to[before] != after) | (old._joined is not None and old._joined)

    def choose(self, games: Array, assigned: Array) -> Array:
        """An action for each game, from the agent whose index it is `assigned` (-1 for none).

        Simple heuristics leave a 0: the step kernels work their choice out with `action_of`.
        """
        actions = np.zeros(len(games), np.int64)
        carries = list(self._carries)
        for index, agent in enumerate(self.agents):
            if agent.style == ASKED and len(rows := np.flatnonzero(assigned == index)):
                if self._joined is not None and carries[index] is not None:
                    agent = agent.starting_in(self._joined)
                actions[rows], carries[index] = agent.choose_on(
                    self.threads, games, rows, self.seat, carries[index]
                )
        self._carries = carries  # only now, so that a failure leaves every agent's state as it was
        self._joined = None
        return actions


def _is_same(old: Agent, new: Agent) -> bool:
    """Also two agents that were made from one object, since they carry the same state."""
    first, second = old.origin, new.origin
    if not (first and second):
        return old is new
    return first.source is second.source and first.declared == second.declared
