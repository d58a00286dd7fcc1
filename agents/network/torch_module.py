"""A saved network as a torch module. Only `to_torch` imports this."""

import numpy as np
import torch
from torch import Tensor, nn

from war_env.agents.network import Network
from war_env.engine.observation.encode import RANK_COUNT
from war_env.engine.state import Array

State = tuple[Tensor, Tensor]


class TorchNetwork(nn.Module):
    """A trainable copy, from observations to logits. A greedy network's are its action values.

    With LSTM layers, it takes one turn as `(obs, state)` and returns `(logits, state)`.
    """

    def __init__(self, network: Network, hand_size: int, size: int, front: nn.Module) -> None:
        super().__init__()
        self.is_greedy = network.head == "greedy"
        self._masked_values = RANK_COUNT * hand_size if network.head == "masked" else 0
        self._size = size
        self.front = front
        self.lstm = nn.ModuleList(_lstm_cell(*layer) for layer in network.lstm)
        self.layers = nn.Sequential()
        for index, (weights, biases) in enumerate(network.dense):
            if index:
                self.layers.append(getattr(nn, network.activation)())
            linear = nn.Linear(len(weights), len(biases), device="meta")
            self.layers.append(_filled(linear, weights.T, biases))

    def forward(self, obs: Tensor, state: State | None = None) -> Tensor | tuple[Tensor, State]:
        values, after = self.front(obs[..., : self._size]), []
        for index, cell in enumerate(self.lstm):
            after.append(cell(values, state and (state[0][index], state[1][index])))
            values = after[-1][0]
        logits: Tensor = self.layers(values)
        if self._masked_values:
            logits = logits.masked_fill(obs[..., : self._masked_values : RANK_COUNT] < 0.5, -1e8)
        if not after:
            return logits
        hidden, cells = zip(*after, strict=True)
        return logits, (torch.stack(hidden), torch.stack(cells))


class Scaling(nn.Module):
    """A `VecNormalize`'s statistics, frozen."""

    mean: Tensor
    spread: Tensor

    def __init__(self, mean: Array, spread: Array, limit: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32))
        self.register_buffer("spread", torch.tensor(spread, dtype=torch.float32))
        self.limit = limit

    def forward(self, obs: Tensor) -> Tensor:
        return ((obs - self.mean) / self.spread).clamp(-self.limit, self.limit)


def _lstm_cell(weights: Array, biases: Array) -> nn.Module:
    units = len(biases) // 4
    cell = nn.LSTMCell(len(weights) - units, units, device="meta")
    return _filled(cell, weights[:-units].T, weights[-units:].T, biases, np.zeros_like(biases))


def _filled(layer: nn.Module, *arrays: Array) -> nn.Module:
    """Set the parameters in order. A layer made on the "meta" device draws no random ones."""
    tensors = (torch.from_numpy(np.array(values, np.float32, order="C")) for values in arrays)
    layer.load_state_dict(dict(zip(layer.state_dict(), tensors, strict=True)), assign=True)
    return layer
