"""Starting a recipe from a saved network: whether it fits, and the settings that would."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.archives import check_archive
from war_env.agents.base import Agent, ObservingAgent
from war_env.agents.inputs import Inputs
from war_env.agents.loading import NEWEST_CHAMPION, make_agent
from war_env.agents.network import Critic, Layer, Network, NetworkAgent
from war_env.engine.layout import kind_named, observation_size
from war_env.errors import InputError, refused_as
from war_env.train.learners.base import UnfitStartError as UnfitStartError
from war_env.train.muon.module.saved import ModuleWeights
from war_env.train.muon.state import read_states, unflattened
from war_env.train.run_folder import Run
from war_env.train.runs.opponents import with_version
from war_env.train.settings import Settings, format_value

SHAPE = ("layers", "observation", "lstm_size")  # the settings that a saved network decides
_NO_CRITIC = (
    "keep_critic needs --init to name an agent with a critic, "
    "or the folder of a finished muon-ppo run"
)


class ModuleStart(NamedTuple):
    """A run's weights under the name of its agent, for a process that cannot reach its folder."""

    name: str
    weights: ModuleWeights

    def contents(self) -> bytes:
        return self.weights.agent.content


def load_start(spec: Any, settings: Settings) -> Agent:
    """Weights that were learnt under other rules are a fair start."""
    return make_agent(with_version(spec, NEWEST_CHAMPION), settings.rules, allow_other_rules=True)


def checked_start(settings: Settings, init: Any = None) -> tuple[Settings, Any]:
    """The settings with the start's name in them, and what the learner's `start_from` is to take.

    That is a `Network`, or for a user's module its `ModuleWeights`, or None.
    """
    if isinstance(init, ModuleStart):
        return settings.changed({"init": init.name}), init.weights
    if init is None and not settings.init:
        if settings.keep_critic and not settings.module:
            raise InputError(_NO_CRITIC)
        return settings, None
    agent = load_start(settings.init if init is None else init, settings)
    settings = fitted(settings, agent, [*SHAPE, "critic_layers"])
    start = replace(_weights_of(agent, settings), trained_against=agent.facts.trained_against)
    if isinstance(start, Network):
        start = _widened(replace(start, critic=_critic_for(settings, start)), settings)
    return settings, start


def fitted(settings: Settings, agent: Agent, fixed: Collection[str] = ()) -> Settings:
    """The settings with the agent's own shape, where that leaves the `fixed` ones as they are."""
    try:
        start = _weights_of(agent, settings)
        shape = settings.shape_of(start)
    except UnfitStartError as error:
        recipe = f"module {settings.module}" if settings.module else settings.algo
        reason = f"{recipe} cannot start from agent {agent.name!r}, {error.reason}"
        raise UnfitStartError(reason, error.advice) from None
    kind = cast(ObservingAgent, agent).kind
    can_widen = isinstance(start, Network) and not start.lstm
    can_widen &= kind_named(settings.observation).begins_with(kind)
    if not (can_widen and "observation" in fixed):
        shape = {"observation": kind.name, **shape}
    if "critic_layers" in fixed:
        shape.pop("critic_layers", None)  # a critic can start anew
    changes = {name: value for name, value in shape.items() if value != getattr(settings, name)}
    if clashes := [name for name in changes if name in fixed]:
        asked = " and ".join(f"{name}={format_value(getattr(settings, name))}" for name in clashes)
        flags = " ".join(f"--set {name}={format_value(shape[name])}" for name in clashes)
        if agent.facts.version and "observation" in clashes and settings.observation == "memory":
            flags += ", or start from champion-v1, which reads memory"
        reason = f"agent {agent.name!r} does not fit {asked}"
        raise UnfitStartError(reason, f"to start from it, use {flags}")
    return settings.changed(changes | {"init": agent.name})


def _weights_of(agent: Agent, settings: Settings) -> Network | ModuleWeights:
    graph = getattr(agent, "model", None)
    if settings.module:  # a graph has no weights by name, but its run's zips do
        path = Path(agent.name).expanduser()
        zips = path, Run(path).model, Run(path.parent).model, Path(f"{path}.zip")
        for weights in map(ModuleWeights.load, filter(ModuleWeights.are_in, zips)):
            if isinstance(graph, OnnxPolicy) and weights.agent.content == graph.content:
                return weights
        advice = "give the folder of a run that trained it, or a zip from that folder"
        raise UnfitStartError("which holds no module's weights", advice)
    if isinstance(graph, OnnxPolicy):
        advice = "if muon-ppo trained it, give --set module=FILE:CLASS too"
        raise UnfitStartError("which is an ONNX graph", advice)
    if not isinstance(agent, NetworkAgent) or agent.normalize or not agent.inputs.is_plain:
        advice = "give a run, an agent.npz or a champion"
        raise UnfitStartError("which is not a plain saved network", advice)
    network = agent.network
    if network.head == "greedy" or network.activation != "ReLU" or len(network.dense) < 2:
        advice = "give a PPO recipe's agent"
        raise UnfitStartError("which is not a policy with hidden ReLU layers", advice)
    return network


def _critic_for(settings: Settings, network: Network) -> Critic | None:
    """The start's critic, if the recipe takes one of its shape. `keep_critic` insists on it."""
    critic = network.critic or (_critic_in_zip(settings.init) if settings.keep_critic else None)
    if not (critic and settings.fits_critics):
        return None
    if critic.layers == vars(settings)["critic_layers"]:
        return critic
    advice = f"use --set critic_layers={format_value(critic.layers)}"
    if settings.keep_critic:
        raise InputError(f"to keep the critic of {settings.init}, {advice}")
    words = f"the critic starts anew: to take that of {settings.init}, {advice}"
    warnings.warn(words, stacklevel=4)
    return None


def _critic_in_zip(folder: str) -> Critic:
    """For a run whose agent was saved without its critic."""
    run = Run(folder)
    if not (run.started and run.model.is_file()):
        raise InputError(_NO_CRITIC)
    if not (theirs := run.settings()).fits_critics:
        raise InputError(f"keep_critic needs a muon-ppo run, and {run.folder} is {theirs.algo}")
    check_archive(run.model)
    sizes = observation_size(theirs.rules, theirs.observation), *vars(theirs)["critic_layers"], 1
    with refused_as(f"{run.model} is damaged, so its critic cannot be kept"):
        layers = unflattened(read_states(run.model)[1].average, sizes)
        return Critic(layers, theirs.reward, theirs.gamma, theirs.opponents)


def _widened(network: Network, settings: Settings) -> Network:
    """The same play and values on a longer observation, whose new values have no weight yet."""
    if not (extra := observation_size(settings.rules, settings.observation) - network.input_size):
        return network

    def wider(layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
        (weights, biases), *rest = layers
        return (np.pad(weights, ((0, extra), (0, 0))), biases), *rest

    critic = network.critic and replace(network.critic, dense=wider(network.critic.dense))
    inputs = Inputs(settings.observation)
    return replace(network, dense=wider(network.dense), inputs=inputs, critic=critic)
