"""Muon for the hidden matrices and Adam for the rest, with a running average of the weights."""

import threading
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

import torch
from torch import Tensor

from war_env.train.muon.config import Config
from war_env.train.muon.mlp import MLP
from war_env.train.muon.state import State

_MOMENTUM, _ADAM_DECAY, _ADAM_EPSILON = 0.9, 0.999, 1e-8
_NEWTON_SCHULZ, _NEWTON_SCHULZ_STEPS = (3.4445, -4.7750, 2.0315), 4  # Keller Jordan's quintic
_WHITENED_SPREAD = 0.36  # about that of an observation's values, so that the rates stay alike
_LEAST_VARIANCE = 0.002  # added to each input's, so that one that hardly moves takes no huge step
_REFIT_STEPS, _REFIT_ROWS = 32, 4096
# Two threads that both make many small calls spend their time handing over the GIL.
_ONE_AT_A_TIME = threading.Lock()


class Flat(Protocol):
    """A model whose weights and raw gradient are one array each, with the hidden matrices first."""

    weights: Tensor
    gradient: Tensor
    hidden: list[tuple[Tensor, Tensor]]  # each matrix and its gradient, as views [inputs, outputs]


Model = TypeVar("Model", bound=Flat)


class MuonAdam(Generic[Model]):
    all_reduce: Callable[..., None] | None = None  # averages flat tensors over the ranks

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
        for index, (weights, gradient) in enumerate(model.hidden):
            inputs, outputs = weights.shape
            rate = lr * max(outputs / inputs, 1) ** 0.5
            self._step_layer(index, weights.mul_(decay), gradient, rate)

    def _step_layer(self, index: int, weights: Tensor, gradient: Tensor, rate: float) -> None:
        weights.sub_(orthogonalized(gradient), alpha=rate)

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


class WhitenedMuonAdam(MuonAdam[MLP]):
    """Steps as if every hidden layer's inputs were centred, and the observations also whitened.

    An observation's values are far from independent, and plain steps spend themselves on the few
    directions in which they vary most. The network itself goes on reading them as they are.
    """

    _taken = 0  # steps since it was made, which a resume does not restore

    def _muon(self, lr: float) -> None:
        # At first all games are at one stage, so their statistics soon go out of date.
        if self._taken < _REFIT_STEPS or self._taken % _REFIT_STEPS == 0:
            self._refit()
        self._taken += 1
        super()._muon(lr)

    def _refit(self) -> None:
        model = self.model
        stride = len(model.inputs[0]) // _REFIT_ROWS + 1
        obs, *units = (torch.as_tensor(each[::stride]).float() for each in model.inputs[:-1])
        obs = obs @ model.summing
        self._means = [each.mean(0) for each in (obs, *units)]
        covariance = torch.cov(obs.T, correction=0).contiguous()
        if self.all_reduce:
            self.all_reduce(covariance.view(-1), *self._means)
        identity = torch.eye(len(covariance))
        factor = torch.linalg.cholesky(covariance.cpu() + _LEAST_VARIANCE * identity)
        inverse = torch.linalg.solve_triangular(factor, identity, upper=False)
        self._whitening = _WHITENED_SPREAD * inverse.to(obs.device)

    def _step_layer(self, index: int, weights: Tensor, gradient: Tensor, rate: float) -> None:
        mean, (_, biases) = self._means[index], self.model.layers[index]
        centred = torch.addr(gradient, mean, self.model.gradients[index][1], alpha=-1)
        if index:
            step = orthogonalized(centred)
        else:
            step = self._whitening.T @ orthogonalized(self._whitening @ centred)
        weights.sub_(step, alpha=rate)
        biases.addmv_(step.T, mean, alpha=rate)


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
