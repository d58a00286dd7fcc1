"""PPO's update for one module that gives both the policy and the value, and may carry a state."""

import functools
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from war_env.engine.state import Array
from war_env.train.muon.algorithm import (
    PPO,
    Optimizer,
    Schedule,
    gae,
    importance_sample,
    normalized,
    policy_gradient,
)
from war_env.train.muon.module.collector import ModuleCollector
from war_env.train.muon.module.model import ModuleModel, Replica, State
from war_env.train.muon.rollout import Rollout

_FEWEST_TO_SPLIT = 64  # sequences: with fewer, a second thread only waits for the GIL


class Batch(NamedTuple):
    """Indexed by [sequence, step]. A feed-forward module's sequences have one step each."""

    obs: Array
    dones: Array
    actions: Array
    probs: Array
    advantages: Array
    returns: Array
    weights: Array  # of each sample in the mean
    state: State  # at each sequence's start

    def of(self, rows: slice | Array) -> "Batch":
        arrays = (each[rows] for each in self[:-1])
        return Batch._make([*arrays, [leaf[rows] for leaf in self.state]])


@dataclass
class ModulePPO(PPO):
    """The advantages come from the values that the module gave as it played."""

    collector: ModuleCollector
    model: ModuleModel
    optimizer: Optimizer

    def update(self, rollout: Rollout, schedule: Schedule, pool: Executor | None) -> None:
        config, values = self.config, self.collector.values
        advantages, rates = np.zeros_like(values), (config.gamma, config.gae_lambda)
        gae(values, self.collector.next_value, rollout.rewards, rollout.dones, *rates, advantages)
        self.metrics.add_values(values, advantages)

        learn = functools.partial(self.gradient, schedule.ent_coef)
        for envs in schedule.minibatches:
            batch = self.batch(rollout, advantages, envs)
            parts, middle = [batch], len(batch.obs) // 2
            if len(self.model.replicas) > 1 and len(batch.obs) >= _FEWEST_TO_SPLIT:
                parts = [batch.of(slice(middle)), batch.of(slice(middle, None))]
            gradients, found = zip(*self.model.share(learn, parts, pool, True), strict=True)
            self.model.gradient.copy_(sum(gradients[1:], gradients[0]))
            if self.all_reduce:
                self.all_reduce()
            self.metrics.add_policy(*np.sum(found, 0))
            self.metrics.add_norm("module", self.optimizer.step(schedule.lr_scale))

    def batch(self, rollout: Rollout, advantages: Array, envs: slice) -> Batch:
        played, advantages = rollout.of(envs), advantages[envs]
        returns = self.collector.values[envs] + advantages
        weights = np.full_like(returns, 1 / returns.size)
        arrays = [played.obs, played.dones, played.actions, played.probs]
        arrays += [normalized(advantages), returns, weights]
        if not (state := [leaf[envs] for leaf in self.collector.first_state]):
            arrays = [each.reshape(returns.size, 1, *each.shape[2:]) for each in arrays]
        batch = Batch._make([*arrays, state])
        if (share := self.config.learn_share) < 1:
            rows, weights = importance_sample(np.abs(batch.advantages).mean(1), share, self.rng)
            batch = batch.of(rows)
            batch.weights[:] = weights[:, None] / batch.weights.shape[1]
        return batch

    def gradient(
        self, ent_coef: float, replica: Replica, batch: Batch
    ) -> tuple[Tensor, tuple[float, ...]]:
        """Of pg_loss - ent_coef * entropy + vf_coef * (returns - values) ** 2, with the metrics."""
        logits, values = replica.forward(batch.obs, batch.dones, batch.state)
        actions, probs, advantages, returns, weights = (each.ravel() for each in batch[2:-1])
        by_logits, clip_coef = np.zeros_like(logits), self.config.clip_range
        found = policy_gradient(
            logits, actions, probs, advantages, weights, clip_coef, ent_coef, by_logits
        )
        by_values = 2 * self.config.vf_coef * (values - returns) * weights
        return replica.backward(by_logits, by_values), found
