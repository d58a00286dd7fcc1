"""`war-env benchmark`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from war_env.cli.agent_options import Deterministic, Loading, Normalize, Observation
from war_env.cli.options import AllowOtherRules, Game, Rule, Seed, Threads, rules_from
from war_env.cli.reporting import (
    Csv,
    Json,
    Latex,
    check_outputs,
    deliver,
    progress_bar,
    run_record,
    show,
)
from war_env.engine.rules import Rules
from war_env.errors import InputError
from war_env.text import printable

if TYPE_CHECKING:
    from war_env.arena.benchmark import Benchmark


def benchmark(
    agents: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[AGENT]...",
            help="Built-in names, saved agents or module:attribute. "
            "With fewer than two, the built-in agents join in.",
        ),
    ] = None,
    games: Annotated[int, typer.Option(min=1, help="Games in each matchup.")] = 2000,
    game: Game = "arneson",
    rule: Rule = None,
    seed: Seed = 0,
    json: Json = None,
    csv: Csv = None,
    html: Annotated[
        Path | None, typer.Option("--html", metavar="FILE", help="Write a page with charts.")
    ] = None,
    deterministic: Deterministic = False,
    observation: Observation = None,
    normalize: Normalize = None,
    allow_other_rules: AllowOtherRules = False,
    threads: Threads = None,
    latex: Latex = None,
) -> None:
    """Play every agent against every other, and rate them."""
    rules = rules_from(game, rule)
    specs = list(agents or ())
    loading = Loading(deterministic, observation, normalize, allow_other_rules)
    check_outputs(json, csv, html, latex, inputs=[*specs, *loading.files])

    from war_env.arena.match import require_limit
    from war_env.arena.reports.data import benchmark_data, to_csv, to_json
    from war_env.arena.reports.pages import benchmark_page
    from war_env.arena.reports.text import benchmark_text

    require_limit(rules)
    joining, misfit = _built_in(rules, allow_other_rules) if len(specs) < 2 else ([], None)
    specs += [name for name in joining if name not in specs]
    players = loading.load(specs, [], rules)
    if misfit:
        print(f"Without champion: {printable(misfit)}", file=sys.stderr)
    result = _play(players, rules, games, seed, threads)
    options = {"games": games, "seed": seed, **loading.applied_to(*players)}
    record = run_record("benchmark", specs, rules, options)
    data = benchmark_data(result, record)
    deliver(
        benchmark_text(result),
        (json, lambda: to_json(data)),
        (csv, lambda: to_csv(data)),
        (html, lambda: benchmark_page(result, record["command"])),
        (latex, result.to_latex),
    )


def print_benchmark(agents: Iterable[Any], rules: Rules, games: int, seed: int) -> "Benchmark":
    """Play a benchmark with a progress bar, and print its report."""
    from war_env.arena.reports.text import benchmark_text

    result = _play(agents, rules, games, seed, None)
    show(benchmark_text(result))
    return result


def _play(
    agents: Iterable[Any], rules: Rules, games: int, seed: int, threads: int | None
) -> "Benchmark":
    from war_env.arena.benchmark import benchmark as play

    with progress_bar() as progress:
        return play(agents, games, seed, rules, num_threads=threads, progress=progress)


def _built_in(rules: Rules, allow_other_rules: bool) -> tuple[list[str], str | None]:
    """The heuristics and the champion, or else the reason why the champion cannot play."""
    from war_env.agents.loading import BUILT_IN, CHAMPIONS, make_agent

    heuristics = [name for name in BUILT_IN if name not in ("champion", *CHAMPIONS)]
    try:
        make_agent("champion", rules, allow_other_rules=allow_other_rules)
    except InputError as error:
        return heuristics, str(error)
    return [*heuristics, "champion"], None
