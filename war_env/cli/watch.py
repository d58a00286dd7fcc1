"""`war-env watch`."""

from pathlib import Path
from typing import Annotated

import typer

from war_env.cli import options, viewing
from war_env.files import atomic_write, check_writable
from war_env.text import printable


def watch(
    agent: Annotated[str, typer.Argument(help="A name, a saved agent or module:attribute.")],
    opponent: Annotated[str, typer.Argument(help="The agent that it plays.")],
    index: Annotated[
        int, typer.Option(min=0, help="Which game of the evaluation to show, counted from 0.")
    ] = 0,
    games: Annotated[int, typer.Option(min=1, help="How many games the evaluation had.")] = 10_000,
    reveal: Annotated[bool, typer.Option("--reveal", help="Show both hands.")] = False,
    gif: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a GIF in place of the text.")
    ] = None,
    game: options.Game = "arneson",
    rule: options.Rule = None,
    seed: options.Seed = 0,
    deterministic: viewing.Deterministic = False,
    allow_other_rules: options.AllowOtherRules = False,
    observation: viewing.Observation = None,
    normalize: viewing.Normalize = None,
    ascii_only: viewing.Ascii = False,
) -> None:
    """Show one game turn by turn, as text or as a GIF.

    It is game number --index of `war-env evaluate AGENT --against OPPONENT` with the same options,
    seen from AGENT's seat.
    """
    rules = options.rules_from(game, rule)
    if gif is not None:
        check_writable(gif)

    from war_env.agents.loading import make_agent
    from war_env.arena.replay import replay
    from war_env.drawing.account import counted, result_account, shown_names
    from war_env.drawing.gif import write_gif
    from war_env.drawing.terminal import Terminal
    from war_env.drawing.text import NAME_WIDTH, transcript

    player = make_agent(
        agent,
        rules,
        deterministic=deterministic or None,
        allow_other_rules=allow_other_rules,
        observation=observation,
        normalize=normalize,
    )
    played = replay(
        player,
        opponent,
        games,
        seed,
        rules,
        index=index,
        reveal=reveal,
        allow_other_rules=allow_other_rules,
    )
    terminal = Terminal(ascii_only=ascii_only)
    names = shown_names(played.names, NAME_WIDTH, terminal.symbols)
    seat = played.seat
    title = f"Game {index} of seed {seed}: {names[seat]}, in seat {seat}, against {names[1 - seat]}"
    if gif is None:
        terminal.show(title)
        for turn in transcript(played.scenes, played.names, symbols=terminal.symbols):
            terminal.show(turn)
        return
    with atomic_write(gif) as file:
        write_gif(file, played.scenes, played.names)
    result = result_account(played.scenes[-1], names)
    wrote = f"Wrote {counted(played.turns, 'turn')} to {printable(str(gif))}"
    # A GIF that is piped from standard output must not have words after it.
    typer.echo(f"{title}\n{result}\n{wrote}", err=not gif.is_file())
