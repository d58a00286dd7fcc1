"""The settings that a sweep compares: every combination of some values."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from war_env.errors import InputError, one_of
from war_env.train.recipes import make_settings, recipe_named
from war_env.train.settings import Settings, spelt

MAX_RUNS = 10_000


def grid(algos: Sequence[str], axes: Mapping[str, Sequence[Any]]) -> list[Settings]:
    """Each recipe with each combination of the values. A field reaches the recipes that have it."""
    known = {algo: [field.name for field in fields(recipe_named(algo))] for algo in algos}
    for name, values in axes.items():
        everyones = dict.fromkeys(itertools.chain(*known.values()))
        one_of(f"a setting of {' or '.join(known)}", name, everyones)
        if name == "seed":
            raise InputError("a sweep chooses each run's seed: use --seeds and --seed")
        if not isinstance(values, list | tuple | range) or not values:
            raise InputError(f"{name} needs a list of one value or more, not {values!r}")
    combinations = []
    for algo, names in known.items():
        own = {name: values for name, values in axes.items() if name in names}
        if math.prod(len(values[: MAX_RUNS + 1]) for values in own.values()) > MAX_RUNS:
            raise InputError(f"a sweep takes at most {MAX_RUNS:,} runs: compare fewer values")
        for values in itertools.product(*own.values()):
            combinations.append(make_settings(algo, dict(zip(own, values, strict=True))))
    return list(dict.fromkeys(combinations))


def labels(variants: Sequence[Settings]) -> list[str]:
    """Each one's recipe, and the fields in which it differs from others of that recipe."""
    return [
        " ".join(
            [variant.algo]
            + [
                f"{name}={spelt(value)}"
                for name, value in vars(variant).items()
                if any(each.algo == variant.algo and vars(each)[name] != value for each in variants)
            ]
        )
        for variant in variants
    ]
