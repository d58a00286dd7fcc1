"""Muon for the hidden matrices and Adam for the rest, with a running average of the weights."""

import threading
from typing import Generic, Protocol, TypeVar

import torch
from torch import Tensor

from war_env.train.muon.config import Config
from war_env.train.muon.state import State

_MOMENTUM, _ADAM_DECAY, _ADAM_EPSILON = 0.9, 0.999, 1e-8
_NEWTON_SCHULZ, _NEWTON_SCHULZ_STEPS = (3.4445, -4.7750, 2.0315), 4  # Keller Jordan's quintic
# Two threads that both make many small calls spend their time handing over the GIL.
_ONE_AT_A_TIME = threading.Lock()


class Flat(Protocol):
    """A model whose weights and raw gradient are one array each, with the hidden matrices first."""

    weights: Tensor
    gradient: Tensor
    hidden: list[tuple[Tensor, Tensor]]  # each matrix and its gradient, as views [inputs, outputs]


Model = TypeVar("Model", bound=Flat)


class MuonAdam(Generic[Model]):
    def __init__(self, model: Model, config: Config) -> None:
        self.model, self.config, self.steps = model, config, 0
        self.average = model.weights.clone()
        self.momentum, self.squares = model.weights.new_zeros(2, len(model.weights))

    def step(self, lr_scale: float) -> float:
        with _ONE_AT_A_TIME:
            self.steps += 1
            norm = float(self.model.gradient.norm())
            self.momentum.lerp_(self.model.gradient, 1 - _MOMENTUM)
            self._adam(lr_scale * self.config.learning_rate)
            self._muon(lr_scale * self.config.muon_rate)
        return norm

    def _adam(self, lr: float) -> None:
        model = self.model
        rest = slice(sum(weights.numel() for weights, _ in model.hidden), None)
        squares = self.squares[rest].lerp_(model.gradient[rest].square(), 1 - _ADAM_DECAY)
        denominator = (squares / (1 - _ADAM_DECAY**self.steps)).sqrt_().add_(_ADAM_EPSILON)
        rate = lr / (1 - _MOMENTUM**self.steps)
        model.weights[rest].addcdiv_(self.momentum[rest], denominator, value=-rate)

    def _muon(self, lr: float) -> None:
        model, decay = self.model, 1 - lr * self.config.weight_decay
        model.gradient.lerp_(self.momentum, _MOMENTUM)  # Nesterov momentum
        for weights, direction in model.hidden:
            inputs, outputs = weights.shape
            rate = lr * max(outputs / inputs, 1) ** 0.5
            weights.mul_(decay).sub_(orthogonalized(direction), alpha=rate)

    def update_average(self, iteration: int) -> None:
        share = max(self.config.average_rate, 1 / (1 + self.config.average_span * iteration))
        self.average.lerp_(self.model.weights, share)

    def start_from(self, weights: Tensor) -> None:
        self.average.copy_(self.model.weights.copy_(weights))

    def state(self) -> State:
        return State(self.steps, *(each.cpu().numpy() for each in self._tensors()))

    def load_state(self, state: State) -> None:
        self.steps = state.steps
        for own, saved in zip(self._tensors(), state[1:], strict=True):
            own.copy_(torch.from_numpy(saved).view_as(own))

    def _tensors(self) -> tuple[Tensor, ...]:
        return self.model.weights, self.average, self.momentum, self.squares


def orthogonalized(matrix: Tensor) -> Tensor:
    """The same singular vectors, with every singular value moved towards 1."""
    if len(matrix) > matrix.shape[1]:  # the other way round, the products are smaller
        return orthogonalized(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    result: Tensor = matrix / (matrix.norm() + 1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = result @ result.T
        terms = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        result = torch.addmm(result, terms, result, beta=linear)
    return result
