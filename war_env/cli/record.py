"""`war-env record`."""

from pathlib import Path
from typing import Annotated

import typer

from war_env.cli.agent_options import Deterministic, Loading, Normalize, Observation
from war_env.cli.options import AllowOtherRules, Game, Rule, Seed, Threads, rules_from
from war_env.cli.reporting import check_outputs, progress_bar
from war_env.files import is_stream
from war_env.text import printable


def record(
    agent: Annotated[
        str, typer.Argument(metavar="AGENT", help="A name, a saved agent or module:attribute.")
    ],
    opponent: Annotated[str, typer.Argument(metavar="OPPONENT", help="The agent that it plays.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .npz file to write.")],
    games: Annotated[int, typer.Option(min=1, help="Games to record.")] = 1000,
    record_observation: Annotated[
        str, typer.Option(metavar="KIND", help="The observations to write: memory or table.")
    ] = "memory",
    game: Game = "arneson",
    rule: Rule = None,
    seed: Seed = 0,
    deterministic: Deterministic = False,
    observation: Observation = None,
    normalize: Normalize = None,
    allow_other_rules: AllowOtherRules = False,
    threads: Threads = None,
) -> None:
    """Save AGENT's turns as arrays, for imitation or offline RL.

    The games are those of `war-env evaluate AGENT --against OPPONENT` with the same options.
    """
    rules = rules_from(game, rule)
    loading = Loading(deterministic, observation, normalize, allow_other_rules)
    check_outputs(out, inputs=[agent, opponent, *loading.files])

    from war_env.arena.record import record as play

    player, other = loading.load([agent], [opponent], rules)
    with progress_bar() as progress:
        data = play(
            player,
            other,
            games,
            seed,
            rules,
            observation=record_observation,
            num_threads=threads,
            progress=progress,
        )
    with progress_bar("Writing"):
        data.save(out)
    typer.echo(f"{data}\nWrote {printable(str(out))}", err=is_stream(out))
