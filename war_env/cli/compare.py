"""`war-env compare`."""

import os
from typing import Annotated

from typer import Argument, Option

from war_env.cli import options
from war_env.cli.agent_options import Loading, given_rules
from war_env.cli.reporting import check_outputs, deliver_report, progress_bar, run_record
from war_env.engine.rules import Rules
from war_env.errors import InputError


def compare(
    methods: Annotated[
        list[str],
        Argument(
            metavar="NAME=AGENT,AGENT...",
            help="A method and its training runs, or a sweep's folder.",
        ),
    ],
    against: options.Against = None,
    games: Annotated[int, options.count("Games for each run and opponent.")] = 2000,
    game: options.OwnGame = None,
    rule: options.Rule = None,
    seed: options.Seed = 0,
    json: options.Json = None,
    csv: options.Csv = None,
    latex: options.Latex = None,
    deterministic: options.Deterministic = False,
    observation: options.Observation = None,
    normalize: options.Normalize = None,
    output: options.Output = None,
    allow_other_rules: options.AllowOtherRules = False,
    threads: options.Threads = None,
    suite: Annotated[
        str | None,
        Option(metavar="VERSION", help="Give points on this suite, such as v1, as grade does."),
    ] = None,
) -> None:
    """Compare methods, with intervals across their training runs."""
    from war_env.agents.heuristics import SIMPLE
    from war_env.arena.compare import compare as play
    from war_env.arena.compare import method_runs
    from war_env.arena.evaluate import deal_count
    from war_env.arena.report_data import comparison_data
    from war_env.arena.report_text import comparison_text
    from war_env.arena.suites import suite_for

    named = [_method(argument) for argument in methods]
    everyone = [spec for own in method_runs(named, None, True).values() for spec in own]
    rules = given_rules(game, rule, [*everyone, *(against or ())])
    runs = method_runs(named, rules, allow_other_rules)
    if suite is None:
        against = against or list(SIMPLE)
    elif against:
        raise InputError("a suite has its own opponents: give --suite or --against, not both")
    else:
        against = []
        suite_for(suite, rules or Rules())  # before an agent is refused for the same rules
    specs = [spec for own in runs.values() for spec in own]
    sweeps = [own for _, own in named if isinstance(own, str)]
    loading = Loading(deterministic, observation, normalize, allow_other_rules, output)
    check_outputs(json, csv, latex, inputs=[*sweeps, *everyone, *against, *loading.files])
    deal_count(games, len(specs) * len(against))
    loaded = loading.load(specs, against, rules)
    players, opponents = dict(zip(specs, loaded, strict=False)), loaded[len(specs) :]
    made = {name: [players[spec] for spec in own] for name, own in runs.items()}
    with progress_bar() as progress:
        result = play(
            made,
            opponents or SIMPLE,
            games,
            seed,
            loaded[0].rules,
            num_threads=threads,
            progress=progress,
            suite=suite,
        )
    applied = loading.applied_to(*players.values())
    asked = {"against": against, "suite": suite, "games": games, "seed": seed, **applied}
    data = comparison_data(result, run_record("compare", methods, result.rules, asked))
    deliver_report(comparison_text(result), data, json, csv, (latex, result.to_latex))


def _method(argument: str) -> tuple[str, str | list[str]]:
    """A name and its runs. A path may itself hold an equals sign or a comma."""
    from war_env.arena.sweep_summary import is_sweep

    if is_sweep(argument):
        return "", argument
    name, equals, runs = argument.partition("=")
    if not equals or os.path.exists(argument):  # noqa: PTH110 (Path's raises on a long name)
        return argument, [argument]
    if name and (is_sweep(runs) or os.path.exists(runs)):  # noqa: PTH110
        return name, runs
    if not name or not all(runs.split(",")):
        raise InputError(f"a method is written NAME=AGENT,AGENT..., not {argument!r}")
    return name, runs.split(",")
