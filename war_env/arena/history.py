"""One game's positions, kept as its deal and its moves."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from typing import overload

from war_env.engine.game import Game
from war_env.engine.scene import Scene
from war_env.engine.state import Array

_STRIDE = 256  # turns between the positions that are kept whole


class History(Sequence[Scene]):
    """It reads like a tuple of scenes: of the deal, then one after each turn."""

    def __init__(self, dealt: Game, moves: Array, seat: int, reveal: bool) -> None:
        self.moves, self.seat, self.reveal = moves, seat, reveal
        self._kept = [dealt]

    def positions(self, start: int = 0) -> Iterator[Game]:
        """The game after `start` turns, and after each later one. It is one object, moved on."""
        kept = min(start // _STRIDE, len(self._kept) - 1)
        game = copy.copy(self._kept[kept])
        for turn in range(kept * _STRIDE, len(self)):
            if turn == len(self._kept) * _STRIDE:
                self._kept.append(copy.copy(game))
            if turn >= start:
                yield game
            if turn < len(self.moves):
                game.step(*self.moves[turn])

    def __len__(self) -> int:
        return len(self.moves) + 1

    def __iter__(self) -> Iterator[Scene]:
        return map(self._scene, self.positions())

    @overload
    def __getitem__(self, index: int) -> Scene: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Scene, ...]: ...
    def __getitem__(self, index: int | slice) -> Scene | tuple[Scene, ...]:
        turns = range(len(self))[index]
        if isinstance(turns, int):
            return self._scene(next(self.positions(turns)))
        if not turns:
            return ()
        first, last = sorted((turns[0], turns[-1]))
        games = itertools.islice(self.positions(first), 0, last - first + 1, abs(turns.step))
        return tuple(map(self._scene, games))[:: 1 if turns.step > 0 else -1]

    def __add__(self, other: Sequence[Scene]) -> tuple[Scene, ...]:
        return (*self, *other)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, History | tuple) or len(self) != len(other):
            return False
        return all(own == theirs for own, theirs in zip(self, other, strict=True))

    def __hash__(self) -> int:
        return hash(tuple(self))

    def _scene(self, game: Game) -> Scene:
        return game.scene(self.seat, reveal=self.reveal)
