"""Small untrained models and networks whose choices depend clearly on what they see."""

import dataclasses

import numpy as np

from war_env import Rules
from war_env.agents.network import Critic, Network
from war_env.engine.layout import observation_size

ALGORITHMS = ["PPO", "A2C", "DQN", "MaskablePPO", "RecurrentPPO"]


def algorithm(name):
    import sb3_contrib
    import stable_baselines3

    return getattr(stable_baselines3, name, None) or getattr(sb3_contrib, name)


def new_model(name, env, **policy):
    """Sized to learn for a moment."""
    settings = {"n_steps": 16, "batch_size": 16, "n_epochs": 1}
    if name == "A2C":
        settings = {}
    elif name == "DQN":
        settings = {"buffer_size": 500, "learning_starts": 16}
    policy = {"net_arch": [16, 16], **policy}
    if name == "RecurrentPPO":
        policy = {"lstm_hidden_size": 8, **policy}
    kind = "MultiInput" if hasattr(env.observation_space, "spaces") else "Mlp"
    kind += "LstmPolicy" if name == "RecurrentPPO" else "Policy"
    return algorithm(name)(kind, env, policy_kwargs=policy, seed=0, device="cpu", **settings)


def opinionated(model):
    """A new policy is nearly uniform, so a wrong copy of it would still match."""
    import torch

    generator = torch.Generator().manual_seed(0)
    for weights in model.policy.parameters():
        weights.data = 0.3 * torch.randn(weights.shape, generator=generator)
    return model


def new_network(rules=None, observation="memory", head="softmax", recurrent=False):
    rng, sized_for = np.random.default_rng(0), rules or Rules()

    def layer(inputs, outputs):
        weights = rng.normal(0, 0.4, (inputs + 1, outputs)).astype(np.float32)
        return weights[1:], weights[0]

    size = observation_size(sized_for, observation)
    lstm = (layer(size + 4, 16),) if recurrent else ()
    dense = layer(4 if recurrent else size, 8), layer(8, sized_for.action_count)
    return Network(dense, "Tanh", head, lstm, rules)


def with_critic(network, reward="lead", gamma=0.9):
    rng = np.random.default_rng(1)
    shapes = (network.input_size, 8), (8, 1)
    dense = tuple(
        (rng.normal(0, 0.2, shape).astype(np.float32), rng.normal(size=shape[1]).astype(np.float32))
        for shape in shapes
    )
    return dataclasses.replace(network, critic=Critic(dense, reward, gamma, ("saver",)))
