"""Three networks for muon-ppo. Each is called as Net(observation_size, action_count).

war-env train --set module=examples/networks.py:GRU --observation table --out gru
"""

import torch
from torch import nn


def mlp(inputs, outputs, width=64):
    hidden = nn.Linear(inputs, width), nn.ReLU(True), nn.Linear(width, width), nn.ReLU(True)
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


class MLP(nn.Module):
    """The built-in network: an actor and a critic, each with two layers of 64 units."""

    def __init__(self, observation_size, action_count):
        super().__init__()
        self.actor = mlp(observation_size, action_count)
        self.critic = mlp(observation_size, 1)

    def forward(self, obs):
        return self.actor(obs), self.critic(obs)


class GRU(nn.Module):
    """With `initial_state` a module is recurrent, and `forward` takes one turn of each game."""

    def __init__(self, observation_size, action_count, width=64):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(observation_size, width), nn.ReLU())
        self.cell = nn.GRUCell(width, width)
        self.mixer = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU())
        self.policy, self.value = nn.Linear(width, action_count), nn.Linear(width, 1)

    def initial_state(self, n):
        return torch.zeros(n, self.cell.hidden_size)

    def forward(self, obs, state):
        seen = self.encoder(obs)
        state = self.cell(seen, state)
        features = self.mixer(torch.cat([seen, state], 1))
        return self.policy(features), self.value(features), state


class Attention(nn.Module):
    """One head of attention over the last turns. Its state is a window of their encodings."""

    def __init__(self, observation_size, action_count, width=64, turns=16, token=16):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(observation_size, width), nn.ReLU())
        self.token, self.query = nn.Linear(width, token), nn.Linear(width, token)
        self.recency = nn.Parameter(torch.zeros(turns))  # added to each position's score
        self.mixer = nn.Sequential(nn.Linear(width + token, width), nn.ReLU())
        self.policy, self.value = nn.Linear(width, action_count), nn.Linear(width, 1)

    def initial_state(self, n):
        return torch.zeros(n, len(self.recency), self.token.out_features)

    def forward(self, obs, window):
        seen = self.encoder(obs)
        window = torch.cat([window[:, 1:], self.token(seen)[:, None]], 1)
        scores = (window * self.query(seen)[:, None]).sum(2) * self.token.out_features**-0.5
        recalled = ((scores + self.recency).softmax(1)[:, :, None] * window).sum(1)
        features = self.mixer(torch.cat([seen, recalled], 1))
        return self.policy(features), self.value(features), window
