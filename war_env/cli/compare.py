"""`war-env compare`."""

import functools
import itertools
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from war_env.cli import options
from war_env.cli.agent_options import Loading, given_rules, split_name
from war_env.cli.reporting import check_outputs, deliver_report, live_bar, run_record
from war_env.engine.rules import Rules
from war_env.errors import InputError, require_extra
from war_env.text import printable

if TYPE_CHECKING:
    from war_env.agents.base import Agent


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
    attack: Annotated[
        bool, Option("--attack", help="Also measure how exploitable each method is.")
    ] = False,
    attack_steps: Annotated[
        int | None, options.count("The attack's budget for a run. Default: about a minute's.")
    ] = None,
) -> None:
    """Compare methods, with intervals across their training runs."""
    from war_env.agents.heuristics import SIMPLE
    from war_env.arena.compare import compare as play
    from war_env.arena.compare import method_runs
    from war_env.arena.report_data import comparison_data
    from war_env.arena.report_text import comparison_text
    from war_env.arena.suites import suite_for

    if attack_steps and not attack:
        raise InputError("--attack-steps is the budget of an attack: add --attack")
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
    loaded = loading.load(specs, against, rules)
    players, opponents = dict(zip(specs, loaded, strict=False)), loaded[len(specs) :]
    made = {name: [players[spec] for spec in own] for name, own in runs.items()}
    with live_bar() as update:
        match = {"games": games, "seed": seed, "num_threads": threads}
        measure = _attack(loaded[: len(specs)], match, attack_steps, update) if attack else None
        result = play(
            made,
            opponents or SIMPLE,
            games,
            seed,
            loaded[0].rules,
            num_threads=threads,
            progress=lambda done, total: update(description="Playing", completed=done, total=total),
            suite=suite,
            attack=measure,
        )
    applied = loading.applied_to(*players.values())
    asked = {"against": against, "suite": suite, "games": games, "seed": seed, **applied}
    asked |= {"attack": attack, "attack_steps": attack_steps}
    data = comparison_data(result, run_record("compare", methods, result.rules, asked))
    deliver_report(comparison_text(result), data, json, csv, (latex, result.to_latex))


def _attack(
    runs: Sequence["Agent"], match: dict[str, Any], steps: int | None, update: Callable[..., None]
) -> Callable[["Agent"], Any]:
    """An exact best response if every run has one, and otherwise the same attack for all."""
    from rich.markup import escape

    from war_env.agents.base.contract import require_probabilities
    from war_env.agents.mixture import members_of
    from war_env.exact.best_response import best_response, needed_detail
    from war_env.exact.size import check_size

    measure: Callable[..., Any] = functools.partial(best_response, rules=runs[0].rules)
    try:
        agents = [agent for run in runs for agent, _ in members_of(run)]
        for agent in agents:
            require_probabilities(agent)
        check_size(runs[0].rules, needed_detail(runs[0].rules, *agents).suits)
    except InputError:
        require_extra("train", "torch", "stable_baselines3")
        from war_env.train.exploit import STANDARD_STEPS, standard_attack

        measure = functools.partial(standard_attack, **match, steps=steps or STANDARD_STEPS)
    numbers = itertools.count(1)

    def attack(run: "Agent") -> Any:
        words = f"Attacking {escape(printable(run.name))} ({next(numbers)} of {len(runs)})"
        update(description=words, completed=0)
        return measure(run, progress=lambda done, total: update(completed=done, total=total))

    return attack


def _method(argument: str) -> tuple[str, str | list[str]]:
    """A name and its runs. A path may itself hold a comma."""
    from war_env.arena.sweep_summary import is_sweep

    name, runs = split_name(argument)
    if is_sweep(runs):
        return "" if runs == argument else name, runs
    if runs == argument or os.path.exists(runs):  # noqa: PTH110 (Path's raises on a long name)
        return name, [runs]
    if not all(runs.split(",")):
        raise InputError(f"a method is written NAME=AGENT,AGENT..., not {argument!r}")
    return name, runs.split(",")
