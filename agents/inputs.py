"""What lies between an observation and a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from war_env.engine.state import Array


@dataclass(frozen=True, eq=False)
class Normalizer:
    """The observation statistics of a `VecNormalize`."""

    statistics: Any
    epsilon: float
    limit: float

    def __call__(self, obs: Array) -> Array:
        scaled = (obs - self.statistics.mean) / np.sqrt(self.statistics.var + self.epsilon)
        return np.asarray(np.clip(scaled, -self.limit, self.limit), np.float32)
