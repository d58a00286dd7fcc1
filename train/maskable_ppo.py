"""PPO that never chooses an empty slot. Run it with `python -m war_env.train.maskable_ppo`."""

from dataclasses import dataclass
from typing import Any

from war_env.train.ppo import PPOSettings
from war_env.train.script import run_as_script


@dataclass(frozen=True)
class MaskablePPOSettings(PPOSettings):
    algo = "maskable-ppo"

    def build(self, env: Any) -> Any:
        from sb3_contrib import MaskablePPO

        return MaskablePPO("MlpPolicy", env, policy_kwargs=self.policy_kwargs(), **self.arguments())


if __name__ == "__main__":
    run_as_script(MaskablePPOSettings.algo)
