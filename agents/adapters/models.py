"""Fitting a user's model to the game: its spaces, its statistics and the rules that it knows."""

import inspect
import warnings
from typing import Any

from war_env.agents.adapters.functions import BatchFunction, Predictor
from war_env.agents.adapters.sb3 import policy as sb3
from war_env.agents.adapters.sb3.weights import describe_space
from war_env.agents.adapters.sb3.wrappers import placed_normalizer, wrapping_of
from war_env.agents.base import ObservingAgent
from war_env.agents.inputs import Inputs, inputs_of, looks_raw
from war_env.agents.specs import NormalizeSpec
from war_env.engine.observation.decode import could_come_from
from war_env.engine.rules import Rules
from war_env.errors import InputError

_LACKS_STATISTICS = (
    "it was trained on normalised or otherwise changed observations. "
    "Pass its VecNormalize as normalize= (--normalize), or normalize=False to play it anyway"
)


def model_agent(
    model: Any, name: str, rules: Rules | None, observation: str | None
) -> ObservingAgent:
    """An agent that shows a model, an object with `predict` or a function what it expects."""
    wrapping = wrapping_of(model)
    rules = rules or wrapping.rules or Rules()
    inputs = _declared_inputs(model, name, rules, observation) or Inputs(observation or "memory")
    agent = _adapter(model, name, rules, inputs.observation)
    agent.take(inputs)
    for wrapper in wrapping.normalizers:
        normalize, of_stack = placed_normalizer(wrapper, inputs, rules)
        place = "normalize_stack" if of_stack else "normalize"
        if getattr(agent, place):
            wrapping.altering.append("a second VecNormalize")
        setattr(agent, place, normalize)
    if not wrapping.normalizers:
        judge_last_seen(agent)
    if wrapping.rules:
        agent.trained_elsewhere = wrapping.rules != rules
    if wrapping.altering:
        agent.misfit = (
            f"its env has {wrapping.altering[0]}, which changes what it sees or does. "
            "Pass a function that does the same to a batch as normalize=, or write its predict"
        )
    agent.unknown_wrappers = tuple(wrapping.unknown)
    return agent


def judge_last_seen(agent: ObservingAgent) -> None:
    """A zip records neither its wrappers nor its rules, but its last observations show both."""
    if (seen := agent.inputs.last_seen) is None:
        return
    if looks_raw(seen, agent.rules):
        agent.trained_elsewhere = not could_come_from(seen, agent.rules)
    else:
        agent.misfit = _LACKS_STATISTICS


def set_normalizer(agent: ObservingAgent, source: NormalizeSpec) -> None:
    """Put the user's statistics, function or False in place of all that was found."""
    agent.normalize = agent.normalize_stack = None
    if source is False or callable(source):
        agent.normalize, agent.misfit, agent.unknown_wrappers = source or None, None, ()
        return
    normalize, of_stack = placed_normalizer(source, agent.inputs, agent.rules)
    setattr(agent, "normalize_stack" if of_stack else "normalize", normalize)
    if normalize and agent.misfit == _LACKS_STATISTICS:
        agent.misfit = None


def check_fit(agent: ObservingAgent, *, to_play: bool, allow_other_rules: bool) -> None:
    """Refuse a model that would play wrongly, and warn of one that might."""
    if to_play and agent.misfit:
        raise InputError(f"agent {agent.name!r} cannot play as it was trained: {agent.misfit}")
    if agent.unknown_wrappers:
        warnings.warn(
            f"agent {agent.name!r} plays without its env's {', '.join(agent.unknown_wrappers)}. "
            "If that changes observations, pass a function that does the same as normalize=",
            stacklevel=3,
        )
    if to_play and agent.trained_elsewhere and not allow_other_rules:
        warnings.warn(
            f"agent {agent.name!r} was trained under other rules than it is to play. "
            "Pass its own rules (--game, --rule), or allow_other_rules (--allow-other-rules)",
            stacklevel=3,
        )


def _adapter(model: Any, name: str, rules: Rules, observation: str) -> ObservingAgent:
    policy = sb3.policy_of(model)
    if policy is not None and sb3.chooses_as_stock(policy):
        return sb3.LivePolicy(name, rules, observation, policy)
    if policy is not None:  # not the model's `predict`, in which DQN explores
        return Predictor(name, rules, observation, policy)
    if callable(getattr(model, "predict", None)):
        return Predictor(name, rules, observation, model)
    if _takes_observations_alone(model):
        raise InputError(
            f"{name} takes observations alone: if it gives logits, pass war_env.policy(module)"
        )
    if callable(model):
        return BatchFunction(name, rules, observation, model)
    raise InputError(
        f"{model!r:.80} is not an agent: give a name, a path, a function or an object with predict"
    )


def _takes_observations_alone(module: Any) -> bool:
    code = getattr(getattr(module, "forward", None), "__code__", None)
    return code is not None and code.co_argcount == 2 and not code.co_flags & inspect.CO_VARARGS


def _declared_inputs(model: Any, name: str, rules: Rules, observation: str | None) -> Inputs | None:
    space = getattr(model, "observation_space", None)
    if not hasattr(space, "shape"):
        return None
    inputs = inputs_of(space, rules, getattr(model, "_last_obs", None), observation)
    actions = getattr(model, "action_space", None)
    fits = actions is None or (
        getattr(actions, "n", 0) == rules.action_count and not getattr(actions, "shape", ())
    )
    if inputs is None or not fits:
        cause = describe_space(space) if inputs is None else f"its actions are {actions}"
        raise InputError(
            f"the spaces of agent {name!r} do not fit a game with hand_size={rules.hand_size}: "
            f"{cause}"
        )
    return inputs
