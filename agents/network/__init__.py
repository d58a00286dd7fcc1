"""The saved network, and its compiled forward pass."""

from war_env.agents.network.agent import NetworkAgent, fitting_observation
from war_env.agents.network.forward import Layer
from war_env.agents.network.saved import ACTIVATIONS, MAX_LAYER_WIDTH, MAX_LAYERS, Network

__all__ = ["ACTIVATIONS", "MAX_LAYERS", "MAX_LAYER_WIDTH", "Layer", "Network", "NetworkAgent"]
__all__ += ["fitting_observation"]
