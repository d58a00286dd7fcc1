"""`war-env demo`."""

import itertools
from pathlib import Path
from typing import Annotated

from typer import Option

from war_env.cli import options
from war_env.cli.reporting import print_benchmark
from war_env.cli.train_options import setting_changes, training_bar
from war_env.text import printable


def demo(
    steps: options.Steps = None,
    games: Annotated[int, options.count("Games in each matchup.")] = 2000,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Default: a new folder under runs/.")
    ] = None,
    game: options.Game = "arneson",
    rule: options.Rule = None,
    seed: options.Seed = 0,
    device: options.Device = None,
) -> None:
    """Train an agent briefly, then benchmark it against the simple heuristics."""
    rules = options.rules_from(game, rule)

    from war_env.agents.loading import make_agent
    from war_env.arena.evaluate import deal_count
    from war_env.train.recipes.muon_ppo import MuonPPOSettings
    from war_env.train.training import train

    deal_count(games)  # before the training that it would waste
    changes = setting_changes(None, steps=steps, rules=rules, seed=seed, device=device)
    settings = MuonPPOSettings().changed(changes)
    with training_bar(settings.steps) as progress:
        run = train(settings, out or _unused_folder(), progress=progress)
    trained = make_agent(run.agent, name="trained")
    print_benchmark([trained, *settings.opponents], rules, games, seed)
    print(f"\nThe trained agent is {printable(str(run.agent))}")


def _unused_folder() -> Path:
    names = (f"demo-{number}" if number > 1 else "demo" for number in itertools.count(1))
    return next(folder for name in names if not (folder := Path("runs", name)).exists())
