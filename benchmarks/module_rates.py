"""What a module's own loss costs, and a module without one beside a release, by processor time.

python benchmarks/module_rates.py [RELEASE]
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from beside_release import CHECKOUT, released
from speed import Row, print_rows

PLAIN, MIRROR_DESCENT = "networks.py:MLP", "mirror_descent.py:Net"  # with the same layers
SETTINGS = {"opponents": ("self",), "num_envs": 4096, "n_steps": 16, "batch_size": 8192}


def serve() -> None:
    """Answers each module's name on standard input with its seconds for two updates."""
    from war_env.train.muon_ppo import MuonPPOSettings

    times: list[float] = []
    for name in map(str.strip, sys.stdin):
        module = str(CHECKOUT / "examples" / name)
        learner = MuonPPOSettings(module=module, threads=1, learn_share=1, **SETTINGS).learner(
            [], 0
        )
        learner.learn(3 * 4096 * 16, lambda: None, lambda *_: times.append(time.process_time()))
        print(times[-1] - times[-3], flush=True)


def module_hook_rows(release: str = "d44fe47", rounds: int = 9) -> Iterator[Row]:
    def start(python: str, source: str) -> subprocess.Popen[str]:
        path = os.pathsep.join(filter(None, [source, str(Path(__file__).parent)]))
        command = [python, "-P", "-c", f"import {Path(__file__).stem} as this; this.serve()"]
        environment, pipe = os.environ | {"PYTHONPATH": path}, subprocess.PIPE
        return subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True)

    def seconds(process: subprocess.Popen[str], module: str) -> float:
        print(module, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    with start(*released(release)) as then, start(sys.executable, str(CHECKOUT)) as now:
        turns = (then, PLAIN), (now, PLAIN), (now, MIRROR_DESCENT)
        taken = [[seconds(*turn) for turn in turns] for _ in range(rounds)]
    for label, at, target in (
        ("A module with the mirror-descent loss, over the same without", 1, 0.7),
        ("A module without hooks, over the release's", 0, 0.95),
    ):
        ratios = sorted(each[at] / each[at + 1] for each in taken)
        ratio = statistics.median(ratios)
        result = f"{ratio:.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        yield label, result, f"{target}x", ratio >= target


if __name__ == "__main__":
    misses: list[bool] = []
    print_rows(module_hook_rows(*sys.argv[1:2]), misses)
    sys.exit(any(misses))
