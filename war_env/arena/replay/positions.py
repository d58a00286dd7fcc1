"""One game's positions, kept as its deal and its moves."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from typing import overload

import numpy as np

from war_env.agents.base import Agent, Answer, by_card
from war_env.agents.generators import seeded_globals
from war_env.agents.loading import make_agent
from war_env.engine.game import Game
from war_env.engine.scene import Scene
from war_env.engine.state import Array

_STRIDE = 256  # turns between the positions that are kept whole
_BATCH = 1024  # turns that an agent without a state is asked about at a time


class History(Sequence[Scene]):
    """The scene of the deal, then one after each turn."""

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

    def probabilities_of(self, agent: Agent, seat: int) -> Array:
        """What the agent would play in this seat before each turn, by [turn, slot]."""
        if agent.gives_probabilities:  # its policy, even where it was set to take the likeliest
            agent = make_agent(agent, deterministic=False)
        found = []
        for games, answer in self.answers_of(agent, seat):
            masks = np.arange(answer.probs.shape[1]) < games["table"]["held"][:, seat, None]
            found.append(by_card(answer.probs, masks).astype(np.float32))
        return np.concatenate(found)

    def answers_of(self, agent: Agent, seat: int) -> Iterator[tuple[Array, Answer]]:
        """The games as they stood before some turns, and its answer, from first to last."""
        before = (game.records.copy() for game in itertools.islice(self.positions(), len(self) - 1))
        at_once = _BATCH if agent.gives_probabilities and not getattr(agent, "keeps_rows", 1) else 1
        carry = None
        with seeded_globals(0, agent):
            while batch := list(itertools.islice(before, at_once)):
                games = np.concatenate(batch)
                answer = agent.ask(games, np.arange(len(games)), seat, carry)
                carry = answer.carry
                yield games, answer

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
        start = min(turns, default=0)
        games = itertools.islice(self.positions(start), 0, None, abs(turns.step))
        scenes = tuple(map(self._scene, itertools.islice(games, len(turns))))
        return scenes if turns.step > 0 else scenes[::-1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def _scene(self, game: Game) -> Scene:
        return game.scene(self.seat, reveal=self.reveal)
