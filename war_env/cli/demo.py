"""`war-env demo`."""

import itertools
from pathlib import Path
from typing import Annotated

from typer import Option

from war_env.cli import options
from war_env.cli.reporting import progress_bar, show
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
    """Train an agent briefly, then grade it."""
    rules = options.rules_from(game, rule)

    from war_env.agents.heuristics import SIMPLE
    from war_env.agents.loading import make_agent
    from war_env.arena.evaluate import deal_count, evaluate
    from war_env.arena.grade import grade
    from war_env.arena.report_text import evaluation_text, grade_text
    from war_env.arena.suites import SUITES
    from war_env.train.muon_ppo import MuonPPOSettings
    from war_env.train.training import train

    suite = SUITES["v1"]
    deal_count(games, len(suite.opponents))  # before the training that it would waste
    changes = setting_changes(None, steps=steps, rules=rules, seed=seed, device=device)
    settings = MuonPPOSettings().changed(changes)
    with training_bar(settings.steps) as bar:
        run = train(settings, out or _unused_folder(), progress=bar)
    trained = make_agent(run.agent, name="trained")
    with progress_bar() as progress:
        if suite.covers(rules):
            text = grade_text([grade(trained, suite.name, games, seed, rules, progress=progress)])
        else:
            matches = [
                evaluate(trained, name, games, seed, rules, progress=progress) for name in SIMPLE
            ]
            text = f"These rules have no suite, so there is no grade.\n\n{evaluation_text(matches)}"
    show(text)
    print(f"\nThe trained agent is {printable(str(run.agent))}")


def _unused_folder() -> Path:
    names = (f"demo-{number}" if number > 1 else "demo" for number in itertools.count(1))
    return next(folder for name in names if not (folder := Path("runs", name)).exists())
