"""The numbers that the learner is handed. docs/training.md says what each setting does."""

from dataclasses import dataclass, replace
from typing import Self

from war_env.engine.rules import Rules


@dataclass(frozen=True, kw_only=True)
class Config:
    rules: Rules
    observation: str
    reward: str
    limit_penalty: float
    trained_against: tuple[str, ...]
    num_envs: int
    self_rows: int  # how many of the envs are seats in self-play
    n_steps: int

    batch_size: int
    n_epochs: int
    learn_share: float
    gamma: float
    gae_lambda: float
    clip_range: float
    ent_coef: float
    last_entropy: float
    vf_coef: float

    learning_rate: float
    muon_rate: float
    last_rate: float
    weight_decay: float
    whiten: bool
    critic_pace: float
    critic_warmup: int  # updates before the actor begins to learn
    average_rate: float
    average_span: float

    threads: int
    torch_threads: int  # for each of the learner's two halves
    device: str  # none of these three is "auto"
    precision: str
    library: str

    def for_exploiter(self) -> Self:
        """For a league's exploiter, which meets one opponent and has a trained critic."""
        return replace(self, trained_against=("learner",), self_rows=0, critic_warmup=0)
