"""A ReLU network whose backward pass is written out: autograd is slow for so small a step."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from war_env.agents.network.forward import Layer
from war_env.agents.network.sparse import summed
from war_env.engine.state import Array
from war_env.jit.lanes import WIDTH
from war_env.train.muon.matmul import Products


class MLP:
    """`weights` and `gradient` are flat: each layer's matrix in turn, and then all the biases."""

    def __init__(self, layers: Sequence[torch.nn.Linear], products: Products, slots: int) -> None:
        self.products = products
        self.shapes = [(layer.in_features, layer.out_features) for layer in layers]
        parts = [layer.weight.T.ravel() for layer in layers] + [layer.bias for layer in layers]
        self.weights = torch.cat(parts).detach().to(products.device)
        self.gradient = torch.zeros_like(self.weights)
        self.layers, self.gradients = self.split(self.weights), self.split(self.gradient)
        pairs = zip(self.layers[:-1], self.gradients, strict=False)
        self.hidden = [(weights, gradient) for (weights, _), (gradient, _) in pairs]
        self._inputs: list[Tensor] = []
        size = self.shapes[0][0]  # this matrix turns a rollout's differences into observations
        summing = np.pad(summed(np.eye(size), slots), ((0, -size % WIDTH), (0, 0)))
        self._summing = torch.from_numpy(summing).to(products.device)

    def forward(self, obs: Array) -> Array:
        products, ((weights, biases), *hidden, last) = self.products, self.layers
        self._inputs = [torch.from_numpy(obs).to(products.device, products.dtype)]
        for layer in (self._summing @ weights, biases), *hidden:
            self._inputs.append(products.relu_layer(self._inputs[-1], *layer))
        self._inputs[-1] = self._inputs[-1].float()  # the last layer always has full precision
        return products.outputs(self._inputs[-1], *last)

    def backward(self, gradient: Array, rows: Array | None = None) -> None:
        products, inputs = self.products, self._inputs
        if rows is not None:
            kept = torch.from_numpy(rows).to(products.device)
            inputs = [each.index_select(0, kept) for each in inputs]
        weight_grad, grad = products.output_backward(gradient, self.layers[-1][0], inputs[-1])
        grads = [weight_grad, torch.from_numpy(gradient.sum(1))]
        for index in range(len(self.layers) - 2, 0, -1):
            grads[:0] = products.parameter_gradients(inputs[index], grad)
            grad = products.input_gradient(grad, self.layers[index][0], inputs[index])
        weight_grad, bias_grad = products.parameter_gradients(inputs[0], grad)
        grads[:0] = self._summing.T @ weight_grad.float(), bias_grad
        for own, part in zip(itertools.chain(*self.gradients), grads, strict=True):
            own.copy_(part)

    def split(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each layer's weights[inputs, outputs] and biases, as views."""
        sizes = [*map(math.prod, self.shapes), *(size for _, size in self.shapes)]
        parts, count = torch.split(flat, sizes), len(self.shapes)
        return [(parts[at].view(self.shapes[at]), parts[count + at]) for at in range(count)]

    def arrays(self, flat: Tensor) -> list[Layer]:
        layers = self.split(flat.to("cpu", copy=True))
        return [(weights.numpy(), biases.numpy()) for weights, biases in layers]


def flattened(layers: Sequence[Layer]) -> Tensor:
    """The inverse of `MLP.arrays`."""
    matrices, biases = zip(*layers, strict=True)
    return torch.from_numpy(np.concatenate([*matrices, *biases], axis=None))
