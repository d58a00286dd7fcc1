"""Muon, Adam and the average of the weights."""

import numpy as np
import pytest
import torch
from tiny_learners import as_stored, new_learner, twins
from tiny_runs import tiny

from war_env.train.muon.optimizer import MuonAdam, WhitenedMuonAdam, orthogonalized
from war_env.train.muon_ppo import MuonPPOSettings


@pytest.mark.parametrize("shape", [(20, 50), (50, 20)])
def test_orthogonalising_keeps_the_directions_and_evens_their_sizes(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    sizes = left.T @ orthogonalized(left * torch.linspace(1, 20, 20) @ right) @ right.T
    torch.testing.assert_close(sizes, sizes.diag().diag(), atol=1e-3, rtol=0)
    assert 0.6 < sizes.diag().min() < sizes.diag().max() < 1.3


def test_a_step_is_muon_on_the_hidden_matrices_and_adam_on_the_rest():
    ours, plain = twins()
    optimizer = MuonAdam(
        ours, MuonPPOSettings(muon_rate=0.06, learning_rate=0.02, weight_decay=0.5).config()
    )
    hidden = [plain[0].weight, plain[2].weight]
    adam = torch.optim.Adam([plain[0].bias, plain[2].bias, *plain[4].parameters()], 0.01)
    momenta = [torch.zeros_like(weights) for weights in hidden]
    for _ in range(3):
        for layer, (weights, biases) in zip(plain[::2], ours.gradients, strict=True):
            layer.weight.grad, layer.bias.grad = (
                weights.normal_().T.clone(),
                biases.normal_().clone(),
            )
        optimizer.step(0.5)
        adam.step()
        for weights, momentum in zip(hidden, momenta, strict=True):
            ahead = weights.grad + 0.9 * momentum.mul_(0.9).add_(weights.grad)
            rate = 0.03 * max(weights.shape[0] / weights.shape[1], 1) ** 0.5
            weights.data = (1 - 0.03 * 0.5) * weights.data - rate * orthogonalized(ahead)
    for layer, (weights, biases) in zip(plain[::2], ours.layers, strict=True):
        torch.testing.assert_close(
            [weights.T, biases], [layer.weight, layer.bias], atol=1e-4, rtol=0
        )


def test_a_whitened_step_is_muons_on_whitened_inputs_and_moves_no_mean():
    ours, plain = twins()
    obs, pull = torch.rand(500, 20) @ torch.randn(20, 20) / 4 + 1, torch.randn(3, 500)
    before, weights = ours.arrays(ours.weights), ours.layers[0][0].clone()
    ours.forward(as_stored(obs))
    ours.backward(pull.numpy())
    WhitenedMuonAdam(ours, MuonPPOSettings(muon_rate=0.1, learning_rate=0).config()).step(1)

    variances, axes = torch.linalg.eigh(obs.T.cov(correction=0))
    whitening = 0.36 * axes / (variances + 0.002).sqrt()
    sums = plain[0](obs)
    (grad,) = torch.autograd.grad((plain[1:](sums).T * pull).sum(), sums)
    step = whitening @ orthogonalized(((obs - obs.mean(0)) @ whitening).T @ grad)
    torch.testing.assert_close(ours.layers[0][0], weights - 0.1 * step, atol=1e-3, rtol=0)
    assert step.abs().max() > 0.1
    for inputs, old, new in zip(
        (obs, sums.relu()), before, ours.arrays(ours.weights), strict=False
    ):
        mean = inputs.detach().mean(0).numpy()
        np.testing.assert_allclose(mean @ new[0] + new[1], mean @ old[0] + old[1], atol=1e-4)


@pytest.mark.parametrize(
    ("changes", "shares"),
    [
        ({"average_rate": 0.8, "average_span": 0.1}, [10 / 11, 10 / 12, 0.8, 0.8, 0.8]),
        ({"average_span": 1}, [1 / 2, 1 / 3, 1 / 4, 1 / 5, 1 / 6]),
    ],
)
def test_the_result_is_the_average_of_the_weights(changes, shares):
    learner, weights = new_learner(tiny("muon-ppo", **changes)), []
    learner.learn(64 * 6, lambda: None, lambda *_: weights.append(learner.actor.weights.clone()))
    average = weights[0]
    for share, newest in zip(shares, weights[1:], strict=True):
        average = average + share * (newest - average)
    expected = learner.actor.split(average)[0][0]
    np.testing.assert_allclose(learner.snapshot().dense[0][0], expected, atol=1e-6)
    assert (average - weights[-1]).abs().max() > 1e-4
