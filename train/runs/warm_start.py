"""Starting a recipe from a saved network: whether it fits, and the settings that would."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.archives import check_archive
from war_env.agents.base import Agent
from war_env.agents.inputs import Inputs
from war_env.agents.loading import make_agent
from war_env.agents.network import Critic, Layer, Network, NetworkAgent
from war_env.engine.layout import RECALL, kind_named, observation_size
from war_env.errors import InputError
from war_env.train.muon.module.saved import ModuleWeights
from war_env.train.muon.state import read_states, unflattened
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.ppo import PPOSettings
from war_env.train.run_folder import Run
from war_env.train.settings import Settings, format_value

SHAPE = ("layers", "observation", "lstm_size")  # the settings that a saved network decides


class UnfitStartError(InputError):
    """A recipe cannot start from an agent."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(reason, advice)
        self.reason, self.advice = reason, advice

    def __str__(self) -> str:
        return f"{self.reason}: {self.advice}"


class ModuleStart(NamedTuple):
    """A run's weights under the name of its agent, for a process that cannot reach its folder."""

    name: str
    weights: ModuleWeights

    def contents(self) -> bytes:
        return self.weights.agent.content


def load_start(spec: Any, settings: Settings) -> Agent:
    """Weights that were learnt under other rules are a fair start."""
    is_alias = spec == "champion" if isinstance(spec, str) else getattr(spec, "elder", None)
    kind = "memory" if is_alias and settings.observation != RECALL.name else None
    return make_agent(spec, settings.rules, observation=kind, allow_other_rules=True)


def checked_start(settings: Settings, init: Any = None) -> tuple[Settings, Any]:
    """The settings with the start's name in them, and what the learner's `start_from` is to take.

    That is a `Network`, or for a user's module its `ModuleWeights`, or None.
    """
    if isinstance(init, ModuleStart):
        return settings.changed({"init": init.name}), init.weights
    if isinstance(settings, MuonPPOSettings) and settings.module:
        if init is None and not settings.init:
            return settings, None
        agent = load_start(settings.init if init is None else init, settings)
        return fitted(settings, agent, SHAPE), _module_weights(agent, settings)
    network = None
    if init is not None or (isinstance(settings, PPOSettings) and (init := settings.init)):
        agent = load_start(init, settings)
        settings = fitted(settings, agent, [*SHAPE, "critic_layers"])
        network = cast(NetworkAgent, agent).network
    critic = _critic_for(settings, network) if isinstance(settings, MuonPPOSettings) else None
    return settings, network and _widened(replace(network, critic=critic), settings)


def fitted(settings: Settings, agent: Agent, fixed: Collection[str] = ()) -> Settings:
    """The settings with the agent's own shape, where that leaves the `fixed` ones as they are."""
    shape: dict[str, Any]
    if isinstance(settings, MuonPPOSettings) and settings.module:
        shape = {"observation": _module_weights(agent, settings).agent.observation}
    else:
        shape = _shape_of(agent, settings)
        network, kind = cast(NetworkAgent, agent).network, cast(NetworkAgent, agent).kind
        can_widen = kind_named(settings.observation).begins_with(kind) and not network.lstm
        if can_widen and "observation" in fixed:
            del shape["observation"]
        is_free = isinstance(settings, MuonPPOSettings) and "critic_layers" not in fixed
        if network.critic and is_free:
            shape["critic_layers"] = network.critic.layers
    changes = {name: value for name, value in shape.items() if value != getattr(settings, name)}
    if clashes := [name for name in changes if name in fixed]:
        asked = " and ".join(f"{name}={format_value(getattr(settings, name))}" for name in clashes)
        flags = " ".join(f"--set {name}={format_value(shape[name])}" for name in clashes)
        raise UnfitStartError(
            f"agent {agent.name!r} does not fit {asked}", f"to start from it, use {flags}"
        )
    return settings.changed(changes | {"init": agent.name})


