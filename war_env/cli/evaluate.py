"""`war-env evaluate`."""

from typing import Annotated

from war_env.cli import options
from war_env.cli.agent_options import Loading, given_rules
from war_env.cli.reporting import check_outputs, deliver_report, progress_bar, run_record


def evaluate(
    agent: options.Agent,
    against: options.Against = None,
    games: Annotated[int, options.count("Games against each opponent.")] = 10_000,
    game: options.OwnGame = None,
    rule: options.Rule = None,
    seed: options.Seed = 0,
    json: options.Json = None,
    csv: options.Csv = None,
    deterministic: options.Deterministic = False,
    observation: options.Observation = None,
    normalize: options.Normalize = None,
    output: options.Output = None,
    allow_other_rules: options.AllowOtherRules = False,
    threads: options.Threads = None,
    latex: options.Latex = None,
) -> None:
    """Score one agent against others, with 95% intervals."""
    loading = Loading(deterministic, observation, normalize, allow_other_rules, output)
    check_outputs(json, csv, latex, inputs=[agent, *(against or ()), *loading.files])

    from war_env.agents.heuristics import SIMPLE
    from war_env.arena.evaluate import Schedule, evaluation_table
    from war_env.arena.report_data import evaluation_data

    against = against or list(SIMPLE)
    rules = given_rules(game, rule, [agent, *against])
    player, *opponents = loading.load([agent], against, rules)
    with progress_bar() as progress:
        schedule = Schedule(games, seed, threads, progress)
        schedule.plan(len(opponents))
        matches = [schedule.play(player, opponent) for opponent in opponents]
    asked = {"against": against, "games": games, "seed": seed, **loading.applied_to(player)}
    data = evaluation_data(matches, run_record("evaluate", [agent], player.rules, asked))
    table = evaluation_table(matches)
    deliver_report(table.to_text(), data, json, csv, (latex, table.to_latex))
