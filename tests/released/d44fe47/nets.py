import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, observation_size, action_count):
        super().__init__()
        self.cell = nn.GRUCell(observation_size, 8)
        self.policy, self.value = nn.Linear(8, action_count), nn.Linear(8, 1)

    def initial_state(self, n):
        return torch.zeros(n, 8)

    def forward(self, obs, state):
        state = self.cell(obs, state)
        return self.policy(state), self.value(state), state
