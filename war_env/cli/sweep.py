"""`war-env sweep`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from war_env.cli import options
from war_env.cli.reporting import show
from war_env.cli.train_options import setting_axes, training_bar
from war_env.text import printable


def sweep(
    out: Annotated[
        Path, Option(metavar="DIR", help="A new folder, or an earlier sweep's to add to.")
    ],
    seeds: Annotated[int, options.count("Runs of each setting.")] = 3,
    algo: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="muon-ppo, ppo (default), maskable-ppo, dqn or recurrent-ppo. Repeatable.",
        ),
    ] = None,
    set_: Annotated[
        list[str] | None,
        Option("--set", metavar="FIELD=VALUE", help="Change a setting. Repeat a field to compare."),
    ] = None,
    steps: options.Steps = None,
    opponent: options.Opponents = None,
    league: options.League = False,
    games: Annotated[int, options.count("New games to score a run on, for each opponent.")] = 2000,
    game: options.Game = "arneson",
    rule: options.Rule = None,
    seed: Annotated[int, options.from_zero("The first seed.")] = 0,
    device: options.Device = None,
    workers: Annotated[
        int | None, options.count("Local processes. Default: one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Train on this Dask cluster instead.")
    ] = None,
) -> None:
    """Train each setting with several seeds, and compare them."""
    axes = setting_axes(
        set_,
        steps=steps,
        opponents=opponent or None,
        league=league or None,
        rules=options.rules_from(game, rule),
        device=device,
    )

    from war_env.train import sweep as sweeping
    from war_env.train.sweep_grid import grid

    variants = grid(algo or ["ppo"], axes)
    with training_bar(seeds * sum(variant.steps for variant in variants)) as progress:
        summary = sweeping.sweep(
            variants,
            out,
            range(seed, seed + seeds),
            games,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )

    from war_env.train.sweep.report import sweep_text

    show(sweep_text(summary))
    show(f"\nSaved {sweeping.SUMMARY} and {sweeping.CURVES} in {printable(str(out))}")
    if any(setting["failures"] for setting in summary["settings"]):
        raise Exit(1)
