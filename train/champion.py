"""How the champions and the solver's networks are trained: `python -m war_env.train.champion`."""

import argparse
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from war_env.agents.base import Agent
from war_env.agents.heuristics import SIMPLE
from war_env.engine.rules import GAMES
from war_env.errors import MAX_COUNT, InputError, one_of
from war_env.train.learners.base import Learner
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.run_folder import Run
from war_env.train.training import train

_SHARED = {
    "opponents": ("self", *SIMPLE, "counter", "search"),
    "league": True,
    "snapshot_every": 10_000_000_000,  # never
    "exploiter_steps": 0,
    "layers": (128, 128, 128),
    "critic_layers": (128, 128),
    "num_envs": 2048,
    "batch_size": 32_768,
    "learn_share": 0.25,
    "gamma": 0.998,
    "muon_rate": 0.016,
    "learning_rate": 0.0015,
    "weight_decay": 0.003,
    "ent_coef": 0.015,
    "average_rate": 0.0001,
    "threads": 1,
    "score_games": 400,
    "checkpoint_seconds": 60,
}
_THREE_WARS = {
    "steps": 400_000_000,
    "layers": (128, 128),
    "last_rate": 0.2,
    "last_entropy": 0.2,
    "snapshot_every": 40_000_000,
}
_BROAD = {
    "steps": 713_000_000,
    "last_rate": 0.43,
    "last_entropy": 0.43,
    "snapshot_every": 100_000_000,
    "exploiter_every": 200_000_000,
    "exploiter_steps": 20_000_000,
}
# An opponent that is listed several times is met that much more often.
_FINE = {
    "steps": 300_000_000,
    "opponents": ("self", "saver", "steady", "counter", "search", *["cashier"] * 8),
    "self_share": 0.85,
    "muon_rate": 0.005,
    "learning_rate": 0.0005,
    "last_rate": 0.4,
    "ent_coef": 0.006,
    "last_entropy": 0.6,
    "average_span": 0.3,
}
# An exploiter feeds on the weights' chance errors. Small steps keep the weights near enough to
# each other that an average over the whole stage is sound, and it cancels those errors.
_LONG = {
    "steps": 1_300_000_000,
    "opponents": ("self", "saver", "steady", "counter", "search", *["cashier"] * 3),
    "sparring_weight": 5,
    "muon_rate": 0.0025,
    "learning_rate": 0.00025,
    "last_rate": 1,
    "ent_coef": 0.005,
    "average_rate": 0.000001,
    "average_span": 0.5,
}
STAGES: dict[str, Sequence[Mapping[str, Any]]] = {
    "arneson": (_BROAD, _FINE, _LONG),
    "three-wars": (_THREE_WARS,),
}

# `champion-v2` goes on from `champion-v1`, whose weights for the new values start at 0.
_RECALL = {"observation": "recall", "learn_share": 0.3, "critic_pace": 2.0, "critic_warmup": 30}
_WIDER = {"steps": 300_000_000, "muon_rate": 0.01, "learning_rate": 0.001, "ent_coef": 0.01}
# A league's critic spends itself on telling opponents apart, so the last stage fits it again to
# self-play, with the policy held still.
_SELF_PLAY = {
    "opponents": ("self",),
    "league": False,
    "observation": "recall",
    "learn_share": 1.0,
    "weight_decay": 0.0,
    **{name: getattr(MuonPPOSettings, name) for name in ("snapshot_every", "exploiter_steps")},
}
_CRITIC = _SELF_PLAY | {
    "steps": 120_000_000,
    "critic_warmup": MAX_COUNT,
    "num_envs": 4096,
    "batch_size": 16_384,
    "gae_lambda": 0.7,
    "muon_rate": 0.015,
    "last_rate": 0.02,
    "average_rate": 0.01,
    "score_points": 1,
}
V2_STAGES: dict[str, Sequence[Mapping[str, Any]]] = {
    "arneson": (
        _FINE | _RECALL | _WIDER | {"sparring_weight": 3, "average_span": 0.15},
        _LONG | _RECALL | {"steps": 400_000_000, "muon_rate": 0.003, "critic_warmup": 0},
        _LONG | _RECALL | {"steps": 350_000_000, "self_share": 0.7, "critic_warmup": 0},
        _CRITIC,
    ),
    "three-wars": (
        _THREE_WARS | _RECALL | _WIDER | {"steps": 200_000_000, "average_span": 0.2},
        _CRITIC | {"steps": 80_000_000, "layers": (128, 128)},
    ),
}


class RefitSettings(MuonPPOSettings):
    """`init` learns from the games of the solver on top of it."""

    algo = "solver-refit"

    def learner(self, opponents: Sequence[Agent], seed: int) -> Learner:
        from war_env.train.muon.refit import RefitLearner

        return RefitLearner(self.config(), *self._sb3_model(seed), opponents, seed)


_REFIT = _SELF_PLAY | {
    "steps": 8_000_000,
    "batch_size": 8192,
    "n_epochs": 2,
    "critic_warmup": MAX_COUNT,
    "muon_rate": 0.0015,
    "learning_rate": 0.00015,
    "last_rate": 0.2,
    "average_rate": 0.02,
    "score_points": 4,
}
SOLVER_STAGES: dict[str, Sequence[Mapping[str, Any]]] = {
    "arneson": (_REFIT, _REFIT | {"steps": 16_000_000, "average_rate": 0.01, "seed": 1}),
    "three-wars": (_REFIT | {"steps": 6_000_000, "layers": (128, 128)},),
}

# Each agent's steps: the shipped weights that they start from, and each one's name and recipe.
_V2_STEP = "champion-v2-stage", MuonPPOSettings, V2_STAGES
_PLANS = {
    "champion-v1": ("", [("stage", MuonPPOSettings, STAGES)]),
    "champion-v2": ("champion-v1", [_V2_STEP]),
    "solver": ("champion-v1", [_V2_STEP, ("solver-round", RefitSettings, SOLVER_STAGES)]),
}


def retrain(game: str, out: Path, agent: str = "champion-v1", refit_prior: bool = False) -> Run:
    """Each stage starts from the one before, critic too. A second call resumes the first."""
    init, steps = _PLANS[one_of("agent", agent, _PLANS)]
    if refit_prior and agent != "solver":
        raise InputError("only the solver has a prior to refit: give --agent solver")
    for name, recipe, stages in steps:
        for number, stage in enumerate(stages[game], 1):
            run = Run(out / f"{name}-{number}")
            print(f"Training in {run.folder}, where curves.png shows the progress", flush=True)
            own = {"rules": GAMES[game], "init": init, "keep_critic": bool(init)}
            own |= {"critic_warmup": 0} if refit_prior and recipe is RefitSettings else {}
            settings = recipe().changed({**_SHARED, **stage, **own})
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "only the critic will learn")  # as is meant
                train(settings, run.folder, resume=run.started)
            init = str(run.folder)
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a champion or the solver's networks anew.")
    parser.add_argument(
        "--agent", choices=_PLANS, default="champion-v1", help="solver trains champion-v2 first"
    )
    parser.add_argument("--game", choices=STAGES, default="arneson")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the stages' runs")
    parser.add_argument(
        "--refit-prior", action="store_true", help="the solver's, as well as its critic"
    )
    args = parser.parse_args()
    try:
        print(f"Saved {retrain(args.game, args.out.resolve(), args.agent, args.refit_prior).agent}")
    except InputError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command goes on from the last checkpoint.")


if __name__ == "__main__":
    main()
