"""`war-env play`."""

import secrets
from typing import Annotated

from typer import Argument

from war_env.cli import options
from war_env.cli.agent_options import Loading
from war_env.engine.rules import Rules
from war_env.errors import InputError
from war_env.text import printable

_STAND_IN = "counter"


def play(
    agent: Annotated[
        str | None,
        Argument(
            metavar="AGENT", help="A name, a saved agent or module:attribute. Default: champion."
        ),
    ] = None,
    game: options.Game = "three-wars",
    rule: options.Rule = None,
    seed: Annotated[
        int | None, options.from_zero("The same seed gives the same deal. Default: fresh.")
    ] = None,
    deterministic: options.Deterministic = False,
    allow_other_rules: options.AllowOtherRules = False,
    observation: options.Observation = None,
    normalize: options.Normalize = None,
    ascii_only: options.Ascii = False,
) -> None:
    """Play against an agent in the terminal.

    Press a card's number to play it, h for the champion's hint, and q to quit.
    """
    rules = options.rules_from(game, rule)

    from war_env.agents.loading import CHAMPIONS
    from war_env.cli.terminal_game import Sitting
    from war_env.drawing.terminal import Terminal

    spec, note = agent, None
    if rules.hand_size == 0 and agent in (None, "champion", *CHAMPIONS):
        spec = "random"  # there is nothing to choose
    elif spec is None:
        spec, note = _default_opponent(rules)
    any_rules = allow_other_rules or agent is None
    loading = Loading(deterministic, observation, normalize, any_rules)
    (opponent,) = loading.load([spec], [], rules)
    if rules.hand_size == 0:
        opponent.name = agent or "Computer"
    terminal = Terminal(ascii_only=ascii_only)
    if note:
        terminal.show(note)
    Sitting(opponent, secrets.randbelow(1_000_000) if seed is None else seed, terminal).play()


def _default_opponent(rules: Rules) -> tuple[str, str | None]:
    """The champion wherever it can play, and what the person should know about that."""
    from war_env.cli.terminal_game import champion_for

    try:
        _, trained = champion_for(rules)
    except InputError as error:
        return _STAND_IN, f"{_STAND_IN} stands in for the champion: {printable(str(error))}."
    return "champion", None if trained else "The champion was trained on other rules than these."
