"""The large matrix products of `muon-ppo` in torch, in the chosen precision and library."""

import numpy as np
import torch
from torch import Tensor

from war_env.agents.sparse import aligned
from war_env.engine.state import Array
from war_env.errors import InputError


class Products:
    """`first` marks the layer that reads stored observations, and `last` the output layer."""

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

    def rollout(self, games: int, turns: int, size: int) -> Tensor:
        """Memory for observations. NumPy's, unlike torch's, comes in huge pages where it can."""
        # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise
        # every product's result comes as new pages from the system.
        np.empty(31 * 2**20, np.uint8)
        count = games * turns * size
        memory = torch.from_numpy(aligned(-(-count * self.dtype.itemsize // 4))).view(self.dtype)
        return memory[:count].view(games, turns, size).to(self.device)

    def store(self, rollout: Tensor, turn: int, obs: Array) -> None:
        rollout[:, turn] = torch.from_numpy(obs)

    def of(self, left: Tensor, right: Tensor) -> Tensor:
        left, right = left.to(self.dtype), right.to(self.dtype)
        return _onednn(left, right, None, "none") if self._onednn else left @ right

    def relu_layer(self, inputs: Tensor, weights: Tensor, biases: Tensor, first: bool) -> Tensor:
        weights, biases = weights.to(self.dtype), biases.to(self.dtype)
        if self._onednn:
            return _onednn(inputs, weights, biases, "relu")
        return torch.addmm(biases, inputs, weights).relu_()

    def outputs(self, units: Tensor, weights: Tensor, biases: Tensor) -> Array:
        """The last layer, as [output, sample], since torch is slow along a short last axis."""
        return torch.addmm(biases[:, None], weights.T.contiguous(), units.T).cpu().numpy()

    def by_parameters(self, inputs: Tensor, by_sums: Tensor, first: bool) -> tuple[Tensor, Tensor]:
        """From the gradient by a layer's sums, to those by its weights and its biases."""
        return self.of(inputs.T, by_sums), by_sums.sum(0)

    def by_earlier_sums(
        self, by_sums: Tensor, weights: Tensor, units: Tensor, last: bool
    ) -> Tensor:
        """Back through a layer's weights, and then through the ReLU that gave it `units`."""
        gradient = by_sums @ weights.T if last else self.of(by_sums, weights.T)
        torch.ops.aten.threshold_backward.grad_input(gradient, units, 0, grad_input=gradient)
        return gradient.to(self.dtype)


def _onednn(left: Tensor, right: Tensor, biases: Tensor | None, then: str) -> Tensor:
    """Torch's public way to oneDNN copies both sides into a layout of its own."""
    product: Tensor = torch.ops.mkldnn._linear_pointwise(left, right.T, biases, then, [], "")
    return product
