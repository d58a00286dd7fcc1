"""Checks that ten million recorded rows need at most 1.2 times their arrays, plus 300 MB.

python benchmarks/record_memory.py     (it takes about 7 GB of memory and 1.2 GB of disk)
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import war_env

ROWS = 10_000_000
AGENTS = "saver", "steady"


def peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    games = int(1.02 * ROWS / war_env.evaluate(*AGENTS).mean_turns)
    war_env.record(*AGENTS, games=2)  # may compile
    start = time.process_time()
    data = war_env.record(*AGENTS, games=games)
    recorded = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        data.save(file := Path(folder, "rows.npz"))
        written = file.stat().st_size
    print(f"{len(data):,} rows in {recorded - start:.1f} CPU seconds")
    print(f"{written / 1e6:,.0f} MB written in {time.process_time() - recorded:.1f} CPU seconds")
    arrays = data.observations, data.masks, data.actions, data.rewards, data.game
    size = sum(array.nbytes for array in arrays)
    allowed = 1.2 * size + 300e6
    print(f"Arrays {size / 1e6:,.0f} MB, peak {peak_bytes() / 1e6:,.0f} MB", end=", ")
    print(f"allowed {allowed / 1e6:,.0f} MB")
    sys.exit(len(data) < ROWS or peak_bytes() > allowed)


if __name__ == "__main__":
    main()
