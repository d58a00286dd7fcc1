"""PPO with an LSTM, which sees only the table and must learn its own memory.

Run it with `python -m war_env.train.recurrent_ppo`.
"""

from dataclasses import dataclass
from typing import Any

from war_env.train.learners.base import UnfitStartError
from war_env.train.ppo import PPOSettings
from war_env.train.script import run_as_script
from war_env.train.settings import within


@dataclass(frozen=True)
class RecurrentPPOSettings(PPOSettings):
    algo = "recurrent-ppo"

    steps: int = 1_500_000
    observation: str = "table"
    num_envs: int = 256
    n_steps: int = within(32, 2)  # also how far back gradients reach
    layers: tuple[int, ...] = (64,)
    learning_rate: float = within(2e-3, 0, 1)
    lstm_size: int = 64

    def shape_of(self, start: Any) -> dict[str, Any]:
        if len(start.lstm) != 1:
            advice = "no recipe has more than one" if start.lstm else "use --algo muon-ppo"
            raise UnfitStartError(f"which has {len(start.lstm)} LSTM layers", advice)
        _, biases = start.lstm[0]
        return {"layers": start.layers, "lstm_size": len(biases) // 4}

    def build(self, env: Any) -> Any:
        from sb3_contrib import RecurrentPPO

        network = self.policy_kwargs() | {"lstm_hidden_size": self.lstm_size}
        return RecurrentPPO("MlpLstmPolicy", env, policy_kwargs=network, **self.arguments())


if __name__ == "__main__":
    run_as_script(RecurrentPPOSettings.algo)
