"""`war-env train`."""

from pathlib import Path
from typing import Annotated

import typer

from war_env.cli.learning import (
    Algo,
    Device,
    League,
    Opponents,
    Resume,
    Set,
    Steps,
    setting_changes,
    training_bar,
)
from war_env.cli.options import Rule, rules_from
from war_env.errors import InputError
from war_env.text import printable


def train(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the run.")],
    algo: Algo = None,
    steps: Steps = None,
    opponent: Opponents = None,
    league: League = False,
    observation: Annotated[
        str | None, typer.Option(metavar="KIND", help="memory or table.")
    ] = None,
    game: Annotated[
        str | None, typer.Option("--game", metavar="GAME", help="arneson (default) or three-wars.")
    ] = None,
    rule: Rule = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The same seed repeats a run.")] = None,
    device: Device = None,
    set_: Set = None,
    resume: Resume = False,
) -> None:
    """Train an agent, and save it as DIR/agent.npz."""
    changes = setting_changes(
        set_,
        steps=steps,
        opponents=opponent or None,
        league=league or None,
        observation=observation,
        rules=rules_from(game or "arneson", rule) if game or rule else None,
        seed=seed,
        device=device,
    )

    from war_env.train import training
    from war_env.train.recipes import make_settings, recipe_named
    from war_env.train.run import Run

    if resume and Run(out).record.is_file():  # flags left out keep the run's own values
        stored = Run(out).settings()
        if algo and recipe_named(algo).algo != stored.algo:
            raise InputError(f"the run in {out} uses {stored.algo}, not {algo}")
        settings = stored.changed(changes)
    else:
        settings = make_settings(algo or "ppo", changes)
    with training_bar(settings.steps) as progress:
        run = training.train(settings, out, resume=resume, progress=progress)
    print(f"Saved {printable(str(run.agent))}")
