"""Torch modules as users write them, with a value or a state, and what they should answer."""

import numpy as np
import torch
from playing import positions
from torch import nn

from war_env import Game, Rules

SHORT_HAND = Game(deal=(["2C", "3C"], ["4C"])).observe(0, "table")
TABLES = np.array([SHORT_HAND, *(game.observe(0, "table") for game in positions(Rules(), 0, 29))])
TURNS = TABLES[:30].reshape(5, 6, -1)  # [turn, game, value]
STARTS = np.arange(30).reshape(5, 6) % 7 == 3


class Valued(nn.Module):
    def __init__(self, size=50, slots=3):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(size, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Tanh())
        self.logits, self.value = nn.Linear(8, slots), nn.Linear(8, 1)

    def forward(self, obs):
        features = self.body(obs)
        return 5 * self.logits(features), self.value(features)


class Gru(Valued):
    """Its state is one tensor, and starts from learnt values."""

    def __init__(self, size=50, slots=3):
        super().__init__(size, slots)
        self.cell, self.start = nn.GRUCell(8, 8), nn.Parameter(torch.randn(8))

    def initial_state(self, n):
        return self.start.expand(n, -1)

    def forward(self, obs, state):
        state = self.cell(self.body(obs), state)
        return 5 * self.logits(state), self.value(state).squeeze(), state


class Lstm(nn.Module):
    """It has no value, and its state is a pair with the games on the second axis."""

    def __init__(self, size=50, slots=3):
        super().__init__()
        self.lstm, self.logits = nn.LSTM(size, 4, num_layers=2), nn.Linear(4, slots)

    def initial_state(self, n):
        return torch.zeros(2, n, 4), torch.ones(2, n, 4)

    def forward(self, obs, state):
        features, state = self.lstm(obs[None], state)
        return 20 * self.logits(features[0]), state


class Attention(nn.Module):
    def __init__(self, size=50, slots=3):
        super().__init__()
        self.embed, self.head = nn.Linear(size, 32), nn.Linear(8, slots + 1)
        self.mix = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)

    def forward(self, obs):
        self.tokens = self.mix(self.embed(obs).view(obs.shape[0], 4, 8))
        outputs = self.head(self.tokens.mean(1))
        return outputs[:, 1:], outputs[:, 0]


def seeded(module_class, *sizes):
    torch.manual_seed(0)
    return module_class(*sizes)


@torch.no_grad()
def expected_of(net):
    """The probabilities and values over `TURNS`, with each game run on its own."""
    probs, values = np.zeros((*STARTS.shape, 3)), np.zeros(STARTS.shape)
    net.eval()
    state = []
    for game, turn in np.ndindex(STARTS.shape[::-1]):
        if hasattr(net, "initial_state") and (turn == 0 or STARTS[turn, game]):
            state = [net.initial_state(1)]
        logits, *rest = net(torch.tensor(TURNS[turn, [game]]), *state)
        state = state and [rest.pop()]
        probs[turn, game] = logits.softmax(1).numpy()
        values[turn, game] = rest[0].item() if rest else 0
    return probs, values


def answers_of(agent, turns=TURNS):
    probs, values, state = [], [], None
    for obs, starts in zip(turns, STARTS, strict=True):
        probs.append(agent.probabilities(obs, state, starts))
        values.append(agent.value(obs, state, starts) if agent.critic else np.zeros(len(obs)))
        state = agent.predict(obs, state, starts)[1]
    return np.array(probs), np.array(values)


def assert_answers_alike(first, second):
    for one, other in zip(first, second, strict=True):
        np.testing.assert_allclose(one, other, rtol=0, atol=1e-5)
