"""PPO, over the networks, optimisers and rollout collector that it is handed.

It departs from CleanRL's `ppo.py` in three ways:

- A minibatch is whole rollouts of some envs, so nothing is gathered and a state can be carried.
- With a `learn_share` below 1, the gradient comes from an importance sample of each minibatch.
- The built-in network's gradients are written out by hand.

The update of the built-in network is here, and that of a user's module in `module/update.py`.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from war_env.engine.state import Array
from war_env.jit.compiled import kernel
from war_env.train.learners.base import diverged
from war_env.train.muon.config import Config
from war_env.train.muon.metrics import Metrics
from war_env.train.muon.rollout import Rollout

_UNIFORM_SHARE = 0.1  # of an importance sample, so that no row's weight is huge
_AHEAD = 8  # minibatches by which the critic may lead the actor


class Model(Protocol):
    """The actor, whose outputs are logits, or the critic, whose one output is the value."""

    def forward(self, obs: Array) -> Array:
        """From rows of a rollout's `obs` to [output, sample]."""

    def backward(self, gradient: Array, rows: Array | None = None) -> None:
        """Backpropagate the gradient of the last outputs, or of these `rows` of them alone."""


class Optimizer(Protocol):
    def step(self, lr_scale: float) -> float:
        """Apply its model's gradient at this multiple of the first rate, and return its norm."""


class Collector(Protocol):
    def collect(self, rng: np.random.Generator, pool: Executor | None) -> Rollout:
        """Play `n_steps` more steps in every env."""


class Schedule(NamedTuple):
    """The rates and the minibatches of one update."""

    lr_scale: float
    ent_coef: float
    minibatches: list[slice]  # of the envs, for all epochs


@dataclass
class PPO(ABC):
    config: Config
    collector: Collector
    rng: np.random.Generator
    metrics: Metrics = field(default_factory=Metrics, init=False)
    # With other ranks: average the raw gradients, since the optimisers' steps are not linear.
    all_reduce: Callable[[], None] | None = field(default=None, init=False)

    def iterate(self, global_step: int, total_timesteps: int, pool: Executor | None = None) -> None:
        """Collect one rollout and learn from it. `pool` has one thread, to work beside this one."""
        config, progress = self.config, global_step / total_timesteps
        lr_scale = 1 - (1 - config.last_rate) * progress
        ent_coef = config.ent_coef * (1 - (1 - config.last_entropy) * progress)

        rollout = self.collector.collect(self.rng, pool)
        if rollout.actions.min() < 0:
            raise diverged(global_step)
        self.metrics = Metrics()
        self.metrics.add_games(rollout)
        self.update(rollout, Schedule(lr_scale, ent_coef, self.minibatches(rollout)), pool)

    def minibatches(self, rollout: Rollout) -> list[slice]:
        num_minibatches = max(round(rollout.actions.size / self.config.batch_size), 1)
        edges = np.unique(np.linspace(0, len(rollout.actions), num_minibatches + 1, dtype=int))
        envs, epochs = [slice(*ends) for ends in itertools.pairwise(edges)], self.config.n_epochs
        return [envs[at] for _ in range(epochs) for at in self.rng.permutation(len(envs))]

    @abstractmethod
    def update(self, rollout: Rollout, schedule: Schedule, pool: Executor | None) -> None:
        """Step each optimiser once for each minibatch."""


@dataclass
class TwoNetworkPPO(PPO):
    """The actor and the critic share nothing, so each can learn on a thread of its own.

    The critic's one forward pass gives both the advantages and its own gradient.
    """

    actor: Model
    critic: Model
    actor_optimizer: Optimizer
    critic_optimizer: Optimizer
    freeze_actor: bool = False

    def update(self, rollout: Rollout, schedule: Schedule, pool: Executor | None) -> None:
        lr_scale, ent_coef, minibatches = schedule
        critic_rng = self.rng.spawn(1)[0]
        # With other ranks the two networks keep pace, so that one exchange carries both gradients.
        for span in ([envs] for envs in minibatches) if self.all_reduce else [minibatches]:
            critic_steps = self.update_critic(map(rollout.of, span), lr_scale, critic_rng)
            if pool:
                critic_steps = _run_ahead(critic_steps, pool)
            for envs in () if self.freeze_actor else span:
                self.update_actor(rollout.of(envs), critic_steps, lr_scale, ent_coef)
            deque(critic_steps, maxlen=0)  # let the critic finish
            if self.all_reduce:
                self.all_reduce()
                self.step_critic(lr_scale)
                self.step_actor(lr_scale)

    def update_critic(
        self, minibatches: Iterable[Rollout], lr_scale: float, rng: np.random.Generator
    ) -> Iterator[Array]:
        """Yields each minibatch's advantages before it learns from them."""
        config = self.config
        for minibatch in minibatches:
            rewards, dones = minibatch.rewards, minibatch.dones
            (next_value,) = self.critic.forward(minibatch.next_obs)
            values = self.critic.forward(minibatch.obs.reshape(rewards.size, -1))
            values, advantages = values.reshape(rewards.shape), np.zeros_like(rewards)
            gae(values, next_value, rewards, dones, config.gamma, config.gae_lambda, advantages)
            advantages = advantages.ravel()
            yield normalized(advantages)

            # v_loss = 0.5 * (returns - values) ** 2, where returns = values + advantages.
            if config.learn_share == 1:
                self.critic.backward(-advantages[None] / len(advantages))
            else:
                rows, weights = importance_sample(np.abs(advantages), config.learn_share, rng)
                self.critic.backward(-advantages[None, rows] * weights, rows)
            self.metrics.add_values(values.ravel(), advantages)
            if not self.all_reduce:
                self.step_critic(lr_scale)

    def update_actor(
        self, minibatch: Rollout, critic_steps: Iterator[Array], lr_scale: float, ent_coef: float
    ) -> None:
        learn_share, clip_coef = self.config.learn_share, self.config.clip_range
        actions, probs = minibatch.actions.ravel(), minibatch.probs.ravel()
        obs = minibatch.obs.reshape(len(actions), -1)
        if learn_share == 1:
            logits = self.actor.forward(obs)  # while the critic is still at work
            advantages = next(critic_steps)
            weights = np.full(len(obs), 1 / len(obs), np.float32)
        else:
            advantages = next(critic_steps)
            sizes = np.abs(advantages) * (1 - probs)  # of each sample's gradient
            rows, weights = importance_sample(sizes, learn_share, self.rng)
            actions, probs, advantages = actions[rows], probs[rows], advantages[rows]
            logits = self.actor.forward(obs.take(rows, 0))
        gradient = np.zeros_like(logits)
        metrics = policy_gradient(
            logits, actions, probs, advantages, weights, clip_coef, ent_coef, gradient
        )
        self.actor.backward(gradient)
        self.metrics.add_policy(*metrics)
        if not self.all_reduce:
            self.step_actor(lr_scale)

    def step_critic(self, lr_scale: float) -> None:
        norm = self.critic_optimizer.step(lr_scale * self.config.critic_pace)
        self.metrics.add_norm("critic", norm)

    def step_actor(self, lr_scale: float) -> None:
        if not self.freeze_actor:
            self.metrics.add_norm("actor", self.actor_optimizer.step(lr_scale))


