"""PPO's update for one module that gives both the policy and the value, and may carry a state."""

import functools
import itertools
import math
import re
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from war_env.engine.encode import RANK_COUNT
from war_env.engine.state import Array
from war_env.errors import InputError
from war_env.train.muon.algorithm import (
    PPO,
    Optimizer,
    Schedule,
    gae,
    importance_sample,
    normalized,
)
from war_env.train.muon.config import Config
from war_env.train.muon.module.collector import ModuleCollector
from war_env.train.muon.module.model import ModuleModel, Replica, State, shaped
from war_env.train.muon.rollout import Rollout

_FEWEST_TO_SPLIT = 64  # sequences: with fewer, a second thread only waits for the GIL
_LOWEST_LOGIT = -1e9  # in place of a mask's -inf, whose entropy would be NaN
_OUR_METRICS = re.compile(
    "steps|(score|rollout|time|ranks)/.*|train/(entropy|entropy_loss|policy_gradient_loss"
    "|value_loss|approx_kl|clip_fraction|explained_variance|grad_norm)"
)


@dataclass
class Batch:
    """What a module's `loss` is given. Each tensor has a row for each sample."""

    _hand_size: int
    _full_state: Callable[[], Array]
    logits: Tensor
    values: Tensor
    obs: Tensor
    actions: Tensor
    old_logits: Tensor
    advantages: Tensor
    returns: Tensor
    ppo_loss: Tensor = field(init=False)
    metrics: list[tuple[str, float]] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        self.logits = self.logits.clamp(_LOWEST_LOGIT)
        self.old_logits = self.old_logits.clamp(_LOWEST_LOGIT)

    @property
    def masks(self) -> Tensor:
        return self.obs[:, : RANK_COUNT * self._hand_size : RANK_COUNT] > 0

    @property
    def full_state(self) -> Tensor:
        return torch.from_numpy(self._full_state()).flatten(0, 1).to(self.obs.device)

    def log(self, name: str, value: Tensor | float) -> None:
        """Add a column to the run's metrics, with the mean of these values over an update."""
        if _OUR_METRICS.fullmatch(name):
            raise InputError(f"the run logs {name!r} itself: give batch.log another name")
        number = torch.as_tensor(value)
        if number.numel() != 1:
            raise InputError(f"batch.log takes one number, and {name!r} has {number.numel()}")
        self.metrics.append((name, number.item()))


def ppo_loss(batch: Batch, weights: Tensor, config: Config, ent_coef: float) -> Tensor:
    """A mean with these weights. Its parts go to the batch's metrics."""
    # As [slot, sample], since torch is slow along a short last axis.
    log_probs, old_log_probs = batch.logits.T.log_softmax(0), batch.old_logits.T.log_softmax(0)
    log_ratio = (log_probs - old_log_probs).gather(0, batch.actions[None])[0]
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - config.clip_range, 1 + config.clip_range)
    policy_loss = -torch.min(batch.advantages * ratio, batch.advantages * clipped)
    entropy_loss = (log_probs.exp() * log_probs).sum(0)
    value_loss = (batch.returns - batch.values) ** 2

    parts = {"policy_gradient_loss": policy_loss, "entropy_loss": entropy_loss}
    parts |= {"approx_kl": ratio - 1 - log_ratio, "clip_fraction": ratio != clipped}
    batch.metrics += [(f"train/{name}", (weights * x).mean().item()) for name, x in parts.items()]
    return (weights * (policy_loss + ent_coef * entropy_loss + config.vf_coef * value_loss)).mean()


class Sequences(NamedTuple):
    """Indexed by [sequence, step]. A feed-forward module's sequences have one step each."""

    obs: Array
    actions: Array
    logits: Array
    advantages: Array
    returns: Array
    weights: Array  # of each sample in the mean
    dones: Array
    positions: Array
    state: State  # at each sequence's start

    def of(self, rows: slice | Array) -> "Sequences":
        arrays = (each[rows] for each in self[:-1])
        return Sequences._make([*arrays, [leaf[rows] for leaf in self.state]])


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

        for envs in schedule.minibatches:
            whole = self.minibatch(rollout, advantages, envs)
            parts, size = [whole], len(whole.obs)
            if len(self.model.replicas) > 1 and size >= _FEWEST_TO_SPLIT:
                parts = [whole.of(slice(size // 2)), whole.of(slice(size // 2, None))]
            learn = functools.partial(self.gradient, schedule.ent_coef, size)
            gradients, logs = zip(*self.model.share(learn, parts, pool, True), strict=True)
            self.model.gradient.copy_(sum(gradients[1:], gradients[0]))
            if self.all_reduce:
                self.all_reduce()
            self.metrics.add_norm("train/grad_norm", self.optimizer.step(schedule.lr_scale))
            for name, value in itertools.chain(*logs):
                self.metrics.add(name, value)

    def minibatch(self, rollout: Rollout, advantages: Array, envs: slice) -> Sequences:
        collector, played, advantages = self.collector, rollout.of(envs), advantages[envs]
        returns = collector.values[envs] + advantages
        arrays = [played.obs, played.actions, collector.logits[envs], normalized(advantages)]
        arrays += [returns, np.ones_like(returns), played.dones, collector.positions[envs]]
        if not (state := [leaf[envs] for leaf in collector.first_state]):
            arrays = [each.reshape(returns.size, 1, *each.shape[2:]) for each in arrays]
        found, count = Sequences._make([*arrays, state]), len(arrays[0])
        if (share := self.config.learn_share) == 1:
            return found
        if self.model.spare.loss:  # its means have no weights, so it needs a uniform sample
            return found.of(np.sort(self.rng.permutation(count)[: math.ceil(share * count)]))
        rows, weights = importance_sample(np.abs(found.advantages).mean(1), share, self.rng)
        found = found.of(rows)
        found.weights[:] = weights[:, None] * len(rows)
        return found

    def gradient(
        self, ent_coef: float, size: int, replica: Replica, part: Sequences
    ) -> tuple[Tensor, list[tuple[str, float]]]:
        """This part's share of the gradient over `size` sequences, and its metrics."""
        config = self.config
        full_state = functools.cache(lambda: self.collector.full_states(part.positions))
        outputs = replica.unrolled(part.obs, part.dones, part.state, full_state)
        *tensors, weights = (t.flatten(0, 1) for t in (*outputs, *map(replica.tensor, part[:6])))
        batch = Batch(config.rules.hand_size, full_state, *tensors)
        if not (batch.logits.requires_grad and batch.values.requires_grad):
            raise ValueError("its logits and its value must both depend on its parameters")
        loss = batch.ppo_loss = ppo_loss(batch, weights, config, ent_coef)
        if replica.loss and loss.isfinite():  # if PPO's own is not, training has diverged
            with replica.autocast():
                loss = shaped(replica.loss(batch), "loss must give a scalar tensor", ())
            if not loss.isfinite():
                raise InputError(f"loss must give a finite number, not {loss.item()}")
        replica.module.zero_grad()
        if loss.requires_grad:
            torch.autograd.backward(loss)
        if all(each.grad is None for each in replica.parameters):
            raise InputError("loss has no gradient: build it from batch.ppo_loss")
        found = (torch.zeros_like(p) if p.grad is None else p.grad for p in replica.parameters)
        gradient = torch.cat([each.to_dense().ravel() for each in found])
        return gradient * (len(part.obs) / size), batch.metrics
