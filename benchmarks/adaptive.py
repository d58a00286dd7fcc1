"""`adaptive` against the suite, and under attack. Name some parts, or none for all.

grade   its points, and the matchups that have targets
attack  the look-ahead, which is told what it would play, with a critic fitted to it
bait    an attacker that plays as `saver`, and then strikes with that look-ahead, by turns
speed   its move over the solver's

It exits with 1 if a target is missed.
"""

import argparse
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from attacks import SEED, microseconds_a_move
from speed import Row, print_rows

import war_env
from war_env.train.exploit import DEALS, attack

RHYTHMS = 10, 30, 100  # turns of bait, and then as many of attack


class Baiter(war_env.Agent):
    """The attacker is asked on every turn, so that it follows its target's state."""

    def __init__(self, attacker: war_env.Agent, turns: int) -> None:
        super().__init__(f"bait for {turns} turns at a time", attacker.rules)
        self.attacker, self.turns = attacker, turns
        self.bait = war_env.make_agent("saver", attacker.rules)

    def choose(self, games: Any, rows: Any, seat: int, carry: Any) -> tuple[Any, Any]:
        strikes, carry = self.attacker.choose(games, rows, seat, carry)
        is_bait = games["table"]["turns"][rows] // self.turns % 2 == 0
        return np.where(is_bait, self.bait.choose(games, rows, seat, None)[0], strikes), carry


def row(label: str, match: Any, least: float = 0, most: float = 1) -> Row:
    target = f"{least:.0%}" if least else f"{most:.0%} or less"
    return label, str(match), target, least <= match.score <= most


def grade_rows(target: war_env.Agent, games: int, threads: int | None) -> Iterator[Row]:
    grade = war_env.grade(target, games=games, seed=SEED, num_threads=threads)
    tiers = ", ".join(f"{name} {tier.score:.1%}" for name, tier in grade.tiers.items())
    rest = f"worst {grade.worst:.1%}, {grade.limit_share:.1%} at limit"
    yield "Points", f"{grade}; {tiers}; {rest}", "75", grade.points >= 75
    for name, least in (("simple", 0.9), ("strangers", 0.85)):
        yield row(
            f"Its worst of the {name}", grade.matchups[grade.tiers[name].worst_opponent], least
        )
    yield row("Against champion-v1", grade.matchups["champion-v1"], 0.68)


def attack_rows(target: war_env.Agent, games: int, changes: Any, out: Path) -> Iterator[Row]:
    found = attack(target, changes, games, out, method="look-ahead")
    yield row("The look-ahead", found.evaluation, most=0.69)


def bait_rows(target: war_env.Agent, games: int, threads: int | None, out: Path) -> Iterator[Row]:
    attacker = war_env.look_ahead(target, critic=out / "look-ahead.npz", deals=DEALS)
    for turns in RHYTHMS:
        match = war_env.evaluate(Baiter(attacker, turns), target, games, SEED, num_threads=threads)
        yield row("Bait", match, most=0.69)


def speed_rows() -> Iterator[Row]:
    own, solver = (microseconds_a_move(war_env.make_agent(name)) for name in ("adaptive", "solver"))
    yield "Its move over the solver's", f"{own / solver:.2f}x", "1.3x or less", own <= 1.3 * solver


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--game", default="arneson")
    parser.add_argument("--games", type=int, default=2000)
    parser.add_argument("--steps", type=float, default=18e6, help="as in war-env exploit")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--out", type=Path, default="runs/adaptive", help="keeps the attack")
    args = parser.parse_args()
    target = war_env.make_agent("adaptive", args.game)
    changes = {"steps": args.steps, "seed": SEED, "threads": args.threads or 2}
    parts = {
        "grade": grade_rows(target, args.games, args.threads),
        "attack": attack_rows(target, args.games, changes, args.out),
        "bait": bait_rows(target, args.games, args.threads, args.out),
        "speed": speed_rows(),
    }
    if set(args.parts) - set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    misses: list[bool] = []
    print_rows(itertools.chain(*(parts[name] for name in args.parts or parts)), misses)
    sys.exit(int(any(misses)))


if __name__ == "__main__":
    main()
