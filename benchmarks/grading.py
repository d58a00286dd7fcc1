"""Checks `war-env grade`: its time, its interval, and that company changes no agent's points.

python benchmarks/grading.py [time] [width] [coverage] [company]

It exits with 1 if a target is missed. `time` needs an idle machine.
"""

import argparse
import itertools
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from speed import Row, keep_to_two_cores, print_rows, seconds_to_run

import war_env
from war_env.arena.coverage import GRADES, model_deals, points_coverage
from war_env.arena.suites import SUITES

SUITE = SUITES["v1"]
GAME_COUNTS = (20, 200, 2000)


def seconds_of(*words: object) -> float:
    return seconds_to_run(["-m", "war_env", *map(str, words)], 1)


def grades(folder: Path, *words: object) -> tuple[float, list[dict]]:
    seconds = seconds_of("grade", *words, "--json", folder / "grade.json")
    return seconds, json.loads((folder / "grade.json").read_text())["grades"]


def width_row(name: str, points: float, low: float, high: float) -> Row:
    result = f"{points:.1f}, -{points - low:.2f} and +{high - points:.2f}"
    return f"Points of {name}", result, "1.5", max(points - low, high - points) <= 1.5


def time_rows(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    games, steps = ("--games", options.games), ("--steps", options.steps) if options.steps else ()
    seconds_of("demo", "--steps", 1, "--games", 2, "--out", folder / "first")  # compiles
    demo = seconds_of("demo", *steps, *games, "--out", folder / "demo")
    seconds, (found,) = grades(folder, folder / "demo", *games)
    result = f"{seconds:.0f} s of {demo:.0f} s, {seconds / demo:.2f}x"
    yield "`grade` of the demo's agent, over `demo`", result, "1x", seconds <= demo
    yield width_row("the demo's agent", found["points"], *found["interval"])


def width_rows(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    """The widest is that of an agent whose worst score is near 50%."""
    for game in SUITE.games:
        found = war_env.grade("champion", games=options.games, rules=game)
        yield width_row(f"`champion`, {game}", found.points, *found.interval)


def coverage_rows(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    def real_deals(agent: str) -> np.ndarray:
        match = options.games, 0, "three-wars"
        played = (war_env.evaluate(agent, name, *match, per_game=True) for name in SUITE.opponents)
        return np.array([each.results.reshape(-1, 2).sum(1) + 2 for each in played])

    models = (
        (f"{name}, {shared:.0%} of the luck shared", model_deals(scores, shared))
        for (name, scores), shared in itertools.product(GRADES.items(), (0, 0.9))
    )
    real = ((f"`{agent}` in three wars", real_deals(agent)) for agent in ("saver", "champion"))
    for name, pairs in itertools.chain(models, real):
        held = [points_coverage(pairs, games, options.trials) for games in GAME_COUNTS]
        result = ", ".join(f"{share:.1%}" for share in held)
        yield f"Coverage at {GAME_COUNTS} games: {name}", result, "94%", min(held) >= 0.94


def company_rows(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    words = "--game", "three-wars", "--games", min(options.games, 100)
    (alone,) = grades(folder, "champion-v0", *words)[1]
    beside = grades(folder, "random", "champion-v0", "saver", *words, "--threads", 1)[1][1]
    result = f"{alone['points']:.4f} and {beside['points']:.4f}"
    yield "Points alone, and beside others", result, "the same", alone == beside


PARTS = {"time": time_rows, "width": width_rows, "coverage": coverage_rows, "company": company_rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; default: all")
    parser.add_argument("--games", type=int, default=2000)
    parser.add_argument("--steps", type=int, help="the demo's")
    parser.add_argument("--trials", type=int, default=4000, help="for each share covered")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    keep_to_two_cores()
    misses: list[bool] = []
    with tempfile.TemporaryDirectory() as folder:
        parts = (PARTS[name](Path(folder), options) for name in options.parts or PARTS)
        print_rows(itertools.chain.from_iterable(parts), misses)
    sys.exit(int(any(misses)))


if __name__ == "__main__":
    main()
