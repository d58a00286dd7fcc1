"""The estimate of a run's memory, and the limit that it is held to."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from war_env import InputError
from war_env.train.muon.algorithm import TwoNetworkPPO
from war_env.train.muon.rollout import Rollout
from war_env.train.recipes import make_settings
from war_env.train.runs import memory_budget
from war_env.train.runs.memory_budget import memory_needed, require_room


class Idle(TwoNetworkPPO):
    """Goes through an update's minibatches, and learns nothing."""

    def update_critic(self, minibatches, *_):
        return (np.zeros(16, np.float32) for _ in minibatches)

    def update_actor(self, minibatch, critic_steps, *_):
        next(critic_steps)


@pytest.mark.parametrize("threads", [1, 2])
def test_more_epochs_take_next_to_no_memory(threads):
    one = make_settings("muon-ppo", {"num_envs": 16, "batch_size": 16, "threads": threads})
    many, rollout = one.changed({"n_epochs": 200}), Rollout.empty(one.config())
    collector = SimpleNamespace(collect=lambda *_: rollout)
    ppo = Idle(many.config(), collector, np.random.default_rng(0), None, None, None, None)
    with ThreadPoolExecutor(1) as pool:
        ppo.minibatches(rollout)  # NumPy imports more on its first use
        tracemalloc.start()
        try:
            ppo.iterate(0, 1, pool if threads > 1 else None)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert peak < 2**20, "a view of each of the 3,200 minibatches would take 4 MiB"
    assert memory_needed(many) - memory_needed(one) < 2**20


def test_a_containers_limit_refuses_a_run_and_names_the_cure(monkeypatch):
    monkeypatch.setattr(memory_budget, "memory_limit", lambda: 2**31)
    usual = make_settings("muon-ppo", {})
    require_room([usual])
    with pytest.raises(InputError, match=r"may have 2\.0 here: use smaller .* n_epochs"):
        require_room([make_settings("ppo", {"n_epochs": 1000, "batch_size": 2})])
    with pytest.raises(InputError, match="use fewer --workers, or smaller layers"):
        require_room([usual] * 4)
