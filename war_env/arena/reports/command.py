"""The command line that gives a result again."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from war_env.arena.reports.wording import nearest_game
from war_env.engine.rules import Rules


def command_line(
    command: str, agents: Sequence[str], rules: Rules, options: Mapping[str, Any]
) -> str:
    """An option that is None or False is left out, and a list repeats its flag."""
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
