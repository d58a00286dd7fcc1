"""The settings that a sweep compares: every combination of some values."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from war_env.errors import InputError, items_of, one_of
from war_env.train.recipes import make_settings, recipe_named
from war_env.train.settings import Settings, format_value

MAX_RUNS = 10_000


def grid(algos: Sequence[str], axes: Mapping[str, Sequence[Any]]) -> list[Settings]:
    """Each recipe with each combination of the values. A field reaches the recipes that have it.

    Args:
        algos: names of recipes, such as `["muon-ppo", "dqn"]`.
        axes: the values to try for each setting, such as `{"gamma": [0.99, 0.995]}`.
    """
    known = {algo: [field.name for field in fields(recipe_named(algo))] for algo in algos}
    for name, values in axes.items():
        any_recipes = dict.fromkeys(itertools.chain(*known.values()))
        one_of(f"a setting of {' or '.join(known)}", name, any_recipes)
        if name == "seed":
            raise InputError("a sweep chooses each run's seed: use --seeds and --seed")
        is_list = isinstance(values, Sequence) or getattr(values, "ndim", 0)  # or an array
        if isinstance(values, str) or not is_list or not items_of(values):
            raise InputError(f"{name} needs a list of one value or more, not {values!r}")
    combinations = []
    for algo, names in known.items():
        own = {name: items_of(values) for name, values in axes.items() if name in names}
        if math.prod(len(values[: MAX_RUNS + 1]) for values in own.values()) > MAX_RUNS:
            raise InputError(f"a sweep takes at most {MAX_RUNS:,} runs: compare fewer values")
        for values in itertools.product(*own.values()):
            combinations.append(make_settings(algo, dict(zip(own, values, strict=True))))
    return list(dict.fromkeys(combinations))


def labels(variants: Sequence[Settings]) -> list[str]:
    """Each one's recipe, and the fields in which it differs from others of that recipe."""
    found = []
    for variant in variants:
        peers = [vars(each) for each in variants if each.algo == variant.algo]
        words = [variant.algo]
        for name, value in vars(variant).items():
            if any(peer[name] != value for peer in peers):
                words.append(f"{name}={format_value(value)}")
        found.append(" ".join(words))
    return found
