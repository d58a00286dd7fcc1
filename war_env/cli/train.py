"""`war-env train`."""

from pathlib import Path
from typing import Annotated

import typer

from war_env.cli.options import Rule, rules_from
from war_env.cli.train_options import (
    Algo,
    Device,
    League,
    Opponents,
    Resume,
    Set,
    Steps,
    resumed_settings,
    setting_changes,
    training_bar,
)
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
        seed=seed,
        device=device,
    )

    from war_env.arena.wording import nearest_game
    from war_env.train import training
    from war_env.train.recipes import recipe_named

    start = resumed_settings(out, resume, algo) or recipe_named(algo or "ppo")()
    own_game, own_rule = nearest_game(start.rules)
    rules = rules_from(game or own_game, [*own_rule, *(rule or ())])
    settings = start.changed(changes | {"rules": rules})
    with training_bar(settings.steps) as progress:
        run = training.train(settings, out, resume=resume, progress=progress)
    print(f"Saved {printable(str(run.agent))}")
