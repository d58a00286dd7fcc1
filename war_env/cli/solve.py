"""`war-env solve`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from war_env.cli import options
from war_env.cli.reporting import check_outputs, deliver_exact, live_bar, run_record
from war_env.text import counted


def solve(
    out: Annotated[Path, Option(metavar="FILE", help="Save the solution, as an agent.")],
    game: options.Game = "tiny",
    rule: options.Rule = None,
    target: Annotated[
        float, Option(metavar="SCORE", help="Stop when a best response scores less.")
    ] = 0.5005,
    iterations: Annotated[int, options.count("Stop after this many.")] = 1000,
    json: options.Json = None,
) -> None:
    """Find play that nobody can beat, in a small game."""
    rules = options.rules_from(game, rule)
    check_outputs(out, json)

    from rich.progress import BarColumn, TimeElapsedColumn

    from war_env.arena.report_data import header
    from war_env.exact import cfr

    def progress(iteration: int, score: float) -> None:
        """The excess over 0.5 falls about as the iterations' square."""
        nearness = ((target - 0.5) / (score - 0.5)) ** 0.5 if score > target else 1
        words = f"Iteration {iteration}: a best response scores {score:.5f}"
        update(description=words, completed=max(nearness, iteration / iterations), total=1)

    with live_bar("{task.description}", BarColumn(), TimeElapsedColumn()) as update:
        update(description="Walking the tree")
        solution = cfr.solve(rules, target=target, iterations=iterations, progress=progress)
    solution.agent.save(out)
    score = solution.best_response_score
    text = (
        f"After {counted(len(solution.scores), 'iteration')} a best response scores {score:.6f}, "
        "where 0.5 is perfect."
    )
    if score >= target:
        text += f" That misses the target of {target}: raise --iterations."
    asked = {"target": target, "iterations": iterations, "out": str(out)}
    data = header("solution", rules) | {
        "histories": solution.histories,
        "options": run_record("solve", [], rules, asked),
        "best_response_score": score,
        "scores": solution.scores,
    }
    deliver_exact(text, data, out, json)
