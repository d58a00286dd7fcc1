"""Plays champion-v2 and the solver against the field. It exits with 1 if a target is missed."""

import argparse
import sys
from collections.abc import Iterator

from speed import Row, print_rows

import war_env
from war_env.agents.heuristics import SIMPLE, STRANGERS
from war_env.engine.rules import GAMES

SEED = 1  # they were trained on seed 0, and chosen on others
PLAYED = {"champion-v2": 10_000, "solver": 2000}
# The least that each must score, in the order of PLAYED.
LEAST = {
    "arneson": {"champion-v1": (0.6, 0.7), "counter": (0.94, 0.93)}
    | dict.fromkeys(SIMPLE, (0.96, 0.93))
    | dict.fromkeys(STRANGERS, (0.93, 0.9)),
    "three-wars": {"champion-v1": (0.53, 0.56)},
}


def match_rows(agent: str, game: str) -> Iterator[Row]:
    for name, targets in LEAST[game].items():
        least = dict(zip(PLAYED, targets, strict=True))[agent]
        match = war_env.evaluate(agent, name, PLAYED[agent], SEED, GAMES[game])
        result = f"{match.score:.1%}, {match.limit_share:.0%} at limit"
        yield f"`{agent}` against `{name}`, {game}", result, f"{least:.0%}", match.score >= least


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agent", choices=PLAYED, action="append")
    parser.add_argument("--game", choices=LEAST, action="append")
    args = parser.parse_args()
    misses: list[bool] = []
    for agent in args.agent or PLAYED:
        for game in args.game or LEAST:
            print_rows(match_rows(agent, game), misses)
    sys.exit(int(any(misses)))


if __name__ == "__main__":
    main()
