"""The examples of mirror descent, a central critic and PSRO, each beside plain self-play.

All have the same policy network, settings and samples. On Tiny the measure is the exact score of a
best response, and on the whole deck it is the points on suite v1.
"""

import argparse
import runpy
import statistics
import sys
import tempfile
import time
from pathlib import Path

import war_env
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.training import train

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
MODULES = {
    "Plain self-play": "networks.py:MLP",
    "Mirror descent": "mirror_descent.py:Net",
    "Central critic": "central_critic.py:Net",
}
PSRO_ROUNDS = 8
# Written out, so that the published figures do not move with the recipe's defaults.
SHARED = {"opponents": "self", "threads": 1, "score_points": 1, "score_games": 2, "n_epochs": 1}
SHARED |= {"gamma": 0.995, "gae_lambda": 0.8, "ent_coef": 0.01, "last_entropy": 1, "learn_share": 1}
SHARED |= {"muon_rate": 0.05, "learning_rate": 3e-3, "last_rate": 0.03, "average_span": 0.1}
TINY = {"rules": "tiny", "observation": "table", "num_envs": 1024, "n_steps": 6, "batch_size": 2048}
DECK = {"observation": "memory", "num_envs": 4096, "n_steps": 16, "batch_size": 8192}


def trained(method: str, **changes: object) -> war_env.Agent:
    module = EXAMPLES / MODULES.get(method, MODULES["Plain self-play"])
    settings = MuonPPOSettings(module=str(module)).changed(SHARED | changes)
    if method == "PSRO":
        *_, last = runpy.run_path(str(EXAMPLES / "psro.py"))["psro"](settings, PSRO_ROUNDS)
        return last
    with tempfile.TemporaryDirectory() as folder:
        return war_env.make_agent(train(settings, folder).agent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny-steps", type=int, default=2_000_000)
    parser.add_argument("--deck-steps", type=int, default=10_000_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--games", type=int, default=400, help="of each matchup in a grade")
    args = parser.parse_args()

    def best_response(method: str, seed: int) -> float:
        agent = trained(method, **TINY, steps=args.tiny_steps, seed=seed)
        return 100 * war_env.best_response(agent).score

    def points(method: str, seed: int) -> float:
        agent = trained(method, **DECK, steps=args.deck_steps, seed=seed)
        return war_env.grade(agent, games=args.games).points

    for measure, methods in ((best_response, [*MODULES, "PSRO"]), (points, MODULES)):
        for method in methods:
            found = [measure(method, seed) for seed in args.seeds]
            each = ", ".join(f"{figure:.1f}" for figure in found)
            print(
                f"{measure.__name__}, {method}: {statistics.mean(found):.1f} ({each})", flush=True
            )
    print(f"{time.process_time() / 60:.1f} core-minutes", file=sys.stderr)


if __name__ == "__main__":
    main()
