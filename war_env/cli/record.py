"""`war-env record`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from war_env.cli import options
from war_env.cli.agent_options import Loading, given_rules
from war_env.cli.reporting import check_outputs, progress_bar
from war_env.files import is_stream
from war_env.text import printable


def record(
    agent: options.Agent,
    opponent: options.Opponent,
    out: Annotated[Path, Option(metavar="FILE", help="The .npz file to write.")],
    games: Annotated[int, options.count("Games to record.")] = 1000,
    record_observation: Annotated[
        str, Option(metavar="KIND", help="The observations to write: memory, table or recall.")
    ] = "memory",
    game: options.OwnGame = None,
    rule: options.Rule = None,
    seed: options.Seed = 0,
    deterministic: options.Deterministic = False,
    observation: options.Observation = None,
    normalize: options.Normalize = None,
    output: options.Output = None,
    allow_other_rules: options.AllowOtherRules = False,
    threads: options.Threads = None,
) -> None:
    """Save AGENT's turns as arrays, for imitation or offline RL.

    The games are those of `war-env evaluate AGENT --against OPPONENT` with the same options.
    """
    loading = Loading(deterministic, observation, normalize, allow_other_rules, output)
    check_outputs(out, inputs=[agent, opponent, *loading.files])

    from war_env.arena.record import record as play

    rules = given_rules(game, rule, [agent, opponent])
    player, other = loading.load([agent], [opponent], rules)
    with progress_bar() as progress:
        data = play(
            player,
            other,
            games,
            seed,
            player.rules,
            observation=record_observation,
            num_threads=threads,
            progress=progress,
        )
    with progress_bar("Writing"):
        data.save(out)
    echo(f"{data}\nWrote {printable(str(out))}", err=is_stream(out))
