"""Deep Q-learning, whose agent plays greedily. Run it with `python -m war_env.train.dqn`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from war_env.train.script import run_as_script
from war_env.train.settings import Settings, within


@dataclass(frozen=True)
class DQNSettings(Settings):
    algo = "dqn"

    steps: int = 3_000_000
    num_envs: int = 256
    gamma: float = within(0.98, 0, 1)
    buffer_size: int = 200_000
    learning_starts: int = 20_000
    batch_size: int = 512
    n_steps: int = 3  # rewards summed before the target bootstraps
    target_update_interval: int = 20_000
    exploration_fraction: float = within(0.2, 0.001, 1)
    exploration_final_eps: float = within(0.02, 0, 1)

    def idle(self, taken: int) -> Iterator[str]:
        yield from super().idle(taken)
        left = math.ceil((self.steps - taken) / self.num_envs) * self.num_envs
        if 0 < left <= self.learning_starts:
            yield (
                f"nothing will be learnt: the {left:,} steps to come only fill the replay buffer. "
                f"Raise steps, or lower learning_starts={self.learning_starts}"
            )

    def build(self, env: Any) -> Any:
        from stable_baselines3 import DQN

        return DQN(
            "MlpPolicy",
            env,
            policy_kwargs=self.policy_kwargs(),
            learning_rate=self.falling_rate(),
            buffer_size=self.buffer_size,
            learning_starts=self.learning_starts,
            batch_size=self.batch_size,
            gamma=self.gamma,
            n_steps=self.n_steps,
            train_freq=1,
            target_update_interval=self.target_update_interval,
            exploration_fraction=self.exploration_fraction,
            exploration_final_eps=self.exploration_final_eps,
            device=self.device,
        )


if __name__ == "__main__":
    run_as_script(DQNSettings.algo)
