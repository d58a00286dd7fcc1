"""Plays the newest champion against the field. It exits with 1 if a target is missed."""

import sys
from collections.abc import Iterator

from breadth import STRANGERS, stranger
from speed import Row, print_rows

import war_env
from war_env.agents.loading import NEWEST_CHAMPION
from war_env.engine.rules import GAMES

TITLES = {"arneson": "The whole deck", "three-wars": "Three wars"}
SEED = 1  # the champions were trained on seed 0
LEAST = {
    "arneson": {"champion-v0": 0.7, "counter": 0.9, "search": 0.8}
    | dict.fromkeys(war_env.SIMPLE, 0.93)
    | dict.fromkeys(STRANGERS, 0.9),
    "three-wars": {"champion-v0": 0.58, "counter": 0.65, "search": 0.65}
    | dict.fromkeys(war_env.SIMPLE, 0.65),
}


def match_rows(game: str) -> Iterator[Row]:
    for name, least in LEAST[game].items():
        opponent = stranger(name) if name in STRANGERS else name
        games = 2000 if name == "search" else 10_000
        match = war_env.evaluate(NEWEST_CHAMPION, opponent, games, SEED, GAMES[game])
        result = f"{match.score:.1%}, {match.limit_share:.0%} at limit"
        yield f"Against `{name}`", result, f"{least:.0%}", match.score >= least


def main() -> None:
    misses: list[bool] = []
    for game, title in TITLES.items():
        print(f"\n{title}")
        print_rows(match_rows(game), misses)
    sys.exit(int(any(misses)))


if __name__ == "__main__":
    main()