def _run_ahead(steps: Iterator[Array], pool: Executor) -> Iterator[Array]:
    """The same steps, which the pool's one thread begins to take at once."""
    futures = deque(pool.submit(next, steps, None) for _ in range(_AHEAD))

    def results() -> Iterator[Array]:
        while (result := futures.popleft().result()) is not None:
            futures.append(pool.submit(next, steps, None))
            yield result

    return results()


@kernel
def gae(
    values: Array,
    next_value: Array,
    rewards: Array,
    dones: Array,
    gamma: float,
    gae_lambda: float,
    advantages: Array,
) -> None:
    """Generalised advantage estimation over [env, step], bootstrapped from `next_value`."""
    for env in range(len(values)):
        next_return = next_value[env]
        for step in range(values.shape[1] - 1, -1, -1):
            returns = rewards[env, step] + (0.0 if dones[env, step] else gamma * next_return)
            advantages[env, step] = returns - values[env, step]
            next_return = values[env, step] + gae_lambda * advantages[env, step]


@kernel
def policy_gradient(
    logits: Array,
    actions: Array,
    old_probs: Array,
    advantages: Array,
    weights: Array,
    clip_coef: float,
    ent_coef: float,
    gradient: Array,
) -> tuple[float, float, float, float]:
    """Write the gradient of `pg_loss - ent_coef * entropy` for `logits[action, sample]`.

    pg_loss = max(-advantage * ratio, -advantage * clip(ratio, 1 - clip_coef, 1 + clip_coef)).
    Returns pg_loss, the entropy, the approximate KL and the clip fraction. All are means over the
    samples, with these `weights`.
    """
    pg_loss = entropy = approx_kl = clip_fraction = 0.0
    for sample, action in enumerate(actions):
        logit, grad = logits[:, sample], gradient[:, sample]
        max_logit, sum_exp, mean_logit = logit[0], 0.0, 0.0
        for each in logit:
            max_logit = max(max_logit, each)
        for slot in range(len(logit)):
            grad[slot] = math.exp(logit[slot] - max_logit)  # for now, the softmax's numerator
            sum_exp += grad[slot]
            mean_logit += grad[slot] * logit[slot]
        mean_logit /= sum_exp
        advantage, weight = advantages[sample], weights[sample]
        entropy += weight * (max_logit + math.log(sum_exp) - mean_logit)

        ratio = grad[action] / sum_exp / old_probs[sample]
        clipped = (ratio - 1) * math.copysign(1, advantage) > clip_coef
        pg_term = 0.0 if clipped else advantage * ratio
        for slot in range(len(logit)):
            prob, entropy_term = grad[slot] / sum_exp, ent_coef * (logit[slot] - mean_logit)
            grad[slot] = (prob * (pg_term + entropy_term) - pg_term * (slot == action)) * weight
        pg_loss -= weight * (advantage + abs(advantage) * clip_coef if clipped else pg_term)
        approx_kl += weight * (ratio - 1 - math.log(max(ratio, 1e-30)))
        clip_fraction += weight * (abs(ratio - 1) > clip_coef)
    return pg_loss, entropy, approx_kl, clip_fraction


def imitate(actor: Model, optimizer: Optimizer, obs: Array, probs: Array, lr_scale: float) -> float:
    """One step down the cross-entropy to `probs[sample, action]`. Returns the gradient's norm."""
    logits = actor.forward(obs)
    exps = np.exp(logits - logits.max(0))
    actor.backward(np.ascontiguousarray(exps / exps.sum(0) - probs.T) / len(probs))
    return optimizer.step(lr_scale)


def normalized(advantages: Array) -> Array:
    return np.asarray((advantages - advantages.mean()) / (advantages.std() + np.float32(1e-8)))


def importance_sample(sizes: Array, share: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """About `share` of the rows, the larger the likelier, and weights for an unbiased mean."""
    relative = sizes / (sizes.mean() + np.float32(1e-30))
    probs = np.minimum(share * (_UNIFORM_SHARE + (1 - _UNIFORM_SHARE) * relative), 1)
    probs[sizes.argmax()] = 1  # so that no sample is empty
    rows = np.flatnonzero(rng.random(len(sizes), np.float32) < probs)
    return rows, 1 / (len(sizes) * probs[rows])
