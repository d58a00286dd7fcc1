"""`war-env train`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from war_env.cli import options
from war_env.cli.train_options import resumed_settings, setting_changes, training_bar, training_game
from war_env.errors import InputError
from war_env.machine import rank_count
from war_env.text import printable


def train(
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the run.")],
    algo: options.Algo = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="champion: the settings that train one.")
    ] = None,
    steps: options.Steps = None,
    opponent: options.Opponents = None,
    league: options.League = False,
    observation: Annotated[
        str | None, Option(metavar="KIND", help="memory, table or recall.")
    ] = None,
    game: options.OwnGame = None,
    rule: options.Rule = None,
    seed: Annotated[int | None, options.from_zero("The same seed repeats a run.")] = None,
    device: options.Device = None,
    set_: options.Set = None,
    resume: options.Resume = False,
    auto_resume: Annotated[
        bool, Option("--auto-resume", help="Go on with the run in DIR, or start it if need be.")
    ] = False,
    init: Annotated[
        str | None, Option(metavar="AGENT", help="Start a PPO recipe from this saved network.")
    ] = None,
    allow_changed_opponents: Annotated[
        bool, Option("--allow-changed-opponents", help="Resume although an opponent has changed.")
    ] = False,
) -> None:
    """Train an agent, and save it in DIR. Under torchrun, the ranks share the run."""
    changes = setting_changes(
        set_,
        steps=steps,
        opponents=opponent or None,
        league=league or None,
        observation=observation,
        seed=seed,
        device=device,
        init=init,
    )

    from war_env.arena.reports.wording import nearest_game
    from war_env.train import training
    from war_env.train.recipes import DEFAULT, recipe_named
    from war_env.train.runs.ranks import WAY_ON, joined
    from war_env.train.runs.warm_start import fitted, load_start

    defaults = recipe_named(algo or DEFAULT)()
    defaults.for_ranks(rank_count())  # refuses another recipe, without waiting for the other ranks
    ranks, stored = joined(), None
    if ranks.is_first:  # another machine may not have the folder
        stored = resumed_settings(out, resume or auto_resume, algo)
    stored = ranks.first(stored)
    start = stored or defaults
    if preset is not None and preset not in start.presets:
        raise InputError(f"{start.algo} has no preset {preset!r}: muon-ppo has champion")
    first = changes.pop("init", None) if stored is None else None
    settings = start.changed(start.presets.get(preset or "", {}) | changes)
    own = start.rules if stored or game else training_game([first, *settings.opponents])
    own_game, own_rule = nearest_game(own)
    rules = options.rules_from(game or own_game, [*own_rule, *(rule or ())])
    settings = settings.changed({"rules": rules})
    if first is not None:
        settings = fitted(settings, load_start(str(first), settings), fixed=changes)
    try:
        with training_bar(settings.steps) as progress:
            run = training.train(
                settings,
                out,
                resume="auto" if auto_resume else resume,
                progress=progress,
                same_opponents=not allow_changed_opponents,
            )
    except SystemExit:  # a signal
        if ranks.size > 1:
            why = "was stopped, as torchrun stops all ranks when one ends"
            print(f"Rank {ranks.rank} {why}. {WAY_ON}", file=sys.stderr)
        raise
    if ranks.is_first:
        print(f"Saved {printable(str(run.agent))}")
