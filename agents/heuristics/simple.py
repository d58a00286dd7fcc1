"""The six simple heuristics. They are picked by number, so the step kernels can inline them."""

from typing import Any

import numpy as np

from war_env.agents.base import ASKED, PolicyInput, RuleAgent
from war_env.engine.batch import turn_key
from war_env.engine.chance import as_draw, below
from war_env.engine.layout import view_of
from war_env.engine.rules import Rules
from war_env.engine.state import Array, Record
from war_env.jit.bits import either, lowest
from war_env.jit.compiled import inline, kernel

DESCRIPTIONS = {
    "random": "plays any card held",
    "highest": "always plays its highest card",
    "lowest": "always plays its lowest card",
    "saver": "plays its lowest card, and its highest in a war",
    "steady": "plays its middle card, and its highest in a war",
    "cashier": "as saver, but plays its second card if that is a jack or better",
}
SIMPLE = tuple(DESCRIPTIONS)
_RANDOM, _HIGHEST, _LOWEST, _SAVER, _STEADY, _CASHIER = range(len(SIMPLE))
_JACK = 11


@inline
def simple_slot(style: int, held: int, second_rank: int, at_war: bool, draw: int) -> int:
    """Written without branches, since a branch on the style mispredicts in a mixed batch."""
    highest = max(held - 1, 0)
    slot = either(style == _RANDOM, below(draw, held), 0)
    slot = either(style == _STEADY, highest >> 1, slot)
    slot = either((style == _CASHIER) & (held >= 3) & (second_rank >= _JACK), 1, slot)
    saves_for_war = style >= _SAVER
    return either((style == _HIGHEST) | (saves_for_war & at_war), highest, slot)


@inline
def action_of(table: Record, own: Record, seat: int, style: int, asked: int) -> int:
    """A seat's action: its simple heuristic's, or else the one that it was asked for."""
    if style == ASKED:
        return asked
    second_rank = (lowest(own.hand & (own.hand - 1)) >> 2) + 2
    return simple_slot(style, table.held[seat], second_rank, table.at_war, turn_key(table, own))


@kernel
def _simple_slots(style: int, hands: Array, at_war: Array, draws: Array, slots: Array) -> None:
    for row in range(len(slots)):
        held = 0
        for slot in range(hands.shape[1]):
            held += hands[row, slot] > 0
        second_rank = hands[row, 1] if held > 1 else 0
        slots[row] = simple_slot(style, held, second_rank, at_war[row], as_draw(draws[row]))


class SimpleHeuristic(RuleAgent):
    def __init__(self, name: str, rules: Rules) -> None:
        super().__init__(name, rules, "table")
        self.style = SIMPLE.index(name)
        self.can_be_deterministic = self.style != _RANDOM

    def act(self, batch: PolicyInput, state: Any, deterministic: bool) -> tuple[Any, Any]:
        view = view_of(batch.obs, self.rules)
        slots = np.empty(len(batch.obs), np.int64)
        _simple_slots(self.style, view.hand, view.at_war, batch.draws, slots)
        return slots, state

    def distribution(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        if self.style != _RANDOM:
            return super().distribution(batch, state)
        playable = batch.masks.copy()
        playable[:, 0] = True  # a finished game may leave no card
        return playable / playable.sum(1, keepdims=True), state
