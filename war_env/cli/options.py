"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from war_env.engine.rules import Rules, resolve_rules
from war_env.errors import InputError, count_of, whole_number

Repeated = list[str] | None


def count(help: str) -> Any:
    """An option for a whole number of 1 or more."""
    return _whole(count_of, 1, help)


def from_zero(help: str) -> Any:
    """An option for a seed or an index."""
    return _whole(whole_number, 0, help)


def _whole(read: Callable[[str, object, int], int], low: int, help: str) -> Any:
    def parse(text: str) -> int:
        try:
            return read("it", text, low)
        except InputError as error:
            raise BadParameter(str(error)) from None

    return Option(parser=parse, metavar="N", help=help)


Game = Annotated[
    str, Option("--game", metavar="GAME", help="arneson, three-wars, classic or tiny.")
]
OwnGame = Annotated[
    str | None,
    Option(
        "--game",
        metavar="GAME",
        help="arneson, three-wars, classic or tiny. Default: the agents' own, or else arneson.",
    ),
]
Rule = Annotated[Repeated, Option(metavar="FIELD=VALUE", help="Change one rule. Repeatable.")]
Seed = Annotated[int, from_zero("The same seed gives the same games.")]
Threads = Annotated[int | None, count("Threads to play on. Default: every core.")]

# Who plays, and how they are loaded.
Agent = Annotated[
    str, Argument(metavar="AGENT", help="A built-in name, a saved agent or module:attribute.")
]
Opponent = Annotated[str, Argument(metavar="OPPONENT", help="The agent that it plays.")]
Against = Annotated[
    Repeated,
    Option(metavar="NAME", help="An opponent. Repeatable. Default: the six simple heuristics."),
]
Deterministic = Annotated[
    bool, Option("--deterministic", help="AGENT takes its likeliest action instead of sampling.")
]
Observation = Annotated[
    Repeated,
    Option(
        metavar="[AGENT=]KIND",
        help="memory, table or recall, for an agent that declares no spaces. Repeatable.",
    ),
]
Output = Annotated[
    Repeated,
    Option(
        metavar="[AGENT=]KIND",
        help="What its network gives: logits, probabilities, action_values or actions. Repeatable.",
    ),
]
Normalize = Annotated[
    Repeated,
    Option(
        metavar="[AGENT=]FILE",
        help="Your own model's VecNormalize file. It is a pickle, so trust it first. Repeatable.",
    ),
]
AllowOtherRules = Annotated[
    bool, Option("--allow-other-rules", help="Let saved agents play rules not their own.")
]

# Output.
Json = Annotated[Path | None, Option(metavar="FILE", help="Write JSON.")]
Csv = Annotated[Path | None, Option(metavar="FILE", help="Write CSV.")]
Latex = Annotated[Path | None, Option(metavar="FILE", help="Write a LaTeX table (booktabs).")]
Ascii = Annotated[bool, Option("--ascii", help="Write suits as letters.")]

# Training.
Algo = Annotated[
    str | None,
    Option(metavar="NAME", help="muon-ppo (default), ppo, maskable-ppo, dqn or recurrent-ppo."),
]
Steps = Annotated[int | None, count("Turns to learn from.")]
Device = Annotated[str | None, Option(metavar="NAME", help="cpu (default), cuda, mps or auto.")]
Set = Annotated[
    Repeated,
    Option("--set", metavar="FIELD=VALUE", help="Change a setting of the recipe. Repeatable."),
]
Opponents = Annotated[
    Repeated,
    Option(
        metavar="NAME",
        help="Repeatable. Default: the six simple heuristics, and for muon-ppo counter and self.",
    ),
]
League = Annotated[bool, Option("--league", help="Also meet past versions and exploiters.")]
Resume = Annotated[bool, Option("--resume", help="Go on from the run's last checkpoint.")]


def rules_from(game: str | Rules, changes: Repeated) -> Rules:
    """The rules that `--game` and `--rule` describe."""
    fields = dict(split_assignment("--rule", change) for change in changes or ())
    return game.changed(fields) if isinstance(game, Rules) else resolve_rules(fields, game)


def split_assignment(option: str, text: str) -> tuple[str, str]:
    field, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{option} takes FIELD=VALUE, not {text!r}")
    return field.strip().replace("-", "_"), value.strip()
