"""The saved network, and its compiled forward pass."""

# mypy: implicit-reexport
# ruff: noqa: F401

from war_env.agents.network.agent import NetworkAgent
from war_env.agents.network.forward import ACTIVATIONS, Layer
from war_env.agents.network.saved import (
    MAX_LAYER_WIDTH,
    MAX_LAYERS,
    Critic,
    Network,
    fitting_observation,
)
