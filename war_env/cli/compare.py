"""`war-env compare`."""

import os
from typing import Annotated

import typer

from war_env.cli.agent_options import Against, Deterministic, Loading, Normalize, Observation
from war_env.cli.options import (
    AllowOtherRules,
    Rule,
    Seed,
    Threads,
    plain_value,
    rules_from,
    split_assignment,
)
from war_env.cli.reporting import Csv, Json, Latex, check_outputs, deliver, progress_bar, run_record
from war_env.errors import InputError


def compare(
    methods: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME=AGENT,AGENT...",
            help="A method and its training runs, or a sweep's folder.",
        ),
    ],
    against: Against = None,
    games: Annotated[int, typer.Option(min=1, help="Games for each run and opponent.")] = 2000,
    game: Annotated[
        str | None,
        typer.Option("--game", metavar="GAME", help="Default: a sweep's rules, or else arneson."),
    ] = None,
    rule: Rule = None,
    seed: Seed = 0,
    json: Json = None,
    csv: Csv = None,
    latex: Latex = None,
    deterministic: Deterministic = False,
    observation: Observation = None,
    normalize: Normalize = None,
    allow_other_rules: AllowOtherRules = False,
    threads: Threads = None,
) -> None:
    """Compare methods, with intervals across their training runs."""
    from war_env.agents.heuristics import SIMPLE
    from war_env.arena.compare import compare as play
    from war_env.arena.compare import method_runs
    from war_env.arena.evaluate import deal_count
    from war_env.arena.reports.data import comparison_data, to_csv, to_json
    from war_env.arena.reports.text import comparison_text

    named = [_method(argument) for argument in methods]
    runs, swept = method_runs(named)
    rules = rules_from(game or "arneson", rule)
    if swept and not game:
        changes = (split_assignment("--rule", change) for change in rule or ())
        rules = swept.changed({field: plain_value(text) for field, text in changes})
    against = against or list(SIMPLE)
    specs = [spec for own in runs.values() for spec in own]
    sweeps = [own for _, own in named if isinstance(own, str)]
    loading = Loading(deterministic, observation, normalize, allow_other_rules)
    check_outputs(json, csv, latex, inputs=[*sweeps, *specs, *against, *loading.files])
    deal_count(games, len(specs) * len(against))
    loaded = loading.load(specs, against, rules)
    players, opponents = dict(zip(specs, loaded, strict=False)), loaded[len(specs) :]
    made = {name: [players[spec] for spec in own] for name, own in runs.items()}
    with progress_bar() as progress:
        result = play(made, opponents, games, seed, rules, num_threads=threads, progress=progress)
    applied = loading.applied_to(*players.values())
    options = {"against": against, "games": games, "seed": seed, **applied}
    data = comparison_data(result, run_record("compare", methods, rules, options))
    deliver(
        comparison_text(result),
        (json, lambda: to_json(data)),
        (csv, lambda: to_csv(data)),
        (latex, result.to_latex),
    )


def _method(argument: str) -> tuple[str, str | list[str]]:
    """A name and its runs. A path may itself hold an equals sign or a comma."""
    from war_env.arena.reports.sweep_summary import is_sweep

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
