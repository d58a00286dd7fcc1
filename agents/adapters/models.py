"""Fitting a user's model to the game: its spaces, its statistics and the rules that it knows."""

import inspect
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from war_env.agents.adapters.functions import BatchFunction, Predictor, ViewFunction
from war_env.agents.adapters.sb3 import live
from war_env.agents.adapters.torch import Logits, LogitsAgent
from war_env.agents.base import Agent
from war_env.agents.inputs import MASK, OBSERVATION, SPACE_KIND, Inputs, ModelAgent, space_mismatch
from war_env.agents.specs import NormalizeSpec
from war_env.engine.encode import RANK_COUNT
from war_env.engine.layout import KINDS, could_come_from, lower_bounds, observation_size
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import InputError

_LACKS_STATISTICS = (
    "it was trained on normalised or otherwise changed observations. "
    "Pass its VecNormalize as normalize= (--normalize), or normalize=False to play it anyway"
)


class Training(NamedTuple):
    """What could be found out about the env that a model was trained in."""

    rules: Rules | None = None
    raw_obs: Array | None = None  # its last observations, which may show the rules
    misfit: str | None = None  # why it cannot play as it was trained
    unknown_wrappers: tuple[str, ...] = ()

    def had_other_rules(self, rules: Rules) -> bool:
        if self.rules:
            return self.rules != rules
        return self.raw_obs is not None and not could_come_from(self.raw_obs, rules)

    def doubt(self, obs: Array, rules: Rules) -> str | None:
        return f"plays wrongly: {self.misfit}" if self.misfit and _looks_raw(obs, rules) else None


def is_model(agent: Agent) -> TypeGuard[ModelAgent]:
    """Whether it was trained or written for one kind of observation, as an array."""
    return isinstance(agent, ModelAgent) and not isinstance(agent, ViewFunction)


def model_agent(model: Any, name: str, rules: Rules | None, observation: str | None) -> Agent:
    """An agent that shows a model, an object with `predict` or a function what it expects."""
    wrapping = live.wrapping_of(model)
    rules = rules or wrapping.rules or Rules()
    if isinstance(model, Logits):
        return LogitsAgent(name, rules, observation or model.likely_observation(rules), model)
    if getattr(model, "is_war_heuristic", False):
        return ViewFunction(name, rules, "table", model)
    inputs = _declared_inputs(model, name, rules, observation)
    agent = _adapter(model, name, rules, inputs.observation)
    agent.take(inputs)
    for wrapper in wrapping.normalizers:
        normalize, place = live.placed_normalizer(wrapper, agent.observation_size, inputs.frames)
        if getattr(agent, place):
            wrapping.altering.append("a second VecNormalize")
        setattr(agent, place, normalize)
    found = Training() if wrapping.normalizers else training_of(agent)
    cause = found.misfit
    if wrapping.altering:
        cause = (
            f"its env has {wrapping.altering[0]}, which changes what it sees or does. "
            "Pass a function that does the same to a batch as normalize=, or write its predict"
        )
    agent.training = Training(wrapping.rules, found.raw_obs, cause, tuple(wrapping.unknown))
    return agent


def training_of(agent: ModelAgent) -> Training:
    """A zip records neither its wrappers nor its rules, but its last observations show both."""
    seen = agent.inputs.last_seen
    if seen is None or _looks_raw(seen, agent.rules):
        return Training(raw_obs=seen)
    return Training(misfit=_LACKS_STATISTICS)


def set_normalizer(agent: Agent, source: NormalizeSpec) -> None:
    """Put the user's statistics, function or False in place of all that was found."""
    if not is_model(agent):
        raise InputError(f"agent {agent.name!r} is not a model, so it cannot be normalised")
    agent.normalize = agent.normalize_stack = None
    found = agent.training or Training()
    if source is False or callable(source):
        agent.normalize, agent.training = source or None, Training(found.rules, found.raw_obs)
        return
    normalize, place = live.placed_normalizer(source, agent.observation_size, agent.inputs.frames)
    setattr(agent, place, normalize)
    if normalize and found.misfit == _LACKS_STATISTICS:
        agent.training = found._replace(misfit=None)


def check_fit(agent: ModelAgent, *, to_play: bool, allow_other_rules: bool) -> None:
    """Refuse a model that would play wrongly, and warn of one that might."""
    found = agent.training or Training()
    if to_play and found.misfit:
        raise InputError(f"agent {agent.name!r} cannot play as it was trained: {found.misfit}")
    if found.unknown_wrappers:
        warnings.warn(
            f"agent {agent.name!r} plays without its env's {', '.join(found.unknown_wrappers)}. "
            "If that changes observations, pass a function that does the same as normalize=",
            stacklevel=3,
        )
    if to_play and not allow_other_rules and found.had_other_rules(agent.rules):
        warnings.warn(
            f"agent {agent.name!r} was trained under other rules than it is to play. "
            "Pass its own rules (--game, --rule), or allow_other_rules (--allow-other-rules)",
            stacklevel=3,
        )


def _looks_raw(obs: Array, rules: Rules) -> bool:
    """Whether a batch could be observations as the envs give them."""
    hand = obs[:, : RANK_COUNT * rules.hand_size].reshape(len(obs), rules.hand_size, RANK_COUNT)
    is_thermometer = np.isin(hand, (0, 1)).all() and (np.diff(hand) <= 0).all()
    return bool(is_thermometer and (np.abs(obs) <= 1.001).all())


def _adapter(model: Any, name: str, rules: Rules, observation: str) -> ModelAgent:
    policy = live.policy_of(model)
    if policy is not None and live.chooses_as_stock(policy):
        return live.LivePolicy(name, rules, observation, policy)
    if policy is not None:  # not the model's `predict`, in which DQN explores
        return Predictor(name, rules, observation, policy)
    if callable(getattr(model, "predict", None)):
        return Predictor(name, rules, observation, model)
    forward = getattr(getattr(model, "forward", None), "__code__", None)
    if forward and forward.co_argcount == 2 and not forward.co_flags & inspect.CO_VARARGS:
        raise InputError(
            f"{name} takes observations alone: if it gives logits, pass war_env.policy(module)"
        )
    if callable(model):
        return BatchFunction(name, rules, observation, model)
    raise InputError(
        f"{model!r:.80} is not an agent: give a name, a path, a function or an object with predict"
    )


def _declared_inputs(model: Any, name: str, rules: Rules, observation: str | None) -> Inputs:
    space, actions = getattr(model, "observation_space", None), getattr(model, "action_space", None)
    if not hasattr(space, "shape"):
        return Inputs(observation or "memory")
    inputs = inputs_of(space, rules, getattr(model, "_last_obs", None), observation)
    if inputs is None:
        raise space_mismatch(name, rules, describe_space(space))
    is_slot = not getattr(actions, "shape", ()) and getattr(actions, "n", 0) == rules.action_count
    if actions is not None and not is_slot:
        raise space_mismatch(name, rules, f"its actions are {actions}")
    return inputs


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
