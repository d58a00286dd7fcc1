"""What `war-env train` learns for its processor time, beside `--algo ppo` and an earlier release.

Run it with `make bench-learning` on an idle machine. It exits with 1 if a target is missed.
Name some parts to run those alone. `preset` takes about half an hour, and the rest ten minutes.
"""

import argparse
import functools
import itertools
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from beside_release import CHECKOUT, Tree, released, vector_ratio
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from module_rates import module_hook_rows
from ranks import rank_rows
from speed import Row, keep_to_two_cores, print_rows
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import war_env
from war_env.arena.grade import Grade
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.ppo import PPOSettings
from war_env.train.runs.curves import save_figure

HERE = Tree(sys.executable, str(CHECKOUT))
SEEDS = 0, 1, 2  # the settings were chosen on seeds from 100 up
GAMES, ROUNDS = 2000, 3
# Both trees run this, so it uses only what the manual promises. The first update loads the kernels.
RATE = """
import json, sys, tempfile, time
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.training import train

marks, settings = [], MuonPPOSettings(score_points=1, score_games=2, **json.loads(sys.argv[1]))
with tempfile.TemporaryDirectory() as out:
    train(settings, out, on_metrics=lambda row: marks.append((row["steps"], time.process_time())))
(first, start), *_, (last, end), _ = marks  # the last row also waits for the scoring
print((last - first) / (end - start))
"""


class Trained(NamedTuple):
    folder: Path
    began: float
    seconds: float  # of processor time, for the whole command
    wall_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.0f} core-seconds, {self.wall_seconds:.0f} s"

    def worst_by_time(self) -> list[tuple[float, float]]:
        log = EventAccumulator(str(self.folder / "tensorboard")).Reload()
        points = zip(*(log.Scalars(f"score/{name}") for name in war_env.SIMPLE), strict=True)
        return [(at[0].wall_time - self.began, min(each.value for each in at)) for at in points]


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def trained(folder: Path, steps: float, *words: object) -> Trained:
    """`war-env train`, after a run of one update that fills the compile cache."""
    command = [sys.executable, "-m", "war_env", "train", *map(str, words)]
    with tempfile.TemporaryDirectory() as first:
        subprocess.run([*command, "--steps=1", f"--out={first}"], check=True, capture_output=True)
    print("training", folder, file=sys.stderr)
    began, before = time.time(), processor_seconds()
    command += [f"--steps={max(round(steps), 1)}", f"--out={folder}"]
    subprocess.run(command, check=True, capture_output=True)
    return Trained(folder, began, processor_seconds() - before, time.time() - began)


@functools.cache
def yardstick(folder: Path, scale: float) -> Trained:
    return trained(folder / "ppo", scale * PPOSettings.steps, "--algo=ppo")


def graded(run: Trained, scale: float) -> Grade:
    return war_env.grade(run.folder, games=max(2 * round(scale * GAMES / 2), 20))


def default_rows(folder: Path, scale: float, plot: Path) -> Iterator[Row]:
    ppo, runs, grades = yardstick(folder, scale), [], []
    yield "`train --algo ppo`", str(ppo), "", True
    for seed in SEEDS:
        steps = scale * MuonPPOSettings.steps
        runs.append(run := trained(folder / f"default-{seed}", steps, f"--seed={seed}"))
        grades.append(grade := graded(run, scale))
        yield f"`train --seed {seed}`", f"{grade.points:.1f} points in {run}", "", True
        simple = grade.tiers["simple"]
        result = f"{simple.worst:.1%}, against {simple.worst_opponent}"
        yield "Its worst simple heuristic", result, "90%", simple.worst >= 0.9
    points = statistics.mean(grade.points for grade in grades)
    yield "Default `train`: mean points", f"{points:.1f}", "46", points >= 46
    ratio = statistics.mean(run.seconds for run in runs) / ppo.seconds
    yield "Its processor time, over `--algo ppo`'s", f"{ratio:.2f}x", "0.35x or less", ratio <= 0.35
    scores = [
        [*(t.score for t in g.tiers.values()), g.worst, g.limit_share, g.look_ahead.score]
        for g in grades
    ]
    means = ", ".join(f"{statistics.mean(column):.1%}" for column in zip(*scores, strict=True))
    yield "Its four tiers, worst score, games at limit and look-ahead", means, "", True
    plot_curves(plot, ppo, runs)


