"""`war-env simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from war_env.cli import options
from war_env.cli.agent_options import Loading, own_game
from war_env.cli.reporting import check_outputs, deliver_report, progress_bar, run_record
from war_env.errors import InputError, one_of


def simulate(
    games: Annotated[
        int | None, options.count("Games to play. Default: 100,000, or 1 with --deal.")
    ] = None,
    deal: Annotated[
        Path | None, Option(metavar="FILE", help="Start from the two piles in this file.")
    ] = None,
    game: Annotated[
        str | None,
        Option(
            "--game",
            metavar="GAME",
            help="arneson, three-wars, classic or tiny. "
            "Default: classic, or with --agent the agents' own or else arneson.",
        ),
    ] = None,
    rule: options.Rule = None,
    seed: options.Seed = 0,
    agent: Annotated[
        list[str] | None,
        Option(
            "--agent",
            metavar="AGENT",
            help="Who plays a hand: once for both seats, or once for each. Default: random.",
        ),
    ] = None,
    histogram: Annotated[
        str, Option(metavar="COUNT", help="What to draw: rounds, turns or ties.")
    ] = "rounds",
    json: options.Json = None,
    observation: options.Observation = None,
    normalize: options.Normalize = None,
    output: options.Output = None,
    allow_other_rules: options.AllowOtherRules = False,
    threads: options.Threads = None,
) -> None:
    """Show how long games last and how they end."""
    specs = agent or []
    if len(specs) > 2:
        raise InputError(f"--agent is given once or twice, not {len(specs)} times")
    loading = Loading(False, observation, normalize, allow_other_rules, output)
    check_outputs(json, inputs=[deal or "", *specs, *loading.files])
    default = "arneson" if specs else "classic"
    rules = options.rules_from(own_game(specs, default) if game is None else game, rule)
    if specs and not rules.hand_size:
        raise InputError("--agent needs a game with a hand to choose from, such as --game arneson")

    from war_env.arena.deal_file import read_deal
    from war_env.arena.report_data import simulation_data
    from war_env.arena.report_text import simulation_text
    from war_env.arena.simulate import LENGTHS
    from war_env.arena.simulate import simulate as play

    one_of("--histogram", histogram, LENGTHS)
    piles = read_deal(deal, rules) if deal else None
    players = loading.load(specs or ["random"], [], rules)
    with progress_bar() as progress:
        result = play(
            rules,
            games,
            seed,
            agents=(players[0], players[-1]),
            deal=piles,
            per_game=False,
            allow_other_rules=allow_other_rules,
            num_threads=threads,
            progress=progress,
        )
    asked = {"games": result.games, "seed": seed, "deal": deal and str(deal), "agent": agent}
    record = run_record("simulate", [], rules, asked | loading.applied_to())
    deliver_report(simulation_text(result, histogram), simulation_data(result, record), json)
