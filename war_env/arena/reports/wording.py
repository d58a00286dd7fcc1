"""The phrases that the reports share."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from war_env.engine.rules import GAMES, Rules
from war_env.text import counted, printable

MANY_AT_LIMIT = 0.1  # above this share, a score says as much about the limit as about the agents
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


def describe_run(rules: Rules, games: int, seed: int, suite: str | None = None) -> str:
    title = describe_rules(rules) + (f", suite {suite}" if suite else "")
    return f"{title}: {counted(games, 'game')} a matchup, seed {seed}"


def describe_cycle(cycle: Sequence[str]) -> str:
    return " beats ".join([*cycle, cycle[0]])


def stranger_notes(name: str, met: Sequence[str]) -> list[str]:
    note = f"{name} trained against {', '.join(met)}, so the strangers were not all new to it."
    return [note] if met else []


def left_out_notes(causes: Mapping[str, str]) -> list[str]:
    return [f"{name} was left out: {cause}" for name, cause in causes.items()]


def version_notes(versions: Mapping[str, str]) -> list[str]:
    return [f"{name} is {version}." for name, version in versions.items()]


def summary(figures: str, versions: Mapping[str, str]) -> str:
    """A result in one line that is safe to print."""
    return printable(figures + "".join(f" ({name} is {it})" for name, it in versions.items()))


def limit_notes(shares: Iterable[float]) -> list[str]:
    return [LIMIT_NOTE] if any(map(limit_mark, shares)) else []


def limit_mark(share: float) -> str:
    return "*" if share > MANY_AT_LIMIT else ""


def limit_cell(share: float) -> str:
    return f"{share:.1%}{limit_mark(share)}"


def with_interval(value: float, interval: tuple[float, float] | None, form: str = ".1f") -> str:
    ends = " ({:{form}} to {:{form}})".format(*interval, form=form) if interval else ""
    return f"{value:{form}}{ends}"


def percent(share: float, interval: tuple[float, float] | None = None, sign: str = "") -> str:
    """For a table whose caption gives the unit."""
    ends = interval and (100 * interval[0], 100 * interval[1])
    return with_interval(100 * share, ends, f"{sign}z.1f")


def command_line(
    command: str, agents: Sequence[str], rules: Rules, options: Mapping[str, Any]
) -> str:
    """The line that repeats a result. An option that is None or False is left out."""
    game, changes = nearest_game(rules)
    words = ["war-env", command]
    for name, value in {"game": game, "rule": changes, **options}.items():
        flag = "--" + name.replace("_", "-")
        for each in value if isinstance(value, list) else [value]:
            if each is not None and each is not False:
                words += [flag] if each is True else [flag, str(each)]
    if any(agent.startswith("-") for agent in agents):
        words.append("--")
    return shlex.join([*words, *agents])
