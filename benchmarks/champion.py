"""Attacks the champions at several budgets, plays the newest against the field, and plots it.

It takes about an hour and a half on two cores. Each attack's report is kept in `--out`, so a
second call does only what is missing. It exits with 1 if a target is missed.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from breadth import STRANGERS, stranger
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter
from speed import Row, print_rows

import war_env
from war_env.agents.loading import NEWEST_CHAMPION
from war_env.engine.rules import GAMES
from war_env.train.curves import save_figure
from war_env.train.exploit import exploiter_settings

TITLES = {"arneson": "The whole deck", "three-wars": "Three wars"}
PLOTTED = ("counter", "champion-v0", NEWEST_CHAMPION)
MILLIONS = (3, 10, 30, 100)
SEEDS = (1, 2, 3)  # the champions were trained on seed 0
SLOWER = 0.3  # the second learning rate, as a share of the default for both Muon and Adam
# The most that an exploiter may score at each budget, and the least that the champion must.
MOST = {"arneson": {30: 0.54, 100: 0.60}, "three-wars": {30: 0.53, 100: 0.56}}
LEAST = {
    "arneson": {"champion-v0": 0.7, "counter": 0.9, "search": 0.8}
    | dict.fromkeys(war_env.SIMPLE, 0.93)
    | dict.fromkeys(STRANGERS, 0.9),
    "three-wars": {"champion-v0": 0.58, "counter": 0.65, "search": 0.65}
    | dict.fromkeys(war_env.SIMPLE, 0.65),
}


class Attack(NamedTuple):
    game: str
    agent: str
    millions: int
    seed: int = SEEDS[0]
    pace: float = 1.0

    def result(self, folder: Path) -> dict[str, Any]:
        path, usual = folder / f"{'_'.join(map(str, self))}.json", exploiter_settings()
        if not path.exists():
            words = ["--game", self.game, "--steps", self.millions * 10**6, "--seed", self.seed]
            for name in ("muon_rate", "learning_rate"):
                words += ["--set", f"{name}={self.pace * getattr(usual, name):g}"]
            words = ["exploit", self.agent, *words, "--set", "threads=1", "--json", path]
            print("running", *words, file=sys.stderr)
            command = [sys.executable, "-m", "war_env", *map(str, words)]
            subprocess.run(command, check=True, capture_output=True)
        report = json.loads(path.read_text())
        return {**report["matchups"][0], **report["attack"]}


def attacks(game: str) -> Iterator[Attack]:
    for millions in reversed(MILLIONS):
        for seed in SEEDS if millions == 30 else SEEDS[:1]:
            yield Attack(game, NEWEST_CHAMPION, millions, seed)
        if millions in MOST[game]:
            yield Attack(game, NEWEST_CHAMPION, millions, pace=SLOWER)
        if millions <= 30:  # by then both are beaten widely
            yield from (Attack(game, agent, millions) for agent in PLOTTED[:-1])


def rows(game: str, results: dict[Attack, dict[str, Any]]) -> Iterator[Row]:
    for attack, found in sorted(results.items()):
        if attack.game == game:
            most = MOST[game].get(attack.millions) if attack.agent == NEWEST_CHAMPION else None
            label = f"Exploiting `{attack.agent}`: {attack.millions}M steps, seed {attack.seed}"
            result = f"{found['score']:.1%}, {found['limit_share']:.0%} at limit"
            result += ", still rising" * bool(found["still_rising"])
            result += ", a failed attack" * (found["score"] < 0.5)
            target = f"{most:.0%} or less" if most else ""
            yield f"{label}, rates x{attack.pace}", result, target, found["score"] <= (most or 1)
    for name, least in LEAST[game].items():
        opponent = stranger(name) if name in STRANGERS else name
        games = 2000 if name == "search" else 10_000
        match = war_env.evaluate(NEWEST_CHAMPION, opponent, games, SEEDS[0], GAMES[game])
        result = f"{match.score:.1%}, {match.limit_share:.0%} at limit"
        yield f"Against `{name}`", result, f"{least:.0%}", match.score >= least


def plot(path: Path, results: dict[Attack, dict[str, Any]]) -> None:
    """Each point is the highest score of the attacks at that budget."""
    figure = Figure(figsize=(8.5, 3.8), layout="constrained")
    for axes, game in zip(figure.subplots(1, 2, sharey=True), TITLES, strict=True):
        for agent in PLOTTED:
            best: dict[int, float] = {}
            for attack, found in sorted(results.items()):
                if (attack.game, attack.agent) == (game, agent):
                    steps = attack.millions * 10**6
                    best[steps] = max(best.get(steps, 0), found["score"])
            axes.plot(list(best), list(best.values()), "o-", label=agent)
        axes.axhline(0.5, color="grey", linewidth=0.8, linestyle=":")
        axes.set(title=TITLES[game], xlabel="the exploiter's steps", xscale="log")
        axes.set_xticks([millions * 10**6 for millions in MILLIONS])
        axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.axes[0].set_ylabel("the exploiter's score")
    figure.axes[1].legend(frameon=False)
    save_figure(path, figure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/attacks"))
    parser.add_argument("--plot", type=Path, default=Path("docs/images/exploitability.png"))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    planned = [attack for game in TITLES for attack in attacks(game)]
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda attack: attack.result(args.out), planned)
        results = dict(zip(planned, found, strict=True))
    plot(args.plot, results)
    misses: list[bool] = []
    for game, title in TITLES.items():
        print(f"\n{title}")
        print_rows(rows(game, results), misses)
    sys.exit(int(any(misses)))


if __name__ == "__main__":
    main()
