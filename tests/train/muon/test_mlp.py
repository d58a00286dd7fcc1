"""The written-out backward pass, against autograd."""

import itertools

import pytest
import torch
from tiny_learners import as_stored, twins

from war_env.train.muon.sparse_mlp import SparseMLP


@pytest.mark.parametrize(("precision", "error"), [("float32", 1e-5), ("bfloat16", 0.1)])
def test_the_written_out_gradients_are_autograds(precision, error):
    ours, plain = twins(precision)
    obs = torch.rand(2000, 20)
    sums = torch.hstack([plain[:1](obs), plain[:3](obs)])
    obs = obs[sums.abs().amin(1) > 1e-5]  # at a ReLU's corner, rounding decides the slope
    pull = torch.rand(3, len(obs))
    outputs = ours.forward(as_stored(obs))
    ours.backward(pull.numpy())
    (plain(obs).T * pull).sum().backward()
    pairs = [(torch.from_numpy(outputs), plain(obs).T)]
    for layer, (weights, biases) in zip(plain[::2], ours.gradients, strict=True):
        pairs += [(weights, layer.weight.grad.T), (biases, layer.bias.grad)]
    assert max(((found - true).norm() / true.norm()).item() for found, true in pairs) < error


@pytest.mark.parametrize(("samples", "every"), [(1, 1), (64, 1), (333, 1), (333, 3)])
@pytest.mark.parametrize("sizes", [(135, 64, 192, 3), (50, 128, 1), (97, 64, 64, 64, 2)])
def test_the_sparse_products_give_autograds_gradients(sizes, samples, every):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(*pair) for pair in itertools.pairwise(sizes)]
    plain = torch.nn.Sequential(*(part for each in layers for part in (each, torch.nn.ReLU())))[:-1]
    obs = torch.randint(-1, 3, (2 * samples + 20, sizes[0])) / 2
    sums = torch.hstack([plain[:stop](obs) for stop in range(1, len(plain), 2)])
    obs = obs[sums.abs().amin(1) > 1e-5][:samples]
    ours, pull = SparseMLP(layers, 3), torch.rand(sizes[-1], samples)

    torch.testing.assert_close(torch.from_numpy(ours.forward(as_stored(obs))), plain(obs).T)
    rows = torch.arange(0, samples, every)
    ours.backward(pull[:, rows].contiguous().numpy(), rows.numpy() if every > 1 else None)
    (plain(obs).T * pull)[:, rows].sum().backward()
    for layer, found in zip(layers, ours.gradients, strict=True):
        for part, true in zip(found, (layer.weight.grad.T, layer.bias.grad), strict=True):
            assert (part - true).norm() < 1e-4 * true.norm()
