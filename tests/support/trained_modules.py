"""Modules as users write them for `muon-ppo`: sound ones, and then faulty ones."""

import torch
from torch import nn


def named(name):
    return f"{__file__}:{name}"


class Plain(nn.Module):
    def __init__(self, size, actions):
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(size, 32), nn.ReLU())
        self.policy, self.value = nn.Linear(32, actions), nn.Linear(32, 1)
        self.encode = lambda obs: self.trunk(obs)  # which a deep copy would share

    def forward(self, obs):
        return self.heads(self.encode(obs))

    def heads(self, features):
        return self.policy(features), self.value(features)


class Recurrent(Plain):
    """Its state is a pair, with the games on the second axis and a start that is learnt."""

    def __init__(self, size, actions):
        super().__init__(size, actions)
        self.lstm, self.start = nn.LSTM(32, 32), nn.Parameter(torch.randn(32))

    def initial_state(self, n):
        return self.start.expand(1, n, -1), torch.ones(1, n, 32)

    def forward(self, obs, state):
        features, state = self.lstm(self.trunk(obs)[None], state)
        return *self.heads(features[0]), state


class Elaborate(Plain):
    """With dropout, running statistics, a frozen layer, unused ones, and a mask of -inf."""

    def __init__(self, size, actions):
        super().__init__(size, actions)
        self.trunk.extend([nn.BatchNorm1d(32), nn.Dropout(0.3)])
        self.trunk.append(nn.Linear(32, 32).requires_grad_(False))
        self.table, self.unused = nn.Embedding(13, 8), nn.Conv1d(8, 8, 2)

    def forward(self, obs):
        logits, value = super().forward(obs)
        return logits.masked_fill(torch.arange(3) == 2, -torch.inf), value[:, 0]


instance = Plain(135, 3)


class NoArguments(Plain):
    def __init__(self):
        super().__init__(135, 3)


class NoParameters(nn.Identity):
    pass


class NoValue(Plain):
    def forward(self, obs):
        return super().forward(obs)[0]


class NoState(Recurrent):
    def forward(self, obs):
        return self.heads(self.trunk(obs))


class TooWide(Plain):
    def __init__(self, size, actions):
        super().__init__(size, actions + 1)


class WrongInput(Plain):
    def __init__(self, size, actions):
        super().__init__(size + 1, actions)


class NanLogits(Plain):
    def heads(self, features):
        return self.policy(features) * torch.nan, self.value(features)


class NanValue(Plain):
    def heads(self, features):
        return self.policy(features), self.value(features) / 0


class NanGradient(Plain):
    def heads(self, features):
        return super().heads((features * 0).sqrt())


class Detached(Plain):
    def heads(self, features):
        return self.policy(features).detach(), self.value(features)


class InPlace(Plain):
    def forward(self, obs):
        return super().forward(obs.mul_(2))


class Noisy(Plain):
    def heads(self, features):
        return super().heads(features + torch.randn_like(features))
