"""How `champion-v1` is trained: `python -m war_env.train.champion --game arneson --out DIR`."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from war_env.agents.heuristics import SIMPLE
from war_env.engine.rules import GAMES
from war_env.errors import InputError
from war_env.train.recipes.muon_ppo import MuonPPOSettings
from war_env.train.runs.folder import Run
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


def retrain(game: str, out: Path) -> Run:
    """Each stage starts from the one before, critic too. A second call resumes the first."""
    init = ""
    for number, stage in enumerate(STAGES[game], 1):
        run = Run(out / f"stage-{number}")
        print(f"Training in {run.folder}, where curves.png shows the progress", flush=True)
        own = {"rules": GAMES[game], "init": init, "keep_critic": bool(init)}
        train(
            MuonPPOSettings().changed({**_SHARED, **stage, **own}), run.folder, resume=run.started
        )
        init = str(run.folder)
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description="Train champion-v1 anew.")
    parser.add_argument("--game", choices=STAGES, default="arneson")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the stages' runs")
    args = parser.parse_args()
    try:
        print(f"Saved {retrain(args.game, args.out.resolve()).agent}")
    except InputError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command goes on from the last checkpoint.")


if __name__ == "__main__":
    main()
