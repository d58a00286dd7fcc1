"""The large matrix products of `muon-ppo` in torch, in the chosen precision and library."""

import numpy as np
import torch
from torch import Tensor

from war_env.engine.state import Array
from war_env.errors import InputError


class Products:
    def __init__(self, precision: str, library: str, device: torch.device) -> None:
        self.dtype: torch.dtype = getattr(torch, precision)
        self.device = device
        self._onednn = library == "onednn"
        try:
            self.of(*torch.ones(2, 2, 2, dtype=self.dtype, device=device))
        except (AttributeError, RuntimeError, TypeError) as error:
            raise InputError(
                f"library={library} cannot multiply {precision} on this {device.type} device: "
                "set library and precision to auto"
            ) from error
        # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise
        # every product's result comes as new pages from the system.
        np.empty(31 * 2**20, np.uint8)

    def of(self, left: Tensor, right: Tensor) -> Tensor:
        left, right = left.to(self.dtype), right.to(self.dtype)
        return _onednn(left, right, None, "none") if self._onednn else left @ right

    def relu_layer(self, inputs: Tensor, weights: Tensor, biases: Tensor) -> Tensor:
        weights, biases = weights.to(self.dtype), biases.to(self.dtype)
        if self._onednn:
            return _onednn(inputs, weights, biases, "relu")
        return torch.addmm(biases, inputs, weights).relu_()

    def outputs(self, units: Tensor, weights: Tensor, biases: Tensor) -> Array:
        """The last layer, as [output, sample], since torch is slow along a short last axis."""
        return torch.addmm(biases[:, None], weights.T.contiguous(), units.T).cpu().numpy()

    def output_backward(
        self, gradient: Array, weights: Tensor, units: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The gradients of the last layer's weights, and of the pre-activations before it."""
        output_grad = torch.from_numpy(gradient).to(self.device)
        return (output_grad @ units).T, self._through_relu(output_grad.T @ weights.T, units)

    def parameter_gradients(self, inputs: Tensor, grad: Tensor) -> tuple[Tensor, Tensor]:
        """Of a layer's weights and biases, from the gradient of its pre-activations."""
        return self.of(inputs.T, grad), grad.sum(0)

    def input_gradient(self, grad: Tensor, weights: Tensor, units: Tensor) -> Tensor:
        """Back through a layer's weights, and then through the ReLU that gave it `units`."""
        return self._through_relu(self.of(grad, weights.T), units)

    def _through_relu(self, gradient: Tensor, units: Tensor) -> Tensor:
        torch.ops.aten.threshold_backward.grad_input(gradient, units, 0, grad_input=gradient)
        return gradient.to(self.dtype)


def _onednn(left: Tensor, right: Tensor, biases: Tensor | None, then: str) -> Tensor:
    """Torch's public way to oneDNN copies both sides into a layout of its own."""
    product: Tensor = torch.ops.mkldnn._linear_pointwise(left, right.T, biases, then, [], "")
    return product
