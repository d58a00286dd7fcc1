"""The large matrix products of `muon-ppo`, in the chosen precision and library."""

import numpy as np
import torch
from torch import Tensor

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

    def empty(self, *shape: int) -> Tensor:
        """Memory for a rollout. NumPy's, unlike torch's, comes in huge pages where it can."""
        # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise
        # every product's result comes as new pages from the system.
        np.empty(31 * 2**20, np.uint8)
        memory = torch.from_numpy(np.empty(shape, f"i{self.dtype.itemsize}"))
        return memory.view(self.dtype).to(self.device)

    def of(self, left: Tensor, right: Tensor) -> Tensor:
        left, right = left.to(self.dtype), right.to(self.dtype)
        return _onednn(left, right, None, "none") if self._onednn else left @ right

    def relu_layer(self, inputs: Tensor, weights: Tensor, biases: Tensor) -> Tensor:
        weights, biases = weights.to(self.dtype), biases.to(self.dtype)
        if self._onednn:
            return _onednn(inputs, weights, biases, "relu")
        return torch.addmm(biases, inputs, weights).relu_()

    def through_relu(self, gradient: Tensor, units: Tensor) -> Tensor:
        """The gradient where the units are on, and 0 elsewhere. It is overwritten."""
        torch.ops.aten.threshold_backward.grad_input(gradient, units, 0, grad_input=gradient)
        return gradient.to(self.dtype)


def _onednn(left: Tensor, right: Tensor, biases: Tensor | None, then: str) -> Tensor:
    """Torch's public way to oneDNN copies both sides into a layout of its own."""
    product: Tensor = torch.ops.mkldnn._linear_pointwise(left, right.T, biases, then, [], "")
    return product
