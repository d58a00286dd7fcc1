"""A saved network as a torch module. Only `to_torch` and `to_onnx` import this."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from war_env.agents.network.saved import Network
from war_env.engine.encode import RANK_COUNT
from war_env.engine.state import Array

State = tuple[Tensor, Tensor]
_is_tracing: Any = torch.jit.is_tracing  # type: ignore[attr-defined]


class TorchNetwork(nn.Module):
    """A trainable copy, from observations to logits. A greedy network's are its action values.

    With LSTM layers, it takes one turn as `(obs, state)` and returns `(logits, state)`.
    """

    __constants__ = ("_ranks",)
    _ranks = RANK_COUNT  # TorchScript reads no global

    def __init__(self, network: Network, hand_size: int, front: nn.Module, too_short: str) -> None:
        super().__init__()
        self._too_short = too_short  # the error for an observation of a shorter kind
        self._masked_values = RANK_COUNT * hand_size if network.head == "masked" else 0
        self._size = network.input_size
        self.front = front
        self.lstm = nn.ModuleList(_lstm_cell(*layer) for layer in network.lstm)
        self.layers = nn.Sequential()
        for index, (weights, biases) in enumerate(network.dense):
            if index:
                self.layers.append(getattr(nn, network.activation)())
            linear = nn.Linear(len(weights), len(biases), device="meta")
            self.layers.append(_filled(linear, weights.T, biases))

    def forward(self, obs: Tensor, state: State | None = None) -> Tensor | tuple[Tensor, State]:
        if not _is_tracing() and obs.shape[-1] < self._size:
            raise ValueError(self._too_short)
        values, hidden, cells = self.front(obs[..., : self._size]), [], []
        for index, layer in enumerate(self.lstm):
            before = None if state is None else (state[0][index], state[1][index])
            values, cell = layer(values, before)
            hidden.append(values)
            cells.append(cell)
        logits: Tensor = self.layers(values)
        if self._masked_values > 0:
            logits = logits.masked_fill(obs[..., : self._masked_values : self._ranks] < 0.5, -1e8)
        if len(hidden) == 0:
            return logits
        return logits, (torch.stack(hidden), torch.stack(cells))


class RecurrentNetwork(TorchNetwork):
    """One with LSTM layers, which says so as `war_env.policy` expects."""

    @torch.jit.export
    def initial_state(self, games: int) -> State:
        weights: Tensor = self.lstm[0].weight_hh  # type: ignore[assignment]
        zeros = weights.new_zeros([len(self.lstm), games, weights.shape[1]])
        return zeros, zeros.clone()


class WithValue(nn.Module):
    """A policy and its critic as one module, in the form that `war_env.policy` takes."""

    def __init__(self, policy: nn.Module, critic: nn.Module) -> None:
        super().__init__()
        self.policy, self.critic = policy, critic

    @property
    def initial_state(self) -> object:
        return getattr(self.policy, "initial_state", None)

    def forward(self, obs: Tensor, *state: State) -> tuple[object, ...]:
        logits, *after = self.policy(obs, *state) if state else [self.policy(obs)]
        return logits, self.critic(obs), *after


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
