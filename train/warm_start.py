"""Starting a recipe from a saved network: whether it fits, and the settings that would."""

import itertools
from collections.abc import Collection
from typing import Any, cast

import numpy as np

from war_env.agents.archives import check_archive
from war_env.agents.base import Agent
from war_env.agents.loading import make_agent
from war_env.agents.network import Network, NetworkAgent
from war_env.engine.observation.spec import observation_size
from war_env.engine.state import Array
from war_env.errors import InputError
from war_env.train.ppo.state import read_states
from war_env.train.recipes.muon_ppo import MuonPPOSettings
from war_env.train.recipes.ppo import PPOSettings
from war_env.train.runs.folder import Run
from war_env.train.settings import Settings, spelt

SHAPE = ("layers", "observation", "lstm_size")  # the settings that a saved network decides


class UnfitStartError(InputError):
    """A recipe cannot start from an agent."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(reason, advice)
        self.reason, self.advice = reason, advice

    def __str__(self) -> str:
        return f"{self.reason}: {self.advice}"


def load_start(spec: Any, settings: Settings) -> Agent:
    """Weights that were learnt under other rules are a fair start."""
    return make_agent(spec, settings.rules, allow_other_rules=True)


def checked_start(
    settings: Settings, init: Any = None
) -> tuple[Settings, Network | None, Array | None]:
    """The settings with the start's name in them, its network, and its critic if that is kept."""
    network = critic = None
    if init is not None or (isinstance(settings, PPOSettings) and (init := settings.init)):
        agent = load_start(init, settings)
        settings, network = fitted(settings, agent, SHAPE), cast(NetworkAgent, agent).network
    if isinstance(settings, MuonPPOSettings) and settings.keep_critic:
        critic = kept_critic(settings)
    return settings, network, critic


def kept_critic(settings: MuonPPOSettings) -> Array:
    """The averaged weights of the critic in the run that `init` names, as one flat array."""
    run = Run(settings.init)
    if not (settings.init and run.started and run.model.is_file()):
        raise InputError("keep_critic needs --init to name the folder of a finished muon-ppo run")
    if not isinstance(theirs := run.settings(), MuonPPOSettings):
        raise InputError(f"keep_critic needs a muon-ppo run, and {run.folder} is {theirs.algo}")
    if theirs.critic_layers != settings.critic_layers:
        raise InputError(
            f"to keep the critic of {run.folder}, "
            f"use --set critic_layers={spelt(theirs.critic_layers)}"
        )
    check_archive(run.model)
    sizes = observation_size(settings.rules, settings.observation), *settings.critic_layers, 1
    count = sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(sizes))
    try:
        _, critic = read_states(run.model)
        return np.asarray_chkfinite(critic.average, np.float32).reshape(count)
    except Exception as error:  # a damaged archive can raise nearly anything
        raise InputError(f"{run.model} is damaged, so its critic cannot be kept") from error


def fitted(settings: Settings, agent: Agent, fixed: Collection[str] = ()) -> Settings:
    """The settings with the agent's own shape, where that leaves the `fixed` ones as they are."""
    shape = _shape_of(agent, settings)
    changes = {name: value for name, value in shape.items() if value != getattr(settings, name)}
    if clashes := [name for name in changes if name in fixed]:
        asked = " and ".join(f"{name}={spelt(getattr(settings, name))}" for name in clashes)
        flags = " ".join(f"--set {name}={spelt(shape[name])}" for name in clashes)
        raise UnfitStartError(
            f"agent {agent.name!r} does not fit {asked}", f"to start from it, use {flags}"
        )
    return settings.changed(changes | {"init": agent.name})


def _shape_of(agent: Agent, settings: Settings) -> dict[str, Any]:
    def refusal(why: str, advice: str) -> UnfitStartError:
        reason = f"{settings.algo} cannot start from agent {agent.name!r}, {why}"
        return UnfitStartError(reason, advice)

    if not isinstance(settings, PPOSettings):
        raise refusal("as only the PPO recipes can", "use --algo muon-ppo")
    if not isinstance(agent, NetworkAgent) or agent.normalize or not agent.inputs.is_plain:
        raise refusal(
            "which is not a plain saved network", "give a run, an agent.npz or a champion"
        )
    network = agent.network
    if network.head == "greedy" or network.activation != "ReLU" or len(network.dense) < 2:
        raise refusal("which is not a policy with hidden ReLU layers", "give a PPO recipe's agent")
    shape: dict[str, Any] = {
        "observation": agent.observation,
        "layers": tuple(len(biases) for _, biases in network.dense[:-1]),
    }
    if len(network.lstm) != hasattr(settings, "lstm_size"):
        advice = ("use --algo muon-ppo", "use --algo recurrent-ppo", "no recipe has more than one")
        count = len(network.lstm)
        raise refusal(f"which has {count} LSTM layers", advice[min(count, 2)])
    return shape | ({"lstm_size": len(network.lstm[0][1]) // 4} if network.lstm else {})
