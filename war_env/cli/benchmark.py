"""`war-env benchmark`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from war_env.cli import options
from war_env.cli.agent_options import Loading, given_rules, own_game
from war_env.cli.reporting import check_outputs, deliver_report, progress_bar, run_record
from war_env.engine.rules import Rules
from war_env.errors import InputError
from war_env.text import printable


def benchmark(
    agents: Annotated[
        list[str] | None,
        Argument(
            metavar="[AGENT]...",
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
) -> None:
    """Play every agent against every other, and rate them."""
    specs = list(agents or ())
    loading = Loading(deterministic, observation, normalize, allow_other_rules, output)
    check_outputs(json, csv, html, latex, inputs=[*specs, *loading.files])

    from war_env.arena.benchmark import benchmark as play
    from war_env.arena.report_data import benchmark_data
    from war_env.arena.report_page import benchmark_page
    from war_env.arena.report_text import benchmark_text

    rules = given_rules(game, rule, specs)
    if len(specs) < 2:
        rules = rules or options.rules_from(own_game(specs, "arneson"), None)
        specs += [name for name in _built_in(rules, allow_other_rules) if name not in specs]
    players = loading.load(specs, [], rules)
    rules = players[0].rules
    with progress_bar() as progress:
        result = play(players, games, seed, rules, num_threads=threads, progress=progress)
    asked = {"games": games, "seed": seed, **loading.applied_to(*players)}
    record = run_record("benchmark", specs, rules, asked)
    others = (html, lambda: benchmark_page(result, record["command"])), (latex, result.to_latex)
    deliver_report(benchmark_text(result), benchmark_data(result, record), json, csv, *others)


def _built_in(rules: Rules, allow_other_rules: bool) -> list[str]:
    """The heuristics, and the champion if it can play."""
    from war_env.agents.loading import FIELD, make_agent

    try:
        make_agent("champion", rules, allow_other_rules=allow_other_rules)
    except InputError as error:
        print(f"Without champion: {printable(str(error))}", file=sys.stderr)
        return [*FIELD]
    return [*FIELD, "champion"]
