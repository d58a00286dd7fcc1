"""A user's module as PPO's model."""

import threading

import pytest
import torch
from tiny_learners import new_module_learner, taught


def test_muon_takes_the_hidden_matrices_and_no_head_table_or_frozen_layer():
    model = new_module_learner("Elaborate").model
    assert [tuple(weights.shape) for weights, _ in model.hidden] == [(135, 32), (16, 8)]
    learnt = [each for each in model.replicas[0].module.parameters() if each.requires_grad]
    assert len(model.weights) == sum(each.numel() for each in learnt)


@pytest.mark.parametrize(("name", "threads"), [("Plain", 2), ("Elaborate", 1)])
def test_two_threads_learn_unless_the_module_draws_random_numbers(name, threads):
    def trained():
        learner = new_module_learner(name, num_envs=32)
        for replica in learner.model.replicas:
            replica.module.register_forward_hook(
                lambda module, *_: seen.add(threading.get_ident()) if module.training else None
            )
        return taught(learner, 512).model.weights

    seen = set()
    first = trained()
    assert len(seen) == threads
    assert first.equal(trained())


def test_bfloat16_is_used_only_if_it_is_asked_for():
    for precision, dtype in (("auto", torch.float32), ("bfloat16", torch.bfloat16)):
        learner, seen = new_module_learner("Plain", precision=precision), set()
        layer = learner.model.replicas[0].module.policy
        layer.register_forward_hook(lambda *call, seen=seen: seen.add(call[-1].dtype))
        taught(learner, 1)
        assert seen == {dtype}
        assert learner.config.precision in str(dtype)


def test_bfloat16_computes_with_the_latest_weights():
    def compare(layer, inputs, output):
        exact = inputs[0].double() @ layer.weight.double().T + layer.bias
        errors.append(((output - exact).norm() / exact.norm()).item())

    learner, errors = new_module_learner("Plain", precision="bfloat16", threads=1), []
    learner.model.replicas[0].module.trunk[0].register_forward_hook(compare)
    taught(learner, 256)
    assert max(errors) < 0.02
