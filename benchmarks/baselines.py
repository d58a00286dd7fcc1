"""Makes the table of baselines: every built-in agent, and each recipe over three seeds.

python benchmarks/baselines.py --out runs/baselines [--game three-wars] [NAME...]

Finished runs and grades are kept in the folder, so the same command goes on after a stop. Name
agents or recipes to work on those alone. It prints the table of all that the folder holds.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import fmean

from war_env.agents.loading import BUILT_IN
from war_env.arena.reports.wording import percent
from war_env.arena.suites import SUITES
from war_env.files import write_text
from war_env.train.recipes import RECIPES

SUITE = SUITES["v1"]
AGENTS = [name for name in BUILT_IN if name != "champion"]
SEEDS = range(3)
SHARE_OF_GAMES = {"solver": 0.1}  # it takes about 100 times as long as a network


def core_minutes(*words: object) -> float:
    """Processor time, which other work on the machine changes little."""
    print("running", *words, file=sys.stderr)
    command, before = [sys.executable, "-m", "war_env", *map(str, words)], os.times()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    user, system = (after[field] - before[field] for field in (2, 3))  # of the children
    return (user + system) / 60


def runs_of(recipe: str) -> list[str]:
    return [f"{recipe}-{seed}" for seed in SEEDS]


def train(folder: Path, recipe: str, options: argparse.Namespace) -> None:
    """An unfinished run starts again, so that its minutes are those of one whole command."""

    def minutes(run: Path, *words: object) -> float:
        shutil.rmtree(run, ignore_errors=True)
        return core_minutes("train", "--algo", recipe, "--game", options.game, "--out", run, *words)

    runs = dict(enumerate(folder / "runs" / name for name in runs_of(recipe)))
    if left := [seed for seed, run in runs.items() if not (run / "minutes").exists()]:
        minutes(runs[left[0]], "--steps", 1)  # fills the compile cache
    for seed in left:
        steps = ("--steps", options.steps) if options.steps else ()
        write_text(runs[seed] / "minutes", str(minutes(runs[seed], "--seed", seed, *steps)))


def grade(folder: Path, name: str, options: argparse.Namespace) -> None:
    if not (report := folder / "grades" / f"{name}.json").exists():
        agent = name if name in AGENTS else folder / "runs" / name
        games = max(round(options.games * SHARE_OF_GAMES.get(name, 1)), 2)
        words = "--suite", SUITE.name, "--game", options.game, "--games", games, "--json", report
        core_minutes("grade", agent, *words)


def row(folder: Path, name: str) -> tuple[float, list[str]] | None:
    """Its points and its cells, once all of its grades are there. A recipe's are means."""
    names = runs_of(name) if name in RECIPES else [name]
    files = [folder / "grades" / f"{each}.json" for each in names]
    if not all(file.exists() for file in files):
        return None
    grades = [json.loads(file.read_text())["grades"][0] for file in files]
    points = fmean(each["points"] for each in grades)
    spread, cost = "{:.1f} to {:.1f}".format(*grades[0]["interval"]), ["", ""]
    if name in RECIPES:
        runs = [folder / "runs" / each for each in names]
        steps = json.loads((runs[0] / "run.json").read_text())["settings"]["steps"]
        minutes = fmean(float((run / "minutes").read_text()) for run in runs)
        spread = ", ".join(f"{each['points']:.1f}" for each in grades)
        cost = [f"{steps:,}", f"{minutes:.1f}"]
    shares = [
        *([each["tiers"][tier]["score"] for each in grades] for tier in SUITE.tiers),
        *([each[figure] for each in grades] for figure in ("worst", "limit_share")),
    ]
    cells = [f"{100 * fmean(each):.1f}" for each in shares]
    attacks = ", ".join(attack_cell(each["look_ahead"]) for each in grades if each["look_ahead"])
    return points, [f"`{name}`", f"**{points:.1f}**", spread, *cells, attacks, *cost]


def attack_cell(match: dict) -> str:
    return f"{percent(match['score'], match['interval'])} in {match['games']:,} games"


def print_table(folder: Path) -> None:
    rows = {name: row(folder, name) for name in [*AGENTS, *RECIPES]}
    headers = ["Agent", "Points", "Interval, or seeds", *map(str.capitalize, SUITE.tiers)]
    headers += ["Worst", "At limit", "Look-ahead", "Samples", "Core-minutes"]
    print("|", " | ".join(headers), "|\n|---|" + "--:|" * (len(headers) - 1))
    for _, cells in sorted(filter(None, rows.values()), reverse=True):
        print("|", " | ".join(cells), "|")
    if missing := [name for name, found in rows.items() if not found]:
        print("Still to do:", *missing, file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every agent and recipe")
    parser.add_argument("--out", type=Path, default=Path("runs/baselines"))
    parser.add_argument("--game", choices=SUITE.games, default=SUITE.games[0])
    parser.add_argument("--games", type=int, default=2000, help="against each opponent")
    parser.add_argument("--steps", type=int, help="in place of each recipe's own")
    parser.add_argument("--train-only", action="store_true", help="leave the grades for later")
    options = parser.parse_args()
    if unknown := set(options.names) - {*AGENTS, *RECIPES}:
        parser.error(f"no such agent or recipe: {', '.join(unknown)}")
    # Rows of another size never mix with these.
    folder = options.out / f"{options.game}-{options.games}-{options.steps or 'default'}"
    (folder / "grades").mkdir(parents=True, exist_ok=True)
    for name in options.names or [*AGENTS, *RECIPES]:
        if name in RECIPES:
            train(folder, name, options)
        if not options.train_only:
            for each in runs_of(name) if name in RECIPES else [name]:
                grade(folder, each, options)
    print_table(folder)


if __name__ == "__main__":
    main()
