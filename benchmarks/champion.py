"""Attacks the champions at several budgets, plays the newest against the field, and plots it.

It takes about 80 minutes on two cores. Each attack's report is kept in `--out`, so a
second call does only what is missing. It exits with 1 if a target is missed.
"""

import argparse
import functools
import hashlib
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
from war_env.train.runs.curves import save_figure

TITLES = {"arneson": "The whole deck", "three-wars": "Three wars"}
PLOTTED_GAME, PLOTTED = "arneson", ("counter", "champion-v0", NEWEST_CHAMPION)
MILLIONS = (3, 10, 30, 100)
SEEDS = (1, 2, 3)  # the champions were trained on seed 0
_SLOWER = {"muon_rate": 0.006, "learning_rate": 0.0006}
# A new critic's errors first drag an exploiter below 50%, so two kinds take more care over it.
_CARE = {"critic_layers": "128,128", "critic_warmup": 80, "ent_coef": 0.003, "learn_share": 0.3}
_PATIENCE = {"muon_rate": 0.003, "learning_rate": 0.0003, "last_rate": 0.3}
KINDS: dict[str, dict[str, Any]] = {
    "default": {},
    "slower": _SLOWER,
    "careful": _SLOWER | _CARE,
    "patient": _CARE | _PATIENCE | {"critic_pace": 6, "critic_warmup": 100},
}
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
    kind: str = "default"

    def result(self, folder: Path) -> dict[str, Any]:
        path = folder / f"{'_'.join(map(str, self))}_{self.digest()}.json"
        if not path.exists():
            words = ["exploit", self.agent, "--game", self.game, "--seed", self.seed]
            words += ["--steps", self.millions * 10**6, "--json", path]
            for name, value in (KINDS[self.kind] | {"threads": 1}).items():
                words += ["--set", f"{name}={value}"]
            print("running", *words, file=sys.stderr)
            command = [sys.executable, "-m", "war_env", *map(str, words)]
            subprocess.run(command, check=True, capture_output=True)
        report = json.loads(path.read_text())
        return {**report["matchups"][0], **report["attack"]}

    def digest(self) -> str:
        """So that a kept report is never taken for one on other weights or settings."""
        digest = hashlib.sha256(json.dumps(KINDS[self.kind]).encode())
        if network := getattr(war_env.make_agent(self.agent, GAMES[self.game]), "network", None):
            digest.update(b"".join(part.tobytes() for layer in network.dense for part in layer))
        return digest.hexdigest()[:8]


def attacks(game: str) -> Iterator[Attack]:
    newest = functools.partial(Attack, game, NEWEST_CHAMPION)
    yield from (newest(100, kind=kind) for kind in ("default", "slower", "careful"))
    yield from (newest(30, seed, kind) for kind in ("patient", "default") for seed in SEEDS)
    yield from (newest(30, kind=kind) for kind in ("careful", "slower"))
    if game == PLOTTED_GAME:
        yield from (newest(millions, kind="slower") for millions in (10, 3))
        for millions in (30, 10, 3):  # by then both are beaten widely
            yield from (Attack(game, agent, millions) for agent in PLOTTED[:-1])


def attack_rows(game: str, results: dict[Attack, dict[str, Any]]) -> Iterator[Row]:
    for attack, found in sorted(results.items()):
        if attack.game == game:
            label = f"Exploiting `{attack.agent}`: {attack.millions}M steps, seed {attack.seed}"
            result = f"{found['score']:.1%}, {found['limit_share']:.0%} at limit"
            result += ", still rising" * bool(found["still_rising"])
            result += ", a failed attack" * (found["score"] < 0.5)
            yield f"{label}, {attack.kind}", result, "", True
    for millions, most in MOST[game].items():
        target = game, NEWEST_CHAMPION, millions
        best = max(found["score"] for attack, found in results.items() if attack[:3] == target)
        result = f"{best:.1%}" if best >= 0.5 else "not shown: every attack failed"
        label = f"The best exploiter of `{NEWEST_CHAMPION}` after {millions}M steps"
        yield label, result, f"{most:.0%} or less", 0.5 <= best <= most


def match_rows(game: str) -> Iterator[Row]:
    for name, least in LEAST[game].items():
        opponent = stranger(name) if name in STRANGERS else name
        games = 2000 if name == "search" else 10_000
        match = war_env.evaluate(NEWEST_CHAMPION, opponent, games, SEEDS[0], GAMES[game])
        result = f"{match.score:.1%}, {match.limit_share:.0%} at limit"
        yield f"Against `{name}`", result, f"{least:.0%}", match.score >= least


def plot(path: Path, results: dict[Attack, dict[str, Any]]) -> None:
    """Each point is the highest score of the attacks at that budget."""
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.add_subplot()
    for agent in PLOTTED:
        best: dict[int, float] = {}
        for attack, found in sorted(results.items()):
            if (attack.game, attack.agent) == (PLOTTED_GAME, agent):
                steps = attack.millions * 10**6
                best[steps] = max(best.get(steps, 0), found["score"])
        axes.plot(list(best), list(best.values()), "o-", label=agent)
    axes.axhline(0.5, color="grey", linewidth=0.8, linestyle=":")
    axes.set(xlabel="the exploiter's budget in steps", ylabel="its score", xscale="log")
    axes.set_xticks([millions * 10**6 for millions in MILLIONS])
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(frameon=False, title="against")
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
        print_rows([*attack_rows(game, results), *match_rows(game)], misses)
    sys.exit(int(any(misses)))


if __name__ == "__main__":
    main()