def _module_weights(agent: Agent, settings: MuonPPOSettings) -> ModuleWeights:
    """A graph has none, so they come from the run's zip that holds this very agent."""
    reason = f"module {settings.module} cannot start from agent {agent.name!r}"
    graph, path = getattr(agent, "model", None), Path(agent.name).expanduser()
    zips = path, Run(path).model, Run(path.parent).model, Path(f"{path}.zip")
    saved = map(ModuleWeights.load, filter(ModuleWeights.are_in, zips))
    if not isinstance(graph, OnnxPolicy) or not (
        weights := next((each for each in saved if each.agent.content == graph.content), None)
    ):
        advice = "give the folder of a run that trained it, or a zip from that folder"
        raise UnfitStartError(f"{reason}, which holds no module's weights", advice)
    settings.module_source()  # before torch, which takes seconds to import
    from war_env.train.muon.module.learner import mismatch

    if cause := mismatch(settings.changed({"observation": graph.observation}).new_module, weights):
        raise UnfitStartError(f"{reason}, as {cause}", "give a run of the same module")
    return weights


def _critic_for(settings: MuonPPOSettings, network: Network | None) -> Critic | None:
    """The start's critic, if it has one that fits. `keep_critic` insists on it."""
    critic = network.critic if network else None
    if settings.keep_critic and not critic:
        critic = _critic_in_zip(settings.init)
    if critic and critic.layers != settings.critic_layers:
        advice = f"use --set critic_layers={format_value(critic.layers)}"
        if settings.keep_critic:
            raise InputError(f"to keep the critic of {settings.init}, {advice}")
        warnings.warn(
            f"the critic starts anew: to take that of {settings.init}, {advice}", stacklevel=4
        )
        return None
    return critic


def _critic_in_zip(folder: str) -> Critic:
    """For a run whose agent was saved without its critic."""
    run = Run(folder)
    if not (folder and run.started and run.model.is_file()):
        raise InputError(
            "keep_critic needs --init to name an agent with a critic, "
            "or the folder of a finished muon-ppo run"
        )
    if not isinstance(theirs := run.settings(), MuonPPOSettings):
        raise InputError(f"keep_critic needs a muon-ppo run, and {run.folder} is {theirs.algo}")
    check_archive(run.model)
    sizes = observation_size(theirs.rules, theirs.observation), *theirs.critic_layers, 1
    try:
        layers = unflattened(read_states(run.model)[1].average, sizes)
        return Critic(layers, theirs.reward, theirs.gamma, theirs.opponents)
    except Exception as error:  # a damaged archive can raise nearly anything
        raise InputError(f"{run.model} is damaged, so its critic cannot be kept") from error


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


def _shape_of(agent: Agent, settings: Settings) -> dict[str, Any]:
    def refusal(why: str, advice: str) -> UnfitStartError:
        reason = f"{settings.algo} cannot start from agent {agent.name!r}, {why}"
        return UnfitStartError(reason, advice)

    if not isinstance(settings, PPOSettings):
        raise refusal("as only the PPO recipes can", "use --algo muon-ppo")
    if isinstance(getattr(agent, "model", None), OnnxPolicy):
        raise refusal(
            "which is an ONNX graph", "if muon-ppo trained it, give --set module=FILE:CLASS too"
        )
    if not isinstance(agent, NetworkAgent) or agent.normalize or not agent.inputs.is_plain:
        raise refusal(
            "which is not a plain saved network", "give a run, an agent.npz or a champion"
        )
    network = agent.network
    if network.head == "greedy" or network.activation != "ReLU" or len(network.dense) < 2:
        raise refusal("which is not a policy with hidden ReLU layers", "give a PPO recipe's agent")
    shape: dict[str, Any] = {"observation": agent.observation, "layers": network.layers}
    if len(network.lstm) != hasattr(settings, "lstm_size"):
        advice = ("use --algo muon-ppo", "use --algo recurrent-ppo", "no recipe has more than one")
        count = len(network.lstm)
        raise refusal(f"which has {count} LSTM layers", advice[min(count, 2)])
    return shape | ({"lstm_size": len(network.lstm[0][1]) // 4} if network.lstm else {})
