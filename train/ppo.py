"""Stable-Baselines3's PPO. Run it with `python -m war_env.train.ppo`."""

from dataclasses import dataclass, field
from typing import Any

from war_env.errors import InputError
from war_env.train.learners.base import UnfitStartError
from war_env.train.script import run_as_script
from war_env.train.settings import Settings, within

MAX_EPOCHS = 1000


@dataclass(frozen=True)
class PPOSettings(Settings):
    algo = "ppo"

    n_steps: int = within(64, 2)
    batch_size: int = within(2048, 2)
    n_epochs: int = within(2, 1, MAX_EPOCHS)
    gae_lambda: float = within(0.85, 0, 1)
    ent_coef: float = 0.005
    clip_range: float = 0.2
    init: str = field(default="", kw_only=True)  # a saved network to start from

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_steps * self.num_envs % self.batch_size == 1:  # its advantage has no spread
            raise InputError(
                f"batch_size={self.batch_size} leaves a batch of one step out of "
                f"n_steps x num_envs = {self.n_steps * self.num_envs}: choose another"
            )

    def shape_of(self, start: Any) -> dict[str, Any]:
        if start.lstm:
            raise UnfitStartError("which has an LSTM", "use --algo recurrent-ppo")
        return {"layers": start.layers}

    def build(self, env: Any) -> Any:
        from stable_baselines3 import PPO

        return PPO("MlpPolicy", env, policy_kwargs=self.policy_kwargs(), **self.arguments())

    def arguments(self) -> dict[str, Any]:
        """What all the variants of PPO take."""
        return {
            "learning_rate": self.falling_rate(),
            "n_steps": self.n_steps,
            "batch_size": min(self.batch_size, self.n_steps * self.num_envs),
            "n_epochs": self.n_epochs,
            "gamma": self.gamma,
            "gae_lambda": self.gae_lambda,
            "ent_coef": self.ent_coef,
            "clip_range": self.clip_range,
            "device": self.device,
        }


if __name__ == "__main__":
    run_as_script(PPOSettings.algo)
