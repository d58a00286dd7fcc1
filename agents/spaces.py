"""Reading the form of a model's input from its Gymnasium space."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from war_env.agents.inputs import MASK, OBSERVATION, SPACE_KIND, Inputs
from war_env.engine.layout import KINDS, lower_bounds, observation_size
from war_env.engine.rules import Rules


def inputs_of(
    space: Any, rules: Rules, last_obs: Any = None, declared: str | None = None
) -> Inputs | None:
    """The form that an observation space declares, if it is one of this game's."""
    parts = getattr(space, "spaces", None)
    keys = tuple(parts) if isinstance(parts, Mapping) else ()
    if keys and (OBSERVATION not in keys or not set(keys) <= {OBSERVATION, MASK}):
        return None
    box = space.spaces[OBSERVATION] if keys else space
    if len(box.shape or ()) != 1:
        return None
    low, declared = np.ravel(getattr(box, "low", 0)), declared or getattr(box, SPACE_KIND, None)

    def mismatch(kind: str) -> tuple[bool, ...]:
        # Ten frames of "memory" are as wide as 27 of "table", which has no negative values.
        bounds = lower_bounds(rules, kind)
        return kind != declared, len(bounds) != box.shape[0], (bounds < 0).any() != (low < 0).any()

    for kind in sorted(KINDS, key=mismatch):
        size = observation_size(rules, kind)
        frames, spare = divmod(int(box.shape[0]), size)
        if spare or not frames:
            continue
        # Other stackers pad in other ways. VecFrameStack alone repeats each bound in place.
        stacked_bounds = lower_bounds(rules, kind).repeat(frames)
        if frames > 1 and (low != low[0]).any() and not np.array_equal(low, stacked_bounds):
            return None
        if MASK in keys and tuple(space.spaces[MASK].shape) != (frames * rules.action_count,):
            return None
        seen: Any = last_obs.get(OBSERVATION) if isinstance(last_obs, Mapping) else last_obs
        known = isinstance(seen, np.ndarray) and seen.shape[1:] == (frames * size,)
        return Inputs(
            kind, frames, keys, np.array(seen[:64, -size:], np.float32) if known else None
        )
    return None


def describe_space(space: Any) -> str:
    """Why a space is none of this game's."""
    parts = getattr(space, "spaces", None)
    shapes = isinstance(parts, Mapping) and {key: part.shape for key, part in parts.items()}
    return (
        f"it takes observations of shape {shapes or space.shape}. A model may take the envs' "
        "observation or its dict form, either as it is or through SB3's VecFrameStack"
    )
