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

    def back_from_outputs(
        self, gradient: Array, weights: Tensor, units: Tensor
    ) -> tuple[Tensor, Tensor]:
        """From the gradient by `outputs`, to those by its weights and by the sums before it."""
        by_outputs = torch.from_numpy(gradient).to(self.device)
        return (by_outputs @ units).T, self._through_relu(by_outputs.T @ weights.T, units)

    def by_parameters(self, inputs: Tensor, by_sums: Tensor) -> tuple[Tensor, Tensor]:
        """From the gradient by a layer's sums, to those by its weights and its biases."""
        return self.of(inputs.T, by_sums), by_sums.sum(0)

    def by_earlier_sums(self, by_sums: Tensor, weights: Tensor, units: Tensor) -> Tensor:
        """Back through a layer's weights, and then through the ReLU that gave it `units`."""
        return self._through_relu(self.of(by_sums, weights.T), units)

    def _through_relu(self, gradient: Tensor, units: Tensor) -> Tensor:
        torch.ops.aten.threshold_backward.grad_input(gradient, units, 0, grad_input=gradient)
        return gradient.to(self.dtype)


def _onednn(left: Tensor, right: Tensor, biases: Tensor | None, then: str) -> Tensor:
    """Torch's public way to oneDNN copies both sides into a layout of its own."""
    product: Tensor = torch.ops.mkldnn._linear_pointwise(left, right.T, biases, then, [], "")
    return product
