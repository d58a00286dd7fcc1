"""`war-env sweep`."""

import itertools
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from war_env.cli import options
from war_env.cli.options import Repeated
from war_env.cli.reporting import show
from war_env.cli.train_options import setting_axes, training_bar, training_game
from war_env.text import printable

_ALGOS = "muon-ppo (default), ppo, maskable-ppo, dqn or recurrent-ppo."


def sweep(
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, or an earlier sweep's.")],
    seeds: Annotated[int, options.count("Runs of each setting, from each --seed.")] = 3,
    algo: Annotated[Repeated, Option(metavar="NAME", help=_ALGOS)] = None,
    set_: options.Set = None,
    steps: Annotated[list[int] | None, options.count("Turns to learn from.")] = None,
    opponent: options.Opponents = None,
    league: options.League = False,
    games: Annotated[int, options.count("New games to score a run on, for each opponent.")] = 2000,
    game: Annotated[Repeated, Option(metavar="NAME", help="Default: as in train.")] = None,
    rule: options.Rule = None,
    seed: Annotated[list[int] | None, options.from_zero("The first seed. Default: 0.")] = None,
    device: Annotated[Repeated, Option(metavar="NAME", help="Default: cpu.")] = None,
    workers: Annotated[int | None, options.count("Local processes. Default: one a core.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Of a Dask cluster.")] = None,
) -> None:
    """Train each setting with several seeds, and compare them.

    Repeat --algo, --steps, --game, --device, or a field of --set or --rule, to try each value.
    """
    from war_env.arena.sweep_summary import is_sweep
    from war_env.train import sweep as sweeping
    from war_env.train.run_folder import Run
    from war_env.train.sweep_grid import MAX_RUNS, grid

    by_field: dict[str, list[str]] = {}
    for change in rule or ():
        by_field.setdefault(options.split_assignment("--rule", change)[0], []).append(change)
    too_many = MAX_RUNS + 1  # which is refused further on
    repeated = {name: values for name, values in (("steps", steps), ("device", device)) if values}
    axes = setting_axes(set_, opponents=opponent or None, league=league or None, **repeated)
    played: Any = game or [training_game([*axes.get("init", ()), *(opponent or ())])]
    chosen = itertools.product(played, *by_field.values())
    rules = [options.rules_from(name, rest) for name, *rest in itertools.islice(chosen, too_many)]
    axes |= repeated | {"rules": rules}
    # A sweep that an earlier release began goes on with its defaults. Its records lack this key.
    kept = out.glob("*/seed-*") if is_sweep(out) else ()
    earlier = any("champion" not in Run(run).read_record() for run in kept)
    variants = grid(algo or ["ppo" if earlier else "muon-ppo"], axes, earlier_defaults=earlier)
    each = sorted({first + count for first in seed or [0] for count in range(seeds)[:too_many]})
    with training_bar(len(each) * sum(variant.steps for variant in variants)) as progress:
        summary = sweeping.sweep(
            variants, out, each, games, workers=workers, scheduler=scheduler, progress=progress
        )

    from war_env.train.sweep.report import sweep_text

    show(sweep_text(summary))
    show(f"\nSaved {sweeping.SUMMARY} and {sweeping.CURVES} in {printable(str(out))}")
    if any(setting["failures"] for setting in summary["settings"]):
        raise Exit(1)
