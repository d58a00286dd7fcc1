"""Times `muon-ppo` and `demo` beside SB3's PPO, in one run on two cores.

Run it with `make bench-learning` on an idle machine. It exits with 1 if a target is missed.
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from speed import Row, keep_to_two_cores, measure, print_rows
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import war_env
from war_env.train.runs.curves import save_figure

Curve = list[tuple[float, float]]


def seconds_of(*words: object) -> float:
    """A whole command, from the interpreter's start."""
    print("running", *words, file=sys.stderr)
    start = time.perf_counter()
    command = [sys.executable, "-m", "war_env", *map(str, words)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def trained(folder: Path, *words: object) -> tuple[float, float, Curve]:
    """The seconds taken, the agent's worst score, and the run's worst score by wall time."""
    began, seconds = time.time(), seconds_of(*words, "--out", folder)
    log = EventAccumulator(str(folder / "tensorboard")).Reload()
    points = zip(*(log.Scalars(f"score/{name}") for name in war_env.SIMPLE), strict=True)
    curve = [(each[0].wall_time - began, min(event.value for event in each)) for each in points]
    worst = min(war_env.evaluate(folder, name, 4000).score for name in war_env.SIMPLE)
    return seconds, worst, curve


def listed(scores: tuple[float, ...]) -> str:
    return ", ".join(f"{score:.1%}" for score in scores)


def rate_rows() -> Iterator[Row]:
    # In rounds, so that a slow spell of the machine falls on all alike.
    names = ("muon-ppo", "same-ppo", "same-ppo-two-threads", "multiply")
    taken = [[measure(name) for name in names] for _ in range(3)]
    ours, one, two, multiply = (
        statistics.median(figures["rate"] for figures in tries)
        for tries in zip(*taken, strict=True)
    )
    chosen = taken[0][0]
    yield "Samples learnt from a second", f"{ours:,.0f}", "", True
    for label, theirs in (("one thread, its default", one), ("two threads", two)):
        result = f"{ours / theirs:.2f}x of {theirs:,.0f}"
        yield f"That over SB3's PPO on {label}", result, "3x", ours >= 3 * theirs
    result = f"{ours * chosen['flops'] / multiply:.0%} of {multiply / 1e9:.0f} GFLOP/s"
    yield f"Share of the matrix-multiply rate ({chosen['precision']})", result, "", True


def command_rows(folder: Path, plot: Path) -> Iterator[Row]:
    for algo in ("muon-ppo", "ppo"):  # fills the compile cache
        seconds_of("train", "--algo", algo, "--steps", 1, "--out", folder / f"first-{algo}")
    base, worst, curve = trained(folder / "ppo", "train", "--algo", "ppo")
    yield "`train --algo ppo`", f"{base:.0f} s, worst score {worst:.1%}", "", True

    demos = [trained(folder / f"demo-{seed}", "demo", "--seed", seed) for seed in range(5)]
    times, scores, curves = zip(*demos, strict=True)
    plot_curves(plot, curve, curves)
    yield "`demo`: worst score, seeds 0 to 4", listed(scores), "90%", min(scores) >= 0.9
    ratio = statistics.median(times) / base
    yield "`demo`: time", f"{ratio * base:.0f} s, {ratio:.2f}x", "0.5x", ratio <= 0.5


def plot_curves(path: Path, slow: Curve, fast: tuple[Curve, ...]) -> None:
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.add_subplot()
    lines = [axes.plot(*zip(*curve, strict=True), ".-", color="C0")[0] for curve in fast]
    (line,) = axes.plot(*zip(*slow, strict=True), ".-", color="C1")
    axes.legend([lines[0], line], ["muon-ppo, five seeds", "ppo"], frameon=False)
    axes.set(xlabel="seconds since the command began", ylabel="worst score", xlim=0, ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    save_figure(path, figure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path("docs/images/learning.png"))
    plot = parser.parse_args().plot
    keep_to_two_cores()
    misses: list[bool] = []
    with tempfile.TemporaryDirectory() as folder:
        print_rows(itertools.chain(rate_rows(), command_rows(Path(folder), plot)), misses)
    sys.exit(int(any(misses)))


if __name__ == "__main__":
    main()
