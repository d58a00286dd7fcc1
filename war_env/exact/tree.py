"""A game in sequence form: its information sets, and what each way of ending it pays.

Arrays are [set, slot]. A *strategy* holds the probability of each action. A *plan* holds the
product of a seat's own probabilities up to and including it, so payoffs are linear in plans.
Both cover both seats, and every payoff is the mean over the two seatings.
"""

from dataclasses import dataclass

import numpy as np

from war_env.agents.history_keys import HAND, Detail, extended, without_suits
from war_env.agents.table import HistoryTable
from war_env.engine.rules import MAX_HAND, Rules
from war_env.engine.state import Array
from war_env.exact.branches import find_actions
from war_env.exact.size import MAX_TURNS
from war_env.jit import bits
from war_env.jit.compiled import kernel

ROOTS = 2  # the first sets: each seat before the deal, with one action. Alike seats share set 0

SET = np.dtype(
    [
        ("sight", "i8"),
        ("parent", "i4"),  # the seat's set on the turn before, which always has a lower index
        ("sibling", "i4"),  # the next set that follows the same action, or 0
        ("first_child", "i4", MAX_HAND),
        ("action", "i1"),  # what was played in the parent
        ("seat", "i1"),  # the first that was found in this set
        ("actions", "i1", MAX_HAND),  # for each slot, the slot that stands for it
    ],
    align=True,
)

# A history that some moves end. The move of slots `a` and `b` is bit `MAX_HAND * a + b`.
ENDING = np.dtype(
    [("prob", "f8"), ("sets", "i4", 2), ("wins", "u4"), ("losses", "u4")],  # for seat 0
    align=True,
)


@dataclass(frozen=True, eq=False)
class Tree:
    rules: Rules
    detail: Detail
    sets: Array
    endings: list[Array]
    histories: int

    @property
    def actions(self) -> Array:
        actions: Array = self.sets["actions"][:, : self.rules.action_count]
        return actions

    @property
    def legal(self) -> Array:
        """The slots that stand for an action."""
        legal: Array = self.actions == np.arange(self.rules.action_count)
        return legal

    def strategy(self, probs: Array) -> Array:
        """From the probabilities of slots, of which several may be one action."""
        strategy, rows = np.zeros(probs.shape), np.arange(len(probs))
        for slot, actions in enumerate(self.actions.T):
            strategy[rows, actions] += probs[:, slot]
        strategy /= strategy.sum(1, keepdims=True)
        return strategy

    def table(self, strategy: Array) -> HistoryTable:
        """A strategy to play by. Equal cards share their action, so their suits tell nothing."""
        rows = np.flatnonzero(self.legal.sum(1) > 1)
        keys = history_keys(self.sets, rows, self.detail)
        order = keys.argsort()
        rows, keys = rows[order], keys[order]
        held = np.bitwise_count(self.sets["sight"][rows] & HAND)
        actions, masks = self.actions[rows], np.arange(self.rules.action_count) < held[:, None]
        sharing = ((actions[:, :, None] == actions[:, None]) & masks[:, None]).sum(2)
        probs = np.take_along_axis(strategy[rows], actions, 1) * masks / sharing
        return HistoryTable(keys, probs.astype(np.float32), self.rules, self.detail)

    def plan(self, strategy: Array) -> Array:
        plan = strategy.copy()
        _multiply_down(self.sets, plan)
        return plan

    def payoffs(self, plan: Array) -> Array:
        """What each action wins at once against a plan, times the probability of meeting it."""
        payoffs = np.zeros(plan.shape)
        for endings in self.endings:
            _add_payoffs(endings, plan, payoffs)
        return payoffs

    def values(self, payoffs: Array, strategy: Array) -> Array:
        """Each action's payoff and all that `strategy` wins after it."""
        values = payoffs.copy()
        _add_up(self.sets, strategy, values)
        return values

    def best_against(self, payoffs: Array, picks_suits: bool = False) -> tuple[float, Array]:
        """A best response's score, and its slot in each set. Of a pair it plays the first."""
        values, slots = payoffs.copy(), np.zeros(len(payoffs), np.int8)
        actions = np.zeros(self.rules.action_count, np.int8)
        _add_up_best(self.sets, picks_suits and self.detail.suits, values, slots, actions)
        return score_of(values[:ROOTS].sum()), slots


def score_of(payoff: float) -> float:
    """From -1 for a loss and 1 for a win to a score, in which a draw counts a half."""
    return min(max(float(payoff + 1) / 2, 0.0), 1.0)


def history_keys(sets: Array, rows: Array, detail: Detail) -> Array:
    """These sets' histories, as an agent knows them that sees this much of the tree's detail."""
    keys = np.empty(len(rows), np.int64)
    _trace_keys(sets, rows, detail, np.empty(MAX_TURNS + 2, np.int64), keys)
    return keys


@kernel
def _trace_keys(sets: Array, rows: Array, detail: Detail, sights: Array, keys: Array) -> None:
    for row, index in enumerate(rows):
        depth = 0
        while index >= ROOTS:
            sights[depth], index, depth = sets[index].sight, sets[index].parent, depth + 1
        keys[row] = index * detail.seats
        for sight in sights[:depth][::-1]:
            keys[row] = extended(keys[row], sight if detail.suits else without_suits(sight))


@kernel
def _multiply_down(sets: Array, plan: Array) -> None:
    for index in range(ROOTS, len(sets)):
        for slot in range(plan.shape[1]):
            plan[index, slot] *= plan[sets[index].parent, sets[index].action]


@kernel
def _add_payoffs(endings: Array, plan: Array, payoffs: Array) -> None:
    for index in range(len(endings)):
        ending = endings[index]
        set_0, set_1 = ending.sets[0], ending.sets[1]
        for moves, payoff in ((ending.wins, ending.prob), (ending.losses, -ending.prob)):
            left = np.int64(moves)
            while left:
                slot_0, slot_1 = divmod(bits.lowest(left), MAX_HAND)  # type: ignore[arg-type]
                payoffs[set_0, slot_0] += payoff / 2 * plan[set_1, slot_1]
                payoffs[set_1, slot_1] -= payoff / 2 * plan[set_0, slot_0]
                left &= left - 1


@kernel
def _add_up(sets: Array, strategy: Array, values: Array) -> None:
    for index in range(len(sets) - 1, ROOTS - 1, -1):
        value = 0.0
        for slot in range(values.shape[1]):
            value += strategy[index, slot] * values[index, slot]
        values[sets[index].parent, sets[index].action] += value


@kernel
def _add_up_best(sets: Array, suits: bool, values: Array, slots: Array, actions: Array) -> None:
    for index in range(len(sets) - 1, ROOTS - 1, -1):
        find_actions(sets[index].sight & HAND, suits, actions)
        best = 0
        for slot in range(1, len(actions)):
            if actions[slot] == slot and values[index, slot] > values[index, best]:
                best = slot
        slots[index] = best
        values[sets[index].parent, sets[index].action] += values[index, best]
