"""What people tune PPO by, under the names that SB3 logs."""

import math
from collections import Counter, defaultdict

import numpy as np

from war_env.engine.state import Array
from war_env.train.muon.rollout import Rollout


class Metrics:
    """Means over one update. The actor's and the critic's threads add to different ones."""

    def __init__(self) -> None:
        self._sums, self._counts = defaultdict[str, float](float), Counter[str]()
        self._networks: set[str] = set()

    def add_games(self, rollout: Rollout) -> None:
        """Each seat that the learner played counts as an episode."""
        if len(ended := rollout.outcomes[rollout.dones]):
            *_, turns, at_limit = ended.mean(0)
            self.add("rollout/ep_len_mean", turns)
            self.add("rollout/limit_share", at_limit)

    def add_values(self, values: Array, advantages: Array) -> None:
        self.add("train/value_loss", np.square(advantages).mean())
        if variance := (values + advantages).var():
            self.add("train/explained_variance", 1 - advantages.var() / variance)

    def add_policy(self, loss: float, entropy: float, kl: float, clip_fraction: float) -> None:
        self.add("train/policy_gradient_loss", loss)
        self.add("train/entropy_loss", -entropy)
        self.add("train/approx_kl", kl)
        self.add("train/clip_fraction", clip_fraction)

    def add_norm(self, network: str, norm: float) -> None:
        self._networks.add(network)
        self.add(network, norm)

    def means(self) -> dict[str, float]:
        """The games' are missing if none ended, and the policy's while it is frozen."""
        means = {name: self._sums[name] / self._counts[name] for name in sorted(self._sums)}
        norm = math.hypot(*map(means.pop, sorted(self._networks)))
        return means | {"train/grad_norm": norm}

    def add(self, name: str, value: float) -> None:
        self._sums[name] += float(value)
        self._counts[name] += 1
