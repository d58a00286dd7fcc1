"""Fitting a user's model to the game: its spaces, its statistics and its env's wrappers."""

import inspect
from typing import Any, TypeGuard

from war_env.agents.adapters import sb3
from war_env.agents.adapters.functions import BatchFunction, Predictor, ViewFunction
from war_env.agents.adapters.torch import ModuleAgent, UserNetwork, is_module
from war_env.agents.base import Agent, Facts
from war_env.agents.base.contract import Origin
from war_env.agents.inputs import Inputs, ModelAgent, describe_space, inputs_of, space_mismatch
from war_env.engine.rules import Rules
from war_env.errors import InputError

_AS_NORMALIZE = "as normalize= a function that does all that its env does to observations"


def is_model(agent: Agent) -> TypeGuard[ModelAgent]:
    """Whether it was trained or written for one kind of observation, as an array."""
    return isinstance(agent, ModelAgent) and not isinstance(agent, ViewFunction)


def model_agent(model: Any, name: str, rules: Rules, facts: Facts) -> Agent:
    """An agent that shows a model, an object with `predict` or a function what it expects."""
    if facts.output and callable(model) and not hasattr(model, "predict"):
        model = UserNetwork(model)
    if isinstance(model, UserNetwork):
        return ModuleAgent(name, rules, model, facts)
    if getattr(model, "is_war_heuristic", False):
        return ViewFunction(name, rules, "table", model)
    inputs = _declared_inputs(model, name, rules, facts.observation)
    agent = _adapter(model, name, rules, inputs.observation)
    agent.set_inputs(inputs)
    return agent


def fit_inputs(agent: ModelAgent, origin: Origin) -> None:
    """Repeat what its env did to observations, or refuse it. The user's `normalize` comes first."""
    wrapping, given = sb3.wrapping_of(origin.source), origin.normalize
    agent.normalize = agent.normalize_stack = agent.input_fault = None
    if given is False or callable(given):
        agent.normalize = given or None
        return
    for wrapper in wrapping.normalizers if given is None else [given]:
        normalize, place = sb3.placed_normalizer(
            wrapper, agent.observation_size, agent.inputs.frames
        )
        if getattr(agent, place):
            wrapping.altering.append("a second VecNormalize")
        setattr(agent, place, normalize)
    saw_raw = agent.saw_raw and (given is not None or not wrapping.lost_normalizer)
    if wrapping.altering:
        agent.input_fault = (
            f"its env has {wrapping.altering[0]}, which changes what it sees or does. "
            f"Pass {_AS_NORMALIZE}. Actions need an object with its own predict"
        )
    elif not (saw_raw or agent.normalize or agent.normalize_stack):
        agent.input_fault = (
            "it was trained on normalised or otherwise changed observations. Pass its "
            "VecNormalize as normalize= (--normalize), or normalize=False to play it anyway"
        )
    elif wrapping.unknown and given is None and not origin.allow_other_rules:
        raise InputError(
            f"agent {agent.name!r} would play without its env's {', '.join(wrapping.unknown)}, "
            f"which may change what it sees or does. If so, pass {_AS_NORMALIZE}. "
            f"If not, pass normalize={'its VecNormalize' if wrapping.normalizers else False}"
        )


def _adapter(model: Any, name: str, rules: Rules, observation: str) -> ModelAgent:
    policy = sb3.policy_of(model)
    if policy is not None and sb3.chooses_as_stock(policy):
        return sb3.LivePolicy(name, rules, observation, policy)
    if policy is not None:  # not the model's `predict`, in which DQN explores
        return Predictor(name, rules, observation, policy)
    if callable(getattr(model, "predict", None)):
        return Predictor(name, rules, observation, model)
    if not callable(model):
        raise InputError(
            f"{model!r:.80} is not an agent: give a name, a path, a function or an object with "
            "predict"
        )
    if _takes_no_masks(model):
        raise InputError(
            f"{name} takes observations alone: pass war_env.policy(module), or say what it gives "
            "with output= (--output)"
        )
    return BatchFunction(name, rules, observation, model)


def _takes_no_masks(function: Any) -> bool:
    """Whether it is a torch module, or a method of one, with no place for the masks."""
    method = function.forward if is_module(function) else function
    if schema := getattr(method, "schema", None):  # TorchScript's signature, with `self`
        return len(schema.arguments) < 3
    if not is_module(getattr(method, "__self__", None)):
        return False
    parameters = list(inspect.signature(method).parameters.values())
    if any(each.kind is each.VAR_POSITIONAL for each in parameters):
        return False
    return not any(each.default is each.empty or "mask" in each.name for each in parameters[1:2])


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
