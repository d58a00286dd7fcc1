"""`war-env play`."""

import secrets
from typing import Annotated

from typer import Argument, Option

from war_env.cli import options
from war_env.cli.agent_options import Loading, own_game

_STAND_IN = "counter"


def play(
    agent: Annotated[
        str | None,
        Argument(
            metavar="AGENT", help="A name, a saved agent or module:attribute. Default: champion."
        ),
    ] = None,
    game: Annotated[
        str | None,
        Option("--game", metavar="GAME", help="Default: the agent's own, or else three-wars."),
    ] = None,
    rule: options.Rule = None,
    seed: Annotated[
        int | None, options.from_zero("The same seed gives the same deal. Default: fresh.")
    ] = None,
    deterministic: options.Deterministic = False,
    allow_other_rules: options.AllowOtherRules = False,
    observation: options.Observation = None,
    normalize: options.Normalize = None,
    output: options.Output = None,
    ascii_only: options.Ascii = False,
) -> None:
    """Play against an agent in the terminal.

    Press a card's number to play it, h for the champion's hint, and q to quit.
    """
    from war_env.agents.loading import CHAMPIONS
    from war_env.cli.terminal_game import TerminalGame, champion_for
    from war_env.drawing.terminal import Terminal

    specs = [] if agent is None else [agent]
    rules = options.rules_from(own_game(specs, "three-wars") if game is None else game, rule)
    terminal, champion = Terminal(ascii_only=ascii_only), champion_for(rules, allow_other_rules)
    spec = "champion" if agent is None else agent
    if rules.hand_size == 0 and spec in ("champion", *CHAMPIONS):
        spec = "random"  # there is nothing to choose
    elif agent is None and champion is None:
        spec = _STAND_IN
        terminal.show(f"{spec} stands in for the champion, which was made for other rules.")
    loading = Loading(deterministic, observation, normalize, allow_other_rules, output)
    (opponent,) = loading.load([spec], [], rules)
    if rules.hand_size == 0:
        opponent.name = agent or "Computer"
    seed = secrets.randbelow(1_000_000) if seed is None else seed
    TerminalGame(opponent, champion, seed, terminal).play()
