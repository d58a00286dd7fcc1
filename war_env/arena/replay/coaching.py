"""A coach's review of a game, from what the agent's seat knew at each turn."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from war_env.agents.adapters.torch import ValueFunction
from war_env.agents.base import ActorCriticAgent, Agent, ValueMeaning
from war_env.agents.generators import seeded_globals
from war_env.agents.planning.worlds import Knowledge, Worlds
from war_env.arena.replay.positions import History
from war_env.drawing.replay_page import Mark
from war_env.engine.cards import RANKS
from war_env.engine.scene import Scene
from war_env.engine.state import Array

_MARKS = 10
_SLIGHT = 0.05  # a coach that prefers another card by less than this does not disagree
_FREE = 0.001  # a choice that cost less than this is not marked
# Each round prices the costliest choices of the last one: how many, and on how many redrawn deals.
_ROUNDS = (None, 64), (24, 1024)
_DEALS_AT_ONCE = 2048


class Critique(NamedTuple):
    """A critic's view of a game, on the scale of its result: -1 for a loss and +1 for a win."""

    history: History
    network: ActorCriticAgent
    meaning: ValueMeaning

    @classmethod
    def by(cls, coach: Agent, history: History) -> "Critique | None":
        """None for a coach without a critic. One that plans lends the network that it plans by."""
        network = getattr(getattr(coach, "method", None), "critic", coach)
        if not isinstance(network, ActorCriticAgent) or isinstance(network, ValueFunction):
            return None
        return cls(history, network, network.critic) if network.critic else None

    def values(self) -> Array:
        """For each scene, the reward so far and the critic's value of the rest."""
        history, seat = self.history, self.history.seat
        paid, to_come = [np.zeros(1)], []
        for games, answer in history.answers_of(self.network, seat):
            before, moves = Worlds(self.network.rules, games, seat, 1), history.moves[_turns(games)]
            paid.append(self._rewards(before.step(moves[:, seat], moves[:, 1 - seat])))
            to_come.append(answer.values)
        total = np.concatenate(paid).cumsum() + np.concatenate([*to_come, [0]])
        return np.asarray(total.clip(-1, 1))  # no result lies beyond, whatever the critic says

    def costs(self, advised: dict[int, int], deals: int) -> dict[int, float]:
        """For each of these turns, the value of the advised slot less that of the one played.

        Both meet the same deals, and the other seat replies as the coach would in its place.
        """
        network, history, seat = self.network, self.history, self.history.seat
        before = (game.records.copy() for game in history.positions() if game.turns in advised)
        costs: dict[int, float] = {}
        with seeded_globals(0, network):
            while batch := list(itertools.islice(before, math.ceil(_DEALS_AT_ONCE / deals))):
                games = np.concatenate(batch)
                known = Knowledge(network.rules, games, np.arange(len(games)), seat, 1)
                worlds, turns = known.sample(deals), _turns(games)
                replies = network.probabilities(worlds.observe(1, network.observation))
                better, played = (
                    self._expected(worlds, np.repeat(slots, deals), replies)
                    for slots in ([advised[turn] for turn in turns], history.moves[turns, seat])
                )
                means = (better - played).reshape(-1, deals).mean(1)
                costs.update(zip(turns, means.tolist(), strict=True))
        return costs

    def _expected(self, worlds: Worlds, slots: Array, replies: Array) -> Array:
        total = np.zeros(len(worlds))
        for reply, shares in enumerate(replies.T):
            after = worlds.step(slots, reply)
            total += shares * (self._rewards(after) + self.meaning.gamma * self._to_come(after))
        return total

    def _rewards(self, after: Worlds) -> Array:
        return after.rewards if self.meaning.reward == "lead" else after.results

    def _to_come(self, worlds: Worlds) -> Array:
        values, playing = np.zeros(len(worlds)), ~worlds.over
        if playing.any():
            obs = worlds.observe(0, self.network.observation)
            values[playing] = self.network.value(obs[playing])
        return values


def _turns(games: Array) -> list[int]:
    return list(map(int, games["table"]["turns"]))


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
    marks = [mark for _, mark in sorted(found, key=lambda each: each[0], reverse=True)]
    # A recurrent coach cannot reply for the other seat, whose earlier hands it never saw.
    if critique and not critique.network.carries_state:
        for count, deals in _ROUNDS:
            costs = critique.costs({mark.row: mark.advised for mark in marks[:count]}, deals)
            marks = [mark._replace(cost=costs[mark.row]) for mark in marks[:count]]
            marks.sort(key=lambda mark: -costs[mark.row])
        marks = [mark for mark in marks if costs[mark.row] >= _FREE]
    return marks[:_MARKS]