def preset_rows(folder: Path, scale: float) -> Iterator[Row]:
    ppo, steps = yardstick(folder, scale), MuonPPOSettings.presets["champion"]["steps"]
    run = trained(folder / "champion", scale * steps, "--preset=champion")
    ratio = run.seconds / ppo.seconds
    result = f"{ratio:.1f}x of {ppo.seconds:.0f} core-seconds"
    yield "The preset's processor time, over `--algo ppo`'s", result, "12x or less", ratio <= 12
    grade = graded(run, scale)
    result = "{:.1f} ({:.1f} to {:.1f})".format(grade.points, *grade.interval)
    yield "Its points", result, "60", grade.points >= 60


def samples_a_second(tree: Tree, settings: dict[str, object]) -> float:
    """Of processor time, in a process of its own."""
    print("measuring", tree.source or tree.python, settings, file=sys.stderr)
    environment = os.environ | {"PYTHONPATH": tree.source, "PYTHONSAFEPATH": "1"}
    command = [tree.python, "-c", RATE, json.dumps(settings)]
    return float(subprocess.check_output(command, env=environment))


def rate_rows(release: str, scale: float) -> Iterator[Row]:
    """In pairs, so that a slow spell of the machine falls on both trees alike."""
    defaults, trees = MuonPPOSettings(), (HERE, released(release))
    steps = max(round(4e6 * scale), 2**19)
    mix = {"opponents": defaults.opponents, "self_share": defaults.self_share, "steps": steps}
    pairs = [[samples_a_second(tree, mix) for tree in trees] for _ in range(ROUNDS)]
    ratio = statistics.median(ours / theirs for ours, theirs in pairs)
    result = f"{ratio:.2f}x, at {statistics.median(ours for ours, _ in pairs):,.0f} a core-second"
    yield "Samples in that mix, over the release's", result, "1.7x", ratio >= 1.7


def env_rows(release: str, scale: float) -> Iterator[Row]:
    ratio = vector_ratio(release, max(round(5 * scale), 1))
    yield "The default vector env, over the release's", f"{ratio:.2f}x", "1.25x", ratio >= 1.25


def plot_curves(path: Path, ppo: Trained, defaults: list[Trained]) -> None:
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.add_subplot()
    lines = [
        axes.plot(*zip(*run.worst_by_time(), strict=True), ".-", color=f"C{int(run is ppo)}")[0]
        for run in (*defaults, ppo)
    ]
    axes.legend([lines[0], lines[-1]], ["muon-ppo, three seeds", "ppo"], frameon=False)
    axes.set(xlabel="seconds since the command began", ylabel="worst score", xlim=0, ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    save_figure(path, figure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="by default, all but ranks")
    parser.add_argument("--release", default="d44fe47", help="a commit, or a checkout")
    parser.add_argument("--out", type=Path, help="a new folder, to keep the runs in")
    parser.add_argument("--plot", type=Path, default=CHECKOUT / "docs/images/learning.png")
    parser.add_argument("--scale", type=float, default=1, help="of every budget, for a trial")
    args = parser.parse_args()
    keep_to_two_cores()
    misses: list[bool] = []
    with tempfile.TemporaryDirectory() as name:
        folder = args.out or Path(name)
        plot = args.plot if args.scale == 1 else folder / args.plot.name
        parts = {
            "default": default_rows(folder, args.scale, plot),
            "rate": rate_rows(args.release, args.scale),
            "env": env_rows(args.release, args.scale),
            "modules": module_hook_rows(args.release, max(round(9 * args.scale), 1)),
            "preset": preset_rows(folder, args.scale),
            "ranks": rank_rows(folder / "ranks", args.scale),
        }
        if set(args.parts) - set(parts):
            parser.error(f"the parts are {', '.join(parts)}")
        chosen = args.parts or [part for part in parts if part != "ranks"]
        print_rows(itertools.chain(*(parts[part] for part in chosen)), misses)
    sys.exit(int(any(misses)))


if __name__ == "__main__":
    main()
