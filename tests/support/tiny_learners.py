"""`muon-ppo`'s learner and network, without a run around them."""

import numpy as np
import torch
from tiny_runs import tiny_module

from war_env.agents.loading import make_agents
from war_env.agents.network.sparse import less_next
from war_env.train.muon.mlp import TorchMLP


def twins(precision="float32"):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(*sizes) for sizes in ((20, 12), (12, 30), (30, 3))]
    plain = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    return TorchMLP(layers, 3, precision), plain


def as_stored(obs):
    size = obs.shape[1]
    width = size + -size % 16
    padded = np.pad(obs, ((0, 0), (0, width + 1 - size)))
    return padded[:, :-1] - less_next(size, 3, width) * padded[:, 1:]


def new_learner(settings):
    others = [name for name in settings.opponents if name != "self"]
    return settings.learner(make_agents(others, settings.rules) if others else [], 0)


def new_module_learner(name, **changes):
    return new_learner(tiny_module(name, **changes))


def taught(learner, steps):
    learner.learn(steps, lambda: None, lambda *_: None)
    return learner


def collected(learner, seed=0):
    learner.collector.reset(lambda: seed)
    return learner.collector.collect(learner.ppo.rng, None)
