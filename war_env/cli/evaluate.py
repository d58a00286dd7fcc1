"""`war-env evaluate`."""

from typing import Annotated

import typer

from war_env.cli.agent_options import Against, Deterministic, Loading, Normalize, Observation
from war_env.cli.options import AllowOtherRules, Game, Rule, Seed, Threads, rules_from
from war_env.cli.reporting import Csv, Json, Latex, check_outputs, deliver, progress_bar, run_record


def evaluate(
    agent: Annotated[
        str,
        typer.Argument(metavar="AGENT", help="A built-in name, a saved agent or module:attribute."),
    ],
    against: Against = None,
    games: Annotated[int, typer.Option(min=1, help="Games against each opponent.")] = 10_000,
    game: Game = "arneson",
    rule: Rule = None,
    seed: Seed = 0,
    json: Json = None,
    csv: Csv = None,
    deterministic: Deterministic = False,
    observation: Observation = None,
    normalize: Normalize = None,
    allow_other_rules: AllowOtherRules = False,
    threads: Threads = None,
    latex: Latex = None,
) -> None:
    """Score one agent against others, with 95% intervals."""
    rules = rules_from(game, rule)
    loading = Loading(deterministic, observation, normalize, allow_other_rules)
    check_outputs(json, csv, latex, inputs=[agent, *(against or ()), *loading.files])

    from war_env.agents.heuristics import SIMPLE
    from war_env.arena.evaluate import Evaluation, deal_count, evaluation_table
    from war_env.arena.evaluate import evaluate as play
    from war_env.arena.reports.data import evaluation_data, to_csv, to_json
    from war_env.arena.reports.text import evaluation_text

    against = against or list(SIMPLE)
    deal_count(games, len(against))
    player, *opponents = loading.load([agent], against, rules)
    matches: list[Evaluation] = []
    with progress_bar() as advance:

        def progress(done: int, total: int) -> None:
            advance(len(matches) * total + done, len(opponents) * total)

        for opponent in opponents:
            matches.append(
                play(player, opponent, games, seed, rules, num_threads=threads, progress=progress)
            )
    options = {"against": against, "games": games, "seed": seed, **loading.applied_to(player)}
    data = evaluation_data(matches, run_record("evaluate", [agent], rules, options))
    deliver(
        evaluation_text(matches),
        (json, lambda: to_json(data)),
        (csv, lambda: to_csv(data)),
        (latex, evaluation_table(matches).to_latex),
    )
