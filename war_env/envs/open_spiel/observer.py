"""What OpenSpiel is told of a seat's view."""

import numpy as np
import pyspiel

from war_env.engine.layout import observation_size
from war_env.envs.open_spiel.state import WarState


class Observer:
    """The observation that the envs give."""

    def __init__(self, game: pyspiel.Game) -> None:
        self.kind = game.observation
        self.tensor = np.zeros(observation_size(game.rules, self.kind), np.float32)
        self.dict = {"observation": self.tensor}

    def set_from(self, state: WarState, player: int) -> None:
        position = state.position
        self.tensor[:] = position.game().observe(player, self.kind) if position.record else 0

    def string_from(self, state: WarState, player: int) -> str:
        self.set_from(state, player)
        position, values = state.position, self.tensor.tolist()
        if not (position.suits and position.record):
            return " ".join(f"{value:g}" for value in values)
        # A seat's observations must add up to its information state, and these values lack suits.
        cards = position.in_sight(player)
        return " ".join(f"{value:.9g}" for value in values) + cards


class PerfectRecallObserver(Observer):
    """The seat, then for each turn its hand, its slot and the two cards played."""

    def __init__(self, game: pyspiel.Game) -> None:
        width = 3 * game.start.kinds + game.rules.action_count
        self.tensor = np.zeros(2 + (game.most_turns + 1) * width, np.float32)
        self.dict = {"seat": self.tensor[:2], "turns": self.tensor[2:].reshape(-1, width)}

    def set_from(self, state: WarState, player: int) -> None:
        counts = np.frombuffer(state.position.seen[player].counts, np.uint8)
        self.tensor[: len(counts)], self.tensor[len(counts) :] = counts, 0

    def string_from(self, state: WarState, player: int) -> str:
        return state.position.seen[player].story
