"""A ReLU network whose backward pass is written out: autograd is slow for so small a step."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from war_env.agents.network.forward import Layer
from war_env.agents.network.sparse import summed
from war_env.engine.state import Array
from war_env.jit.lanes import WIDTH


class MLP(ABC):
    """`weights` and `gradient` are flat: each layer's matrix in turn, and then all the biases."""

    inputs: list[Any]  # of each layer in the last `forward`, as tensors or arrays

    def __init__(self, layers: Sequence[torch.nn.Linear], slots: int) -> None:
        self.shapes = [(layer.in_features, layer.out_features) for layer in layers]
        parts = [layer.weight.T.ravel() for layer in layers] + [layer.bias for layer in layers]
        self.weights = torch.cat(parts).detach()
        self.gradient = torch.zeros_like(self.weights)
        self.layers, self.gradients = self.split(self.weights), self.split(self.gradient)
        pairs = zip(self.layers[:-1], self.gradients, strict=False)
        self.hidden = [(weights, gradient) for (weights, _), (gradient, _) in pairs]
        size = self.shapes[0][0]  # this matrix turns a rollout's differences into observations
        summing = np.pad(summed(np.eye(size), slots), ((0, -size % WIDTH), (0, 0)))
        self.summing = torch.from_numpy(summing).to(self.weights.device)
        # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise
        # every layer's result comes as new pages from the system.
        np.empty(31 * 2**20, np.uint8)

    @abstractmethod
    def forward(self, obs: Array) -> Array: ...

    @abstractmethod
    def backward(self, gradient: Array, rows: Array | None = None) -> None: ...

    def split(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each layer's weights[inputs, outputs] and biases, as views."""
        sizes = [*map(math.prod, self.shapes), *(size for _, size in self.shapes)]
        parts, count = torch.split(flat, sizes), len(self.shapes)
        return [(parts[at].view(self.shapes[at]), parts[count + at]) for at in range(count)]

    def arrays(self, flat: Tensor) -> list[Layer]:
        layers = self.split(flat.to("cpu", copy=True))
        return [(weights.numpy(), biases.numpy()) for weights, biases in layers]


class TorchMLP(MLP):
    """On any device. The hidden layers work in `precision`, and the last in float32."""

    def __init__(self, layers: Sequence[torch.nn.Linear], slots: int, precision: str) -> None:
        super().__init__(layers, slots)
        self._dtype: torch.dtype = getattr(torch, precision)

    def forward(self, obs: Array) -> Array:
        dtype, ((weights, biases), *hidden, last) = self._dtype, self.layers
        self.inputs = inputs = [torch.from_numpy(obs).to(weights.device, dtype)]
        for matrix, bias in (self.summing @ weights, biases), *hidden:
            inputs.append(torch.addmm(bias.to(dtype), inputs[-1], matrix.to(dtype)).relu_())
        inputs[-1], (weights, biases) = inputs[-1].float(), last
        # Transposed, since torch is slow along a short last axis.
        return torch.addmm(biases[:, None], weights.T.contiguous(), inputs[-1].T).cpu().numpy()

    def backward(self, gradient: Array, rows: Array | None = None) -> None:
        inputs, device = self.inputs, self.weights.device
        if rows is not None:
            kept = torch.from_numpy(rows).to(device)
            inputs = [each.index_select(0, kept) for each in inputs]
        grad = torch.from_numpy(gradient).to(device)
        grads, grad = [(grad @ inputs[-1]).T, grad.sum(1)], grad.T
        for index in range(len(self.layers) - 1, 0, -1):
            grad = grad @ self.layers[index][0].T.to(grad.dtype)
            torch.ops.aten.threshold_backward.grad_input(grad, inputs[index], 0, grad_input=grad)
            grad = grad.to(self._dtype)
            grads[:0] = inputs[index - 1].T @ grad, grad.sum(0)
        grads[0] = self.summing.T @ grads[0].float()
        for own, part in zip(itertools.chain(*self.gradients), grads, strict=True):
            own.copy_(part)


def flattened(layers: Sequence[Layer]) -> Tensor:
    """The inverse of `MLP.arrays`."""
    matrices, biases = zip(*layers, strict=True)
    return torch.from_numpy(np.concatenate([*matrices, *biases], axis=None))
