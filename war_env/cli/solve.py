"""`war-env solve`, and the exact half of `war-env exploit`."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from war_env.cli.agent_options import Loading
from war_env.cli.options import Game, Rule, rules_from
from war_env.cli.reporting import Json, check_outputs, deliver, progress_bar, run_record
from war_env.engine.rules import Rules
from war_env.errors import InputError
from war_env.text import counted
from war_env.version import VERSION

if TYPE_CHECKING:
    from war_env.exact.cfr import Progress


def solve(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Save the solution, as an agent.")],
    game: Game = "tiny",
    rule: Rule = None,
    target: Annotated[
        float, typer.Option(metavar="SCORE", help="Stop when a best response scores less.")
    ] = 0.5005,
    iterations: Annotated[int, typer.Option(min=1, help="Stop after this many.")] = 1000,
    json: Json = None,
) -> None:
    """Find play that nobody can beat, in a small game."""
    rules = rules_from(game, rule)
    check_outputs(out, json)

    from war_env.exact import cfr

    with _falling_bar(target, iterations) as progress:
        solution = cfr.solve(rules, target=target, iterations=iterations, progress=progress)
    solution.agent.save(out)
    score = solution.best_response_score
    text = (
        f"After {counted(len(solution.scores), 'iteration')} a best response scores {score:.6f}, "
        "where 0.5 is perfect."
    )
    if score >= target:
        text += f" That misses the target of {target}: raise --iterations."
    options = {"target": target, "iterations": iterations, "out": str(out)}
    data = {"best_response_score": score, "scores": solution.scores}
    record = run_record("solve", [], rules, options)
    _report("solution", rules, solution.histories, text, out, json, {"options": record, **data})


def exploit_exactly(
    agent: str,
    rules: Rules,
    loading: Loading,
    out: Path | None,
    json: Path | None,
    training: Mapping[str, object],
) -> None:
    """`exploit --exact`. `training` has each flag that trains."""
    if given := [flag for flag, value in training.items() if value]:
        raise InputError(f"--exact trains nothing and plays no games, so drop {', '.join(given)}")
    check_outputs(out, json, inputs=[agent, *loading.files])

    from war_env.exact.best_response import best_response

    (target,) = loading.load([agent], [], rules)
    with progress_bar() as progress:
        response = best_response(target, rules, progress=progress)
    if out:
        response.agent.save(out)
    text = f"A best response to {target.name} scores exactly {response.score:.6f}."
    if response.score_picking_suits - response.score > 5e-7:
        text += (
            " One that also picks between the suits of a pair, which this agent can notice, "
            f"scores {response.score_picking_suits:.6f}."
        )
    data = {
        "options": run_record(
            "exploit", [agent], rules, {"exact": True, **loading.applied_to(target)}
        ),
        "agent": target.name,
        "score": response.score,
        "score_picking_suits": response.score_picking_suits,
    }
    _report("best_response", rules, response.histories, text, out, json, data)


def _report(
    kind: str,
    rules: Rules,
    histories: int,
    text: str,
    out: Path | None,
    json: Path | None,
    data: Mapping[str, object],
) -> None:
    from war_env.arena.reports.data import FORMAT, to_json
    from war_env.arena.reports.terminal import paragraph
    from war_env.arena.reports.wording import describe_rules

    parts = [f"{describe_rules(rules)}: {histories:,} histories", text]
    if out:
        parts.append(f"Saved as the agent {out}")
    about = {"format": FORMAT, "kind": kind, "version": VERSION, "rules": asdict(rules)}
    whole = {**about, "histories": histories, **data}
    deliver("\n\n".join(map(paragraph, parts)), (json, lambda: to_json(whole)))


@contextlib.contextmanager
def _falling_bar(target: float, iterations: int) -> Iterator["Progress"]:
    """Shown on a terminal only. The excess over 0.5 falls about as the iterations' square."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = "{task.description}", BarColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=True)
    with bar if console.is_terminal else contextlib.nullcontext():
        console.show_cursor()  # Ctrl-C may end the process before Rich can bring it back
        task = bar.add_task("Walking the tree", total=None)

        def show(iteration: int, score: float) -> None:
            nearness = ((target - 0.5) / (score - 0.5)) ** 0.5 if score > target else 1
            words = f"Iteration {iteration}: a best response scores {score:.5f}"
            done = max(nearness, iteration / iterations)
            bar.update(task, description=words, completed=done, total=1)

        yield show
