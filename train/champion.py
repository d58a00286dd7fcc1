"""Trains a champion, or the solver's critic: `python -m war_env.train.champion`."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from war_env.agents.base import Agent
from war_env.engine.rules import GAMES
from war_env.errors import InputError, MissingExtraError
from war_env.train.learners.base import Learner
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.run_folder import Run

_EVERY_ROUND = {
    "opponents": ("self",),
    "observation": "recall",
    "layers": (128, 128, 128),
    "critic_layers": (128, 128),
    "keep_critic": True,
    "critic_warmup": 0,
    "batch_size": 8192,
    "n_epochs": 2,
    "learn_share": 1.0,
    "whiten": False,
    "critic_pace": 1.0,
    "average_span": 0.1,
    "muon_rate": 0.0015,
    "learning_rate": 0.00015,
    "last_rate": 0.2,
    "average_rate": 0.02,
    "threads": 1,
    "score_points": 4,
}
SOLVER_ROUNDS: dict[str, list[dict[str, Any]]] = {
    "arneson": [{"steps": 8_000_000}, {"steps": 16_000_000, "average_rate": 0.01, "seed": 1}],
    "three-wars": [{"steps": 6_000_000, "layers": (128, 128)}],
}


@dataclass(frozen=True)
class RefitSettings(MuonPPOSettings):
    """`init` learns from the games of the solver on top of it."""

    algo = "solver-refit"

    refit_prior: bool = False  # the policy learns too, and not only the critic

    def learner(self, opponents: Sequence[Agent], seed: int) -> Learner:
        from war_env.train.muon.refit import RefitLearner

        parts = self.config(), *self._sb3_model(seed)
        return RefitLearner(*parts, opponents, seed, freeze_actor=not self.refit_prior)


def retrain(game: str, out: Path, agent: str = "champion", refit_prior: bool = False) -> Run:
    """A second call resumes the first. Each of the solver's rounds starts from the one before."""
    from war_env.train.training import train  # late, so that --help needs no extra

    if agent == "champion":
        if refit_prior:
            raise InputError("only the solver has a prior to refit: give --agent solver")
        preset = MuonPPOSettings.presets["champion"]
        return train(MuonPPOSettings(rules=GAMES[game]).changed(preset), out, resume="auto")
    init = "champion-v2"
    for number, changes in enumerate(SOLVER_ROUNDS[game], 1):
        settings = RefitSettings(rules=GAMES[game], init=init, refit_prior=refit_prior)
        folder = out / f"solver-round-{number}"
        run = train(settings.changed(_EVERY_ROUND | changes), folder, resume="auto")
        init = str(folder)
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a champion, or the solver's critic, anew.")
    parser.add_argument("--agent", choices=("champion", "solver"), default="champion")
    parser.add_argument("--game", choices=SOLVER_ROUNDS, default="arneson")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the runs")
    parser.add_argument("--refit-prior", action="store_true", help="the solver's policy too")
    args = parser.parse_args()
    print(f"Training in {args.out}, where curves.png shows the progress", flush=True)
    try:
        print(f"Saved {retrain(args.game, args.out.resolve(), args.agent, args.refit_prior).agent}")
    except (InputError, MissingExtraError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command goes on from the last checkpoint.")


if __name__ == "__main__":
    main()
