"""The moves of a batch of games. With the deals they give every position back."""

import numpy as np

from war_env.engine.state import Array
from war_env.errors import InputError


class MoveLog:
    """Up to `most` turns in all, or else the error `refusal`. With `only`, of that one game."""

    def __init__(self, most: int, refusal: str, only: int | None = None) -> None:
        self._most, self._refusal = most, refusal
        self._kept = slice(None) if only is None else slice(only, only + 1)
        self._games, self._moves = bytearray(), bytearray()

    def add(self, moves: Array) -> None:
        """Slots by [game, turn, seat], with -1 after a game's end."""
        moves = moves[self._kept]
        played = moves[:, :, 0] >= 0
        self._games += played.nonzero()[0].astype(np.int16).tobytes()
        self._moves += moves[played].tobytes()
        if len(self._moves) > 2 * self._most:
            raise InputError(self._refusal)

    def in_game_order(self) -> Array:
        """Slots by [turn, seat], for one game after another."""
        order = np.frombuffer(self._games, np.int16).argsort(kind="stable")
        return np.frombuffer(self._moves, np.int8).reshape(-1, 2)[order]
