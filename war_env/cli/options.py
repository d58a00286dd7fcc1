"""The options that several commands share."""

from typing import Annotated, Any

import typer

from war_env.engine.rules import Rules, resolve_rules
from war_env.errors import InputError

Game = Annotated[
    str, typer.Option("--game", metavar="GAME", help="arneson, three-wars, classic or tiny.")
]
Rule = Annotated[
    list[str] | None,
    typer.Option("--rule", metavar="FIELD=VALUE", help="Change one rule. Repeatable."),
]
Seed = Annotated[int, typer.Option("--seed", min=0, help="The same seed gives the same games.")]
Threads = Annotated[
    int | None, typer.Option("--threads", min=1, help="Threads to play on. Default: every core.")
]
AllowOtherRules = Annotated[
    bool,
    typer.Option("--allow-other-rules", help="Let saved agents play rules not their own."),
]


def rules_from(game: str, changes: list[str] | None) -> Rules:
    """The rules that `--game` and `--rule` describe."""
    pairs = (split_assignment("--rule", change) for change in changes or ())
    return resolve_rules({field: plain_value(text) for field, text in pairs}, game)


def split_assignment(option: str, text: str) -> tuple[str, str]:
    field, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{option} takes FIELD=VALUE, not {text!r}")
    return field.strip().replace("-", "_"), value.strip()


def plain_value(text: str) -> Any:
    """A typed word as None, a bool or a number, if it is one."""
    words = {"none": None, "null": None, "true": True, "false": False}
    if text.lower() in words:
        return words[text.lower()]
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text
