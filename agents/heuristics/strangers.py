"""The strangers: nine simple players that no default pool or league uses, so they test breadth."""

from typing import Any

import numpy as np

from war_env.agents.base import PolicyInput, RuleAgent
from war_env.engine.encode import AT_WAR, LAST_CARDS, PILE_SIZES, RANK_COUNT
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.jit.compiled import inline, kernel

DESCRIPTIONS = {
    "sheds-pairs": "as saver, but plays one of a pair at the top of its hand",
    "sums-its-hand": "as saver, but plays its second card from a strong hand",
    "cashes-aces": "as saver, but plays its third card if that is an ace",
    "plays-near-eight": "plays nearest to an eight, and its highest in a war",
    "copies-the-last": "copies the other's last card, and fights with its highest",
    "follows-its-pile": "as saver, but plays its second card if its pile is odd",
    "minds-the-gap": "as saver, but plays its second card if that is far higher",
    "panics-when-low": "as saver, but plays its third card if its pile is short",
    "always-middle": "always plays its middle card",
}
STRANGERS = tuple(DESCRIPTIONS)
_PAIRS, _SUMS, _ACES, _EIGHT, _COPIES, _FOLLOWS, _GAP, _PANICS, _MIDDLE = range(len(STRANGERS))


@kernel
def _stranger_slots(rule: int, obs: Array, hand_size: int, deck: int, slots: Array) -> None:
    for row in range(len(slots)):
        hand, table = obs[row, : RANK_COUNT * hand_size], obs[row, RANK_COUNT * hand_size :]
        held = 0
        for slot in range(hand_size):
            held += hand[RANK_COUNT * slot] > 0.5
        highest = max(held - 1, 0)
        if rule == _MIDDLE:
            slots[row] = highest // 2
        elif table[AT_WAR] > 0.5:
            slots[row] = highest
        else:
            slots[row] = min(_slot_in_peace(rule, hand, held, table, deck), highest)


@inline
def _slot_in_peace(rule: int, hand: Array, held: int, table: Array, deck: int) -> int:
    if rule == _PAIRS:
        return int(_rank(hand, held, 1) == _rank(hand, held, 2))
    if rule == _SUMS:
        return int(hand.sum() + held >= 30)
    if rule == _ACES:
        return 2 * int(_rank(hand, held, 2) == 14)
    if rule == _GAP:
        return int(_rank(hand, held, 1) - _rank(hand, held, 0) >= 6)
    pile = int(table[PILE_SIZES] * deck + 0.5)
    if rule == _FOLLOWS:
        return pile % 2
    if rule == _PANICS:
        return 2 * int(pile < 10)
    wanted = 8 if rule == _EIGHT else int(table[LAST_CARDS + 1] * RANK_COUNT + 1.5)
    nearest = 0
    for slot in range(1, held):
        if abs(_rank(hand, held, slot) - wanted) < abs(_rank(hand, held, nearest) - wanted):
            nearest = slot
    return nearest


@inline
def _rank(hand: Array, held: int, slot: int) -> int:
    """From 2 to 14, or 0 for an empty slot."""
    if slot >= held:
        return 0
    return int(hand[RANK_COUNT * slot : RANK_COUNT * (slot + 1)].sum() + 1.5)


class Stranger(RuleAgent):
    def __init__(self, name: str, rules: Rules) -> None:
        super().__init__(name, rules, "table")
        self.rule = STRANGERS.index(name)
        self.depends_on_rules = self.rule in (_FOLLOWS, _PANICS)

    def act(self, batch: PolicyInput, state: Any, deterministic: bool) -> tuple[Any, Any]:
        slots = np.empty(len(batch.obs), np.int64)
        _stranger_slots(self.rule, batch.obs, self.rules.hand_size, self.rules.deck_size, slots)
        return slots, state
