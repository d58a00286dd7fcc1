"""From the probabilities of hand slots to an action."""

import numpy as np

from war_env.engine.state import Array
from war_env.jit.compiled import inline, kernel


def are_probabilities(probs: Array, tolerance: float) -> bool:
    sums = np.einsum("ij->i", probs)  # several times as fast as `sum` along so short an axis
    return bool(probs.min(initial=0) >= 0 and np.abs(sums - 1).max(initial=0) <= tolerance)


def by_card(probs: Array, masks: Array) -> Array:
    """An empty slot plays the highest card held, so its probability is added to that card's."""
    highest = np.arange(masks.shape[-1]) == masks.sum(-1, keepdims=True) - 1
    return np.asarray(probs * masks + highest * (probs * (masks == 0)).sum(-1, keepdims=True))


def pick_actions(probs: Array, draws: Array, likeliest: bool = False) -> Array:
    """An action for each row of probabilities, by that row's number in [0, 1)."""
    if probs.ndim != 2 or len(probs) != len(draws):
        raise ValueError(f"expected {len(draws)} rows of probabilities, not {probs.shape}")
    actions = np.empty(len(draws), np.int64)
    _pick_each(np.array(probs, np.float64, order="C"), draws, bool(likeliest), actions)
    return actions


@kernel
def _pick_each(probs: Array, draws: Array, likeliest: bool, actions: Array) -> None:
    for row in range(len(actions)):
        actions[row] = pick(probs[row], draws[row], likeliest)


@inline
def pick(probs: Array, draw: float, likeliest: bool) -> int:
    """-1 if the probabilities are NaN."""
    total, best = 0.0, 0
    for slot in range(len(probs)):
        total += probs[slot]
        if probs[slot] > probs[best]:
            best = slot
    # Scaled by the total, so that rounding never picks an action of probability 0.
    running, drawn = 0.0, 0
    for slot in range(len(probs) - 1):
        running += probs[slot]
        drawn += running <= draw * total
    return -1 if total != total else best if likeliest else drawn
