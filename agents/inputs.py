"""What lies between an observation and a model: a dict, statistics, and a stack of frames."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from war_env.engine.observation.encode import RANK_COUNT
from war_env.engine.observation.spec import KINDS, kind_named, lower_bounds, observation_size
from war_env.engine.rules import MAX_HAND, Rules
from war_env.engine.state import Array
from war_env.errors import InputError, one_of, whole_number

OBSERVATION, MASK = "observation", "action_mask"  # the keys of the PettingZoo envs' dict form
# The attribute in which an env's space names its kind, since two kinds may be equally wide.
SPACE_KIND = "war_observation"

Batch = Array | dict[str, Array]
Transform = Callable[[Any], Any]  # from a batch to a batch


@dataclass(frozen=True)
class Inputs:
    """The form in which a model takes its observations."""

    observation: str = "memory"
    frames: int = 1  # stacked oldest first, with zeros before a game's start
    keys: tuple[str, ...] = ()  # a dict's, in the order in which a network joins them
    # The last frames that it was shown in training, where its maker kept them.
    last_seen: Array | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        kind_named(self.observation)
        whole_number("frames", self.frames, 1)
        for key in self.keys:
            one_of("a key", key, (OBSERVATION, MASK))

    @property
    def is_plain(self) -> bool:
        return self.frames == 1 and not self.keys

    def size(self, rules: Rules) -> int:
        """How many values the model takes in all."""
        masks = rules.action_count * (MASK in self.keys)
        return self.frames * (observation_size(rules, self.observation) + masks)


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

    def misfit(kind: str) -> tuple[bool, ...]:
        # Ten frames of "memory" are as wide as 27 of "table", which has no negative values.
        bounds = lower_bounds(rules, kind)
        return kind != declared, len(bounds) != box.shape[0], (bounds < 0).any() != (low < 0).any()

    for kind in sorted(KINDS, key=misfit):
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


def hands_for(action_count: int) -> list[Rules]:
    """Rules for each hand size that has this many actions."""
    hands = (Rules(hand_size=size) for size in range(MAX_HAND + 1))
    return [rules for rules in hands if rules.action_count == action_count]


def looks_raw(obs: Array, rules: Rules) -> bool:
    """Whether a batch could be observations as the envs give them."""
    hand = obs[:, : RANK_COUNT * rules.hand_size].reshape(len(obs), rules.hand_size, RANK_COUNT)
    is_thermometer = np.isin(hand, (0, 1)).all() and (np.diff(hand) <= 0).all()
    return bool(is_thermometer and (np.abs(obs) <= 1.001).all())


def stacked(batch: Batch, earlier: Any, starts: Array, frames: int) -> Any:
    """The last turn's stack, if any, with its oldest frame dropped and this one added."""
    if isinstance(batch, dict):
        return {
            key: stacked(values, earlier and earlier[key], starts, frames)
            for key, values in batch.items()
        }
    rows, size = batch.shape
    stack = np.zeros((rows, frames * size), batch.dtype)
    stack[:, -size:] = batch
    if earlier is not None:
        if np.shape(earlier) != stack.shape:
            raise InputError(f"the state is not that of the last turn of these {rows} games")
        stack[~starts, :-size] = earlier[~starts, size:]
    return stack


@dataclass(frozen=True, eq=False)
class Normalizer:
    """The observation statistics of a `VecNormalize`: one set, or one for each of some keys."""

    statistics: Any
    epsilon: float
    limit: float

    def __call__(self, obs: Any) -> Any:
        if isinstance(obs, dict):
            return {key: self._scaled(values, key) for key, values in obs.items()}
        return self._scaled(obs, OBSERVATION)

    def of(self, key: str) -> Any:
        """The statistics of one key, or None if it is left as it is."""
        if isinstance(self.statistics, dict):
            return self.statistics.get(key)
        return self.statistics if key == OBSERVATION else None

    def _scaled(self, values: Array, key: str) -> Array:
        if (known := self.of(key)) is None:
            return values
        scaled = (values - known.mean) / np.sqrt(known.var + self.epsilon)
        return np.asarray(np.clip(scaled, -self.limit, self.limit), np.float32)
