"""The settings that a sweep compares: every combination of some values."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from war_env.errors import InputError, items_of, one_of
from war_env.train.recipes import recipe_named
from war_env.train.settings import Settings, format_value

MAX_RUNS = 10_000


def grid(
    algos: Sequence[str], axes: Mapping[str, Sequence[Any]], *, earlier_defaults: bool = False
) -> list[Settings]:
    """Each recipe with each combination of the values. A field reaches the recipes that have it.

    Args:
        algos: names of recipes, such as `["muon-ppo", "dqn"]`.
        axes: the values to try for each setting, such as `{"gamma": [0.99, 0.995]}`.
        earlier_defaults: use those that `muon-ppo` had before it was the default recipe.
    """
    recipes = [recipe_named(algo) for algo in algos]
    for name, values in axes.items():
        if not any(recipe.takes(name) for recipe in recipes):
            known = {each: None for recipe in recipes for each in recipe().values()}
            one_of(f"a setting of {' or '.join(algos)}", name, known)
        if name == "seed":
            raise InputError("a sweep chooses each run's seed: use --seeds and --seed")
        is_list = isinstance(values, Sequence) or getattr(values, "ndim", 0)  # or an array
        if isinstance(values, str) or not is_list or not items_of(values):
            raise InputError(f"{name} needs a list of one value or more, not {values!r}")
    combinations = []
    for recipe in recipes:
        own = {name: items_of(values) for name, values in axes.items() if recipe.takes(name)}
        if math.prod(len(values[: MAX_RUNS + 1]) for values in own.values()) > MAX_RUNS:
            raise InputError(f"a sweep takes at most {MAX_RUNS:,} runs: compare fewer values")
        for values in itertools.product(*own.values()):
            changes = dict(zip(own, values, strict=True))
            if not changes.get("module") and any(own.get("module", ())):  # the built-in network
                changes = {name: at for name, at in changes.items() if "." not in name}
            if earlier_defaults:
                changes = recipe.before_it_existed | recipe.earlier_defaults | changes
            combinations.append(recipe().changed(changes))
    return list(dict.fromkeys(combinations))


def labels(variants: Sequence[Settings]) -> list[str]:
    """Each one's recipe, and the fields in which it differs from others of that recipe."""
    found = []
    for variant in variants:
        peers = [each.values() for each in variants if each.algo == variant.algo]
        words = [variant.algo]
        for name, value in variant.values().items():
            if any(peer.get(name, ...) != value for peer in peers):
                words.append(f"{name}={format_value(value)}")
        found.append(" ".join(words))
    return found
