"""The phrases that the reports share."""

from collections.abc import Sequence

from war_env.arena.evaluate import MANY_AT_LIMIT
from war_env.arena.tabular import describe_games
from war_env.engine.rules import GAMES, Rules

LIMIT_NOTE = f"* The turn limit scored more than {MANY_AT_LIMIT:.0%} of these games."

_TITLES = {
    "arneson": "Arneson's War",
    "three-wars": "Three wars",
    "classic": "Classic War",
    "tiny": "Tiny",
}


def nearest_game(rules: Rules) -> tuple[str, list[str]]:
    """The named game that these rules differ least from, and each change as FIELD=VALUE."""
    game = min(GAMES, key=lambda name: len(rules.differences(GAMES[name])))
    return game, [f"{name}={value}" for name, value in rules.differences(GAMES[game]).items()]


def describe_rules(rules: Rules) -> str:
    game, changes = nearest_game(rules)
    return _TITLES[game] + (f" ({', '.join(changes)})" if changes else "")


def describe_suite(suite: str, rules: Rules, games: int, seed: int) -> str:
    return f"{describe_rules(rules)}, suite {suite}: {describe_games(games, seed)}"


def stranger_note(name: str, met: Sequence[str]) -> str:
    return f"{name} trained against {', '.join(met)}, so the strangers were not all new to it."


def describe_cycle(cycle: Sequence[str]) -> str:
    return " beats ".join([*cycle, cycle[0]])


def limit_mark(share: float) -> str:
    return "*" if share > MANY_AT_LIMIT else " "
