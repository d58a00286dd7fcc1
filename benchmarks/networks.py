"""Can a recurrent network on `table` learn the card memory that `memory` hands over?

Trains each network with three seeds on the same number of samples, and compares them. The runs
are a sweep's, so a second call with the same folder trains only what is missing.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import war_env
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.sweep import sweep

NETWORKS = Path(__file__).resolve().parents[1] / "examples" / "networks.py"
METHODS = {
    "plain-table": {"observation": "table", "whiten": False},
    "gru-table": {"observation": "table", "module": f"{NETWORKS}:GRU"},
    "attention-table": {"observation": "table", "module": f"{NETWORKS}:Attention"},
    "plain-memory": {"observation": "memory", "whiten": False},
}
# Written out, so that the published figures do not move with the recipe's defaults.
SHARED = {"opponents": war_env.SIMPLE, "threads": 1, "score_points": 4, "batch_size": 8192}
SHARED |= {"gamma": 0.995, "gae_lambda": 0.8, "ent_coef": 0.01, "last_entropy": 1, "learn_share": 1}
SHARED |= {"muon_rate": 0.05, "learning_rate": 3e-3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/networks"))
    parser.add_argument("--steps", type=int, default=12_000_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--games", type=int, default=2000)
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    variants = [
        MuonPPOSettings(steps=args.steps, **SHARED, **changes) for changes in METHODS.values()
    ]
    summary = sweep(variants, args.out, range(args.seeds), 200, workers=args.workers)
    methods = []
    for name, found in zip(METHODS, summary["settings"], strict=True):
        if found["failures"]:
            sys.exit(f"{name} failed: {found['failures']}")
        methods.append(f"{name}={','.join(str(args.out / run['folder']) for run in found['runs'])}")
    # `counter`, which none of them has met, remembers cards itself.
    against = [f"--against={name}" for name in (*war_env.SIMPLE, "counter")]
    command = [sys.executable, "-m", "war_env", "compare", *methods, *against]
    sys.exit(subprocess.run([*command, f"--games={args.games}"], check=False).returncode)


if __name__ == "__main__":
    main()
