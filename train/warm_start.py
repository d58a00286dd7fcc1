"""Starting a recipe from a saved network: whether it fits, and the settings that would."""

from collections.abc import Collection
from typing import Any, cast

from war_env.agents.base import Agent
from war_env.agents.loading import make_agent
from war_env.agents.network import Network, NetworkAgent
from war_env.errors import InputError
from war_env.train.ppo import PPOSettings
from war_env.train.settings import Settings, spelt

SHAPE = ("layers", "observation", "lstm_size")  # the settings that a saved network decides


def load_start(spec: Any, settings: Settings) -> Agent:
    """Weights that were learnt under other rules are a fair start."""
    return make_agent(spec, settings.rules, allow_other_rules=True)


def checked_start(settings: Settings, init: Any = None) -> tuple[Settings, Network | None]:
    """The settings with the start's name in them, and its network if there is one."""
    if init is None and not (isinstance(settings, PPOSettings) and (init := settings.init)):
        return settings, None
    agent = load_start(init, settings)
    return fitted(settings, agent, SHAPE), cast(NetworkAgent, agent).network


def fitted(settings: Settings, agent: Agent, fixed: Collection[str] = ()) -> Settings:
    """The settings with the agent's own shape, where that leaves the `fixed` ones as they are."""
    shape = _shape_of(agent, settings)
    changes = {name: value for name, value in shape.items() if value != getattr(settings, name)}
    if clashes := [name for name in changes if name in fixed]:
        raise InputError(
            f"agent {agent.name!r} does not fit "
            + " and ".join(f"{name}={spelt(getattr(settings, name))}" for name in clashes)
            + ": to start from it, use "
            + " ".join(f"--set {name}={spelt(shape[name])}" for name in clashes)
        )
    return settings.changed(changes | {"init": agent.name})


def _shape_of(agent: Agent, settings: Settings) -> dict[str, Any]:
    def refusal(reason: str) -> InputError:
        return InputError(f"{settings.algo} cannot start from agent {agent.name!r}, {reason}")

    if not isinstance(settings, PPOSettings):
        raise refusal("as only the PPO recipes can: use --algo muon-ppo")
    if not isinstance(agent, NetworkAgent) or agent.normalize or not agent.inputs.is_plain:
        raise refusal("which is not a plain saved network: give a run, an agent.npz or a champion")
    network = agent.network
    if network.head == "greedy" or network.activation != "ReLU" or len(network.dense) < 2:
        raise refusal("which is not a policy with hidden ReLU layers: give a PPO recipe's agent")
    shape: dict[str, Any] = {
        "observation": agent.observation,
        "layers": tuple(len(biases) for _, biases in network.dense[:-1]),
    }
    if len(network.lstm) != hasattr(settings, "lstm_size"):
        advice = ("use --algo muon-ppo", "use --algo recurrent-ppo", "no recipe has more than one")
        raise refusal(
            f"which has {len(network.lstm)} LSTM layers: {advice[min(len(network.lstm), 2)]}"
        )
    return shape | ({"lstm_size": len(network.lstm[0][1]) // 4} if network.lstm else {})
