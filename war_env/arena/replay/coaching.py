"""A coach's review of a game, from what the agent's seat knew at each turn."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from war_env.agents.base import Agent
from war_env.agents.network import NetworkAgent
from war_env.agents.planning.look_ahead import LookAhead
from war_env.agents.planning.worlds import Knowledge, Worlds
from war_env.arena.replay.positions import History
from war_env.drawing.replay_page import Mark
from war_env.engine.cards import RANKS
from war_env.engine.scene import Scene
from war_env.engine.state import Array

_MARKS = 10
_SLIGHT = 0.05  # a coach that prefers another card by less than this does not disagree
_FREE = 0.001  # a choice that cost less than this is not marked
_DEALS = 128  # times that the hidden cards are drawn again, to value one choice
_TURNS_AT_ONCE = 16


class Critique(NamedTuple):
    """A critic's view of a game, on the scale of its result: -1 for a loss and +1 for a win."""

    history: History
    network: NetworkAgent
    reward: str
    gamma: float

    @classmethod
    def by(cls, coach: Agent, history: History) -> "Critique | None":
        """None for a coach without a critic."""
        network = coach.method.critic if isinstance(coach, LookAhead) else coach
        if isinstance(network, NetworkAgent) and network.critic and not network.carries_state:
            return cls(history, network, network.critic.reward, network.critic.gamma)
        return None

    def values(self) -> Array:
        """For each scene, the reward so far and the critic's value of the rest."""
        paid, to_come, seat = [np.zeros(1)], [], self.history.seat
        for turns, games in self._positions(range(len(self.history.moves))):
            before, moves = Worlds(self.network.rules, games, seat, 1), self.history.moves[turns]
            paid.append(self._rewards(before.step(moves[:, seat], moves[:, 1 - seat])))
            to_come.append(self._to_come(before))
        return np.asarray(np.concatenate(paid).cumsum() + np.concatenate([*to_come, [0]]))

    def costs(self, advised: dict[int, int]) -> Array:
        """For each of these turns, the value of the advised slot less that of the one played.

        Both meet the same deals, and the other seat replies as the coach would in its place.
        """
        network, seat, costs = self.network, self.history.seat, [np.zeros(0)]
        for turns, games in self._positions(list(advised)):
            worlds = Knowledge(network.rules, games, np.arange(len(games)), seat, 1).sample(_DEALS)
            replies = network.probabilities(worlds.observe(1, network.observation))
            slots = [advised[turn] for turn in turns], self.history.moves[turns, seat]
            better, played = (self._expected(worlds, np.repeat(s, _DEALS), replies) for s in slots)
            costs.append((better - played).reshape(-1, _DEALS).mean(1))
        return np.concatenate(costs)

    def _expected(self, worlds: Worlds, slots: Array, replies: Array) -> Array:
        total = np.zeros(len(worlds))
        for reply, shares in enumerate(replies.T):
            after = worlds.step(slots, reply)
            total += shares * (self._rewards(after) + self.gamma * self._to_come(after))
        return total

    def _rewards(self, after: Worlds) -> Array:
        return after.rewards if self.reward == "lead" else after.results

    def _to_come(self, worlds: Worlds) -> Array:
        values, playing = np.zeros(len(worlds)), ~worlds.over
        if playing.any():
            values[playing] = self.network.value(
                worlds.observe(0, self.network.observation)[playing]
            )
        return values

    def _positions(self, turns: Sequence[int]) -> Iterator[tuple[list[int], Array]]:
        """Some of these turns at a time, with the games as they stood before them."""
        wanted = set(turns)
        found = (game.records.copy() for game in self.history.positions() if game.turns in wanted)
        while batch := list(itertools.islice(found, _TURNS_AT_ONCE)):
            games = np.concatenate(batch)
            yield games["table"]["turns"].tolist(), games


def find_marks(
    scenes: Sequence[Scene], actions: Array, advice: Array, critique: Critique | None
) -> list[Mark]:
    """Where the coach prefers another rank, worst first: by cost if it can tell, or by how much."""
    found = []
    for scene, slot, shares in zip(scenes, actions, advice, strict=False):
        ranks = [RANKS.index(card[:-1]) for card in scene.hands[scene.seat] if card]
        wanted = np.bincount(ranks, shares[: len(ranks)])
        if (gap := round(wanted.max() - wanted[ranks[slot]], 2)) >= _SLIGHT:
            advised = np.where(ranks == wanted.argmax(), shares[: len(ranks)], -1).argmax()
            # Of equal gaps, first those in a war, then those between distant ranks.
            weight = gap, scene.at_war, abs(wanted.argmax() - ranks[slot])
            found.append((weight, Mark(scene.turns, int(advised), float(gap))))
    if critique:
        costs = critique.costs({mark.row: mark.advised for _, mark in found}).tolist()
        priced = zip(found, costs, strict=True)
        marks = [mark._replace(cost=cost) for (_, mark), cost in priced if cost >= _FREE]
        return sorted(marks, key=lambda mark: mark.cost or 0, reverse=True)[:_MARKS]
    return [mark for _, mark in sorted(found, key=lambda each: each[0], reverse=True)[:_MARKS]]
