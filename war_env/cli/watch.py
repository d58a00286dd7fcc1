"""`war-env watch`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from war_env.cli import options
from war_env.cli.agent_options import Loading, given_rules
from war_env.cli.reporting import check_outputs
from war_env.errors import InputError
from war_env.files import atomic_write, is_stream, write_text
from war_env.text import counted, printable


def watch(
    agent: options.Agent,
    opponent: options.Opponent,
    index: Annotated[
        int, options.from_zero("Which game of the evaluation to show, counted from 0.")
    ] = 0,
    games: Annotated[int, options.count("How many games the evaluation had.")] = 10_000,
    reveal: Annotated[bool, Option("--reveal", help="Show both hands.")] = False,
    gif: Annotated[
        Path | None, Option(metavar="FILE", help="Write a GIF in place of the text.")
    ] = None,
    game: options.OwnGame = None,
    rule: options.Rule = None,
    seed: options.Seed = 0,
    deterministic: options.Deterministic = False,
    allow_other_rules: options.AllowOtherRules = False,
    observation: options.Observation = None,
    normalize: options.Normalize = None,
    output: options.Output = None,
    ascii_only: options.Ascii = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write a page for the browser in its place.")
    ] = None,
    coach: Annotated[
        str | None,
        Option(metavar="AGENT", help="In the page, review the choices as this agent sees them."),
    ] = None,
) -> None:
    """Show one game turn by turn, as text, as a GIF or as a page.

    It is game number --index of `war-env evaluate AGENT --against OPPONENT` with the same options,
    seen from AGENT's seat.
    """
    if coach is not None and html is None:
        raise InputError("--coach marks turns in the page: add --html FILE")
    others = [opponent] if coach is None else [opponent, coach]
    loading = Loading(deterministic, observation, normalize, allow_other_rules, output)
    check_outputs(gif, html, inputs=[agent, *others, *loading.files])

    from war_env.arena.evaluate import versions_of
    from war_env.arena.replay import replay, watch_command
    from war_env.arena.reports.wording import describe_rules, summary
    from war_env.drawing.account import result_account, shown_names
    from war_env.drawing.picture.gif import write_gif
    from war_env.drawing.terminal import Terminal
    from war_env.drawing.text import NAME_WIDTH, transcript

    players = loading.load([agent], others, given_rules(game, rule, [agent, *others]))
    player, other, *coaches = players
    rules, adviser = player.rules, coaches[0] if coaches else None
    played = replay(player, other, games, seed, rules, index=index, reveal=reveal, coach=adviser)
    terminal = Terminal(ascii_only=ascii_only)
    names = shown_names(played.names, NAME_WIDTH, terminal.symbols)
    seat = played.seat
    title = f"Game {index} of seed {seed}: {names[seat]}, in seat {seat}, against {names[1 - seat]}"
    title += "\n" + summary(describe_rules(rules), versions_of(players))
    if not (files := [path for path in (gif, html) if path]):
        terminal.show(title)
        for turn in transcript(played.scenes, played.names, symbols=terminal.symbols):
            terminal.show(turn)
        return
    if html:
        specs, applied = (agent, opponent, coach), loading.applied_to(player)
        command = watch_command(specs, rules, seed, index, games, reveal, applied)
        write_text(html, played.to_html(command))
    if gif:
        with atomic_write(gif) as file:
            write_gif(file, played.scenes, played.names)
    result = result_account(played.scenes[-1], names)
    wrote = f"Wrote {counted(played.turns, 'turn')} to {printable(' and '.join(map(str, files)))}"
    # A file that is piped from standard output must not have words after it.
    echo(f"{title}\n{result}\n{wrote}", err=any(map(is_stream, files)))
