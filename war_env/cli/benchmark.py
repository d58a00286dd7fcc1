"""`war-env benchmark`."""

import functools
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from war_env.cli import options
from war_env.cli.agent_options import Loading, split_name
from war_env.cli.reporting import check_outputs, deliver_report, progress_bar, run_record
from war_env.errors import InputError


def benchmark(
    agents: Annotated[
        list[str] | None,
        Argument(
            metavar="[[NAME=]AGENT]...",
            help="Built-in names, saved agents or module:attribute. "
            "With fewer than two, the champion and the heuristics join in.",
        ),
    ] = None,
    games: Annotated[int, options.count("Games in each matchup.")] = 2000,
    game: options.OwnGame = None,
    rule: options.Rule = None,
    seed: options.Seed = 0,
    json: options.Json = None,
    csv: options.Csv = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a page with charts.")] = None,
    deterministic: options.Deterministic = False,
    observation: options.Observation = None,
    normalize: options.Normalize = None,
    output: options.Output = None,
    allow_other_rules: options.AllowOtherRules = False,
    threads: options.Threads = None,
    latex: options.Latex = None,
    keep_going: Annotated[
        bool, Option("--keep-going", help="Leave out an agent that fails, and end with status 1.")
    ] = False,
) -> None:
    """Play every agent against every other, and rate them."""
    entrants = [split_name(argument) for argument in agents or ()]
    names = [name for name, _ in entrants]
    if repeated := [name for name, spec in entrants if name != spec and names.count(name) > 1]:
        raise InputError(f"two agents are named {repeated[0]!r}: give each its own name")
    loading = Loading(deterministic, observation, normalize, allow_other_rules, output)
    check_outputs(json, csv, html, latex, inputs=[*(spec for _, spec in entrants), *loading.files])

    from war_env.arena.benchmark import specs_and_names
    from war_env.arena.evaluate import Schedule
    from war_env.arena.report_data import benchmark_data
    from war_env.arena.report_page import benchmark_page
    from war_env.arena.report_text import benchmark_text
    from war_env.cli.tournament import play_tournament

    specs_and_names(entrants)  # refuses too many
    with progress_bar() as progress:
        schedule = functools.partial(Schedule, games, seed, threads, progress)
        result, players = play_tournament(entrants, loading, game, rule, schedule, keep_going)
    joined = result.names[len(entrants) - len(result.left_out) :]
    asked = {"games": games, "seed": seed, **loading.applied_to(*players), "keep_going": keep_going}
    record = run_record("benchmark", [*(agents or ()), *joined], result.rules, asked)
    others = (html, lambda: benchmark_page(result, record["command"])), (latex, result.to_latex)
    deliver_report(benchmark_text(result), benchmark_data(result, record), json, csv, *others)
    if result.left_out:
        raise Exit(1)
