"""The six simple heuristics. They are picked by number, so the step kernels can inline them."""

from typing import Any

import numpy as np

from war_env.agents.base import ASKED, Given, ObservingAgent
from war_env.engine import bits
from war_env.engine.batch import turn_luck
from war_env.engine.chance import fraction
from war_env.engine.compiled import inline, kernel
from war_env.engine.layout import decode
from war_env.engine.rules import Rules
from war_env.engine.state import Array, Record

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
def simple_slot(style: int, held: int, second_rank: int, at_war: bool, luck: float) -> int:
    """Written as a sum of cases, since a branch on the style mispredicts in a mixed batch."""
    highest = max(held - 1, 0)
    saving = int(at_war) * int(style >= _SAVER)
    in_peace = (
        int(style == _RANDOM) * int(luck * held)
        + int(style == _HIGHEST) * highest
        + int(style == _STEADY) * (highest >> 1)
        + int(style == _CASHIER) * int(held >= 3) * int(second_rank >= _JACK)
    )
    return highest if saving else in_peace


@inline
def action_of(table: Record, own: Record, seat: int, style: int, asked: int) -> int:
    """A seat's action: its simple heuristic's, or else the one that it was asked for."""
    if style == ASKED:
        return asked
    second_rank = (bits.lowest(own.hand & (own.hand - 1)) >> 2) + 2
    luck = fraction(turn_luck(table, own))
    return simple_slot(style, table.held[seat], second_rank, table.at_war, luck)


@kernel
def _simple_slots(style: int, hands: Array, at_war: Array, luck: Array, slots: Array) -> None:
    for row in range(len(slots)):
        held = 0
        for slot in range(hands.shape[1]):
            held += hands[row, slot] > 0
        second_rank = hands[row, 1] if held > 1 else 0
        slots[row] = simple_slot(style, held, second_rank, at_war[row], luck[row])


class SimpleHeuristic(ObservingAgent):
    def __init__(self, name: str, rules: Rules) -> None:
        super().__init__(name, rules, "table")
        self.style = SIMPLE.index(name)

    def act(self, given: Given, state: Any, deterministic: bool) -> tuple[Any, Any]:
        view = decode(given.obs, self.rules)
        slots = np.empty(len(given.obs), np.int64)
        _simple_slots(self.style, view.hand, view.at_war, given.luck, slots)
        return slots, state
