"""`war-env grade`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from war_env.cli import options
from war_env.cli.agent_options import Loading, given_rules
from war_env.cli.reporting import check_outputs, deliver_report, progress_bar, run_record
from war_env.engine.rules import Rules


def grade(
    agents: Annotated[
        list[str],
        Argument(metavar="AGENT...", help="Built-in names, saved agents or module:attribute."),
    ],
    suite: Annotated[str, Option(metavar="VERSION", help="The suite of opponents.")] = "v1",
    games: Annotated[int, options.count("Games against each opponent.")] = 2000,
    game: options.OwnGame = None,
    rule: options.Rule = None,
    seed: options.Seed = 0,
    json: options.Json = None,
    csv: options.Csv = None,
    latex: options.Latex = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a page with charts.")] = None,
    deterministic: options.Deterministic = False,
    observation: options.Observation = None,
    normalize: options.Normalize = None,
    output: options.Output = None,
    allow_other_rules: options.AllowOtherRules = False,
    threads: options.Threads = None,
) -> None:
    """Give each agent points out of 100, on a frozen suite of opponents."""
    agents = list(dict.fromkeys(agents))
    loading = Loading(deterministic, observation, normalize, allow_other_rules, output)
    check_outputs(json, csv, latex, html, inputs=[*agents, *loading.files])

    from war_env.arena.evaluate import deal_count
    from war_env.arena.grade import grade as play
    from war_env.arena.grade import grade_table
    from war_env.arena.report_data import grade_data
    from war_env.arena.report_page import grade_page
    from war_env.arena.report_text import grade_text
    from war_env.arena.suites import suite_for

    rules = given_rules(game, rule, agents)
    deal_count(games, len(agents) * len(suite_for(suite, rules or Rules()).opponents))
    players, grades = loading.load(agents, [], rules), []
    rules = players[0].rules
    for number, player in enumerate(players, 1):
        with progress_bar(f"Grading {number} of {len(players)}") as progress:
            found = play(player, suite, games, seed, rules, num_threads=threads, progress=progress)
        grades.append(found)
    asked = {"suite": suite, "games": games, "seed": seed, **loading.applied_to(*players)}
    record = run_record("grade", agents, rules, asked)
    page = html, lambda: grade_page(grades, record["command"])
    table = latex, grade_table(grades).to_latex
    deliver_report(grade_text(grades), grade_data(grades, record), json, csv, page, table)
