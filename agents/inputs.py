"""What lies between an observation and a model: a dict, statistics, and a stack of frames."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from war_env.agents.base.observing import Method, ObservingAgent, PolicyInput
from war_env.engine.encode import RANK_COUNT
from war_env.engine.layout import KINDS, could_come_from, kind_named, lower_bounds, observation_size
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import InputError, one_of, whole_number

OBSERVATION, MASK = "observation", "action_mask"  # the keys of the PettingZoo envs' dict form
# The attribute in which an env's space names its kind, since two kinds may be equally wide.
SPACE_KIND = "war_observation"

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
        object.__setattr__(self, "frames", whole_number("frames", self.frames, 1))
        for key in self.keys:
            one_of("a key", key, (OBSERVATION, MASK))

    @property
    def is_plain(self) -> bool:
        return self.frames == 1 and not self.keys

    def size(self, rules: Rules) -> int:
        """How many values the model takes in all."""
        masks = rules.action_count * (MASK in self.keys)
        return self.frames * (observation_size(rules, self.observation) + masks)


def space_mismatch(name: str, rules: Rules, cause: str) -> InputError:
    game = f"a game with hand_size={rules.hand_size}"
    return InputError(f"the spaces of agent {name!r} do not fit {game}: {cause}")


def looks_raw(obs: Array, rules: Rules) -> bool:
    """Whether a batch could be observations as the envs give them."""
    hand = obs[:, : RANK_COUNT * rules.hand_size].reshape(len(obs), rules.hand_size, RANK_COUNT)
    is_thermometer = np.isin(hand, (0, 1)).all() and (np.diff(hand) <= 0).all()
    return bool(is_thermometer and (np.abs(obs) <= 1.001).all())


class ModelAgent(ObservingAgent):
    """An agent made for one form of input, into which it puts the observations that it is given."""

    normalize: Transform | None = None
    normalize_stack: Transform | None = None  # applied after the frames are stacked
    input_fault: str | None = None  # why it cannot play from the envs' observations, if it cannot

    def __init__(self, name: str, rules: Rules, observation: str = "memory") -> None:
        super().__init__(name, rules, observation)
        self.inputs = Inputs(observation)

    def set_inputs(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.keeps_rows |= inputs.frames > 1
        self.bytes_per_game += 16 * inputs.size(self.rules) * self.keeps_rows  # four copies

    def require_plain_input(self) -> None:
        """Refuse to be exported without what is done to its observations."""
        if self.normalize is not None:
            raise InputError(
                f"agent {self.name!r} cannot be exported with its normalize=: make that a part of "
                "the network, or export it without and give it to the exported agent"
            )

    def require_raw_input(self) -> None:
        if self.input_fault:
            raise InputError(
                f"agent {self.name!r} cannot play as it was trained: {self.input_fault}"
            )

    def require_fit(self) -> None:
        """Refuse a model that would play games under its present rules wrongly."""
        self.require_raw_input()
        seen = self.inputs.last_seen
        if seen is None or self.allows_other_rules or (self.origin and self.origin.recorded.rules):
            return
        if self.saw_raw and not could_come_from(seen, self.rules):
            raise InputError(
                f"agent {self.name!r} was trained under other rules than it is to play. "
                "Pass its own rules (--game, --rule), or allow_other_rules (--allow-other-rules)"
            )

    @property
    def saw_raw(self) -> bool:
        """A zip records neither its wrappers nor its rules, but its last observations show both."""
        return self.inputs.last_seen is None or looks_raw(self.inputs.last_seen, self.rules)

    def _check_observations(self, obs: Array) -> None:
        is_raw = looks_raw(obs, self.rules)
        if is_raw:
            self.require_raw_input()
        if is_raw or not self.runs_user_code:  # a user's own model may be shown anything
            super()._check_observations(obs)

    def _run(self, method: Method, batch: PolicyInput, state: Any, *more: Any) -> tuple[Any, Any]:
        return super()._run(self._on_inputs, batch, state, method, *more)

    def _on_inputs(self, batch: PolicyInput, state: Any, method: Method, *more: Any) -> Any:
        """A stack of frames is carried beside the model's own state."""
        obs, stack = batch.obs, None
        if keys := self.inputs.keys:
            obs = {key: batch.masks.astype(np.int8) if key == MASK else obs for key in keys}
        if self.normalize is not None:
            obs = self.normalize(obs)
        if self.inputs.frames > 1:
            earlier, state = (None, None) if state is None else state
            stack = _stacked(obs, earlier, batch.starts, self.inputs.frames)
            obs = copy.deepcopy(stack)
        if self.normalize_stack is not None:
            obs = self.normalize_stack(obs)
        response, state = method(batch._replace(obs=obs), state, *more)
        return response, state if stack is None else (stack, state)


def _stacked(batch: Any, earlier: Any, starts: Array, frames: int) -> Any:
    """The last turn's stack, if any, with its oldest frame dropped and this one added."""
    if isinstance(batch, dict):
        return {
            key: _stacked(values, earlier and earlier[key], starts, frames)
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
