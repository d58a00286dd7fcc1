"""`war-env demo`."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from war_env.cli.benchmark import print_benchmark
from war_env.cli.options import Game, Rule, Seed, rules_from
from war_env.cli.train_options import Device, Steps, setting_changes, training_bar
from war_env.text import printable


def demo(
    steps: Steps = None,
    games: Annotated[int, typer.Option(min=1, help="Games in each matchup.")] = 2000,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: a new folder under runs/.")
    ] = None,
    game: Game = "arneson",
    rule: Rule = None,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Train an agent briefly, then benchmark it against the simple heuristics."""
    rules = rules_from(game, rule)

    from war_env.agents.loading import make_agent
    from war_env.train.recipes.muon_ppo import MuonPPOSettings
    from war_env.train.training import train

    changes = setting_changes(None, steps=steps, rules=rules, seed=seed, device=device)
    settings = MuonPPOSettings().changed(changes)
    with training_bar(settings.steps) as progress:
        run = train(settings, out or _unused_folder(), progress=progress)
    print_benchmark(
        [make_agent(run.agent, name="trained"), *settings.opponents], rules, games, seed
    )
    print(f"\nThe trained agent is {printable(str(run.agent))}")


def _unused_folder() -> Path:
    names = (f"demo-{number}" if number > 1 else "demo" for number in itertools.count(1))
    return next(folder for name in names if not (folder := Path("runs", name)).exists())
