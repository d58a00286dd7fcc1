"""The saved network, and its compiled forward pass."""

from war_env.agents.network.agent import NetworkAgent
from war_env.agents.network.forward import ACTIVATIONS, Layer
from war_env.agents.network.saved import Critic, Network

__all__ = ["ACTIVATIONS", "Critic", "Layer", "Network", "NetworkAgent"]
