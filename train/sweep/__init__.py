"""`sweep`: seeds times settings, each run kept as it finishes."""

import contextlib
import heapq
import itertools
import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from war_env.agents.loading import BUILT_IN
from war_env.arena.evaluate import deal_count
from war_env.arena.report_data import Data, to_json
from war_env.errors import InputError, count_of, whole_number
from war_env.files import PathLike, write_bytes, write_text
from war_env.machine import cpu_count
from war_env.train.runs.lock import held, require_unused, writing_to
from war_env.train.runs.memory_budget import memory_needed, require_room
from war_env.train.runs.ranks import require_one_rank
from war_env.train.settings import Settings
from war_env.train.sweep.job import RESULT, Files, Job
from war_env.train.sweep.summary import read_json, summary_data
from war_env.train.sweep.worker import run_locally
from war_env.train.sweep_grid import MAX_RUNS, labels
from war_env.train.training import Progress, check_device

SUMMARY, CURVES = "sweep.json", "curves.png"


def sweep(
    variants: Sequence[Settings],
    out: PathLike,
    seeds: Sequence[int] = range(3),
    games: int = 2000,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Data:
    """Train each variant with each seed, and return the summary that is left in `out`.

    Args:
        variants: recipes' settings, such as `grid` makes. Their own seeds are not used.
        out: a new or empty folder, or that of an earlier sweep, whose runs are not done again.
        seeds: the training seeds.
        games: new games to score each run on, against each opponent of any variant.
        workers: local processes. By default, one for each core.
        scheduler: the address of a Dask scheduler, to use in place of local processes.
        progress: called from any thread with the steps done in all runs, and a short note.

    A run that fails raises nothing: it is listed under `failures`, and tried on the next call.
    """
    require_one_rank("sweep")
    out, games = Path(out), 2 * deal_count(games)
    if scheduler is not None and workers is not None:
        raise InputError("--workers counts local processes, so it cannot go with --scheduler")
    workers = cpu_count() if workers is None else count_of("workers", workers)
    if not os.path.isfile(out / SUMMARY):  # noqa: PTH113 (Path's raises on a long name)
        require_unused(out, "sweep")
    by_label = _plan(variants, seeds, games, out)
    jobs = [job for same_seed in zip(*by_label.values(), strict=True) for job in same_seed]
    failures: dict[str, str] = {}
    scratch = out / ".unfinished"
    with contextlib.ExitStack() as stack:
        if scheduler is None:
            require_room(heapq.nlargest(workers, (job.settings for job in jobs), memory_needed))
            for variant in variants:
                check_device(variant.device)
        else:
            from war_env.train.sweep.cluster import connect, run_on_cluster

            client = stack.enter_context(connect(scheduler))
        stack.enter_context(held(out))
        if not (out / SUMMARY).is_file():  # it marks the folder as a sweep's
            write_text(out / SUMMARY, to_json(summary_data(out, {}, {}, games)))
        shutil.rmtree(scratch, ignore_errors=True)
        with writing_to(out):
            scratch.mkdir(exist_ok=True)
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        waiting = [job for job in jobs if not (out / job.folder).exists()]
        steps_left = {job.folder: job.settings.steps for job in waiting}
        total_steps = sum(job.settings.steps for job in jobs)

        def show_progress() -> None:
            note = f"{len(jobs) - len(steps_left) - len(failures)} of {len(jobs)} runs kept"
            note += f", {len(failures)} failed" if failures else ""
            if progress:
                progress(total_steps - sum(steps_left.values()), note)

        def advance(job: Job, steps: int) -> None:
            steps_left[job.folder] = max(job.settings.steps - steps, 1)  # it has yet to be scored
            show_progress()

        show_progress()
        if scheduler is None:
            outcomes = run_locally(waiting, workers, scratch, advance)
        else:
            outcomes = run_on_cluster(waiting, client)
        for job, outcome in stack.enter_context(contextlib.closing(outcomes)):
            if isinstance(outcome, str):
                failures[job.folder] = outcome
            else:
                _keep(outcome, out / job.folder, scratch / "arriving")
            steps_left.pop(job.folder, None)
            show_progress()
        failures |= _score_alike([job for job in jobs if job.folder not in failures], out)
        summary = summary_data(out, by_label, failures, games)
        write_text(out / SUMMARY, to_json(summary))
        # Matplotlib is slow to import, and a refusal should not wait for it.
        from war_env.train.runs.curves import save_figure
        from war_env.train.sweep.report import sweep_figure

        save_figure(out / CURVES, sweep_figure(summary))
    return summary


def _plan(
    variants: Sequence[Settings], seeds: Sequence[int], games: int, out: Path
) -> dict[str, list[Job]]:
    if hasattr(seeds, "tolist"):
        seeds = seeds.tolist()
    if not variants or isinstance(seeds, int | float | str) or not seeds:
        raise InputError("a sweep needs a list of settings and a list of seeds, neither empty")
    seeds = [whole_number("seed", seed, 0) for seed in itertools.islice(seeds, MAX_RUNS + 1)]
    if len(variants) * len(seeds) > MAX_RUNS:
        raise InputError(f"a sweep takes at most {MAX_RUNS:,} runs: use fewer seeds or settings")
    distinct = list(dict.fromkeys(variant.versioned().changed({"seed": 0}) for variant in variants))
    plan = {}
    for label, variant in zip(labels(distinct), distinct, strict=True):
        job = Job.packed(variant, games, out)
        plan[label] = [
            replace(job, settings=job.settings.changed({"seed": seed}))
            for seed in dict.fromkeys(seeds)
        ]
    return plan


def _score_alike(jobs: Sequence[Job], out: Path) -> dict[str, str]:
    """Have every run scored against the opponents of them all. Returns failures, by folder."""
    opponents = dict.fromkeys(name for job in jobs for name in job.baselines)
    failures = {}
    for job in jobs:
        matchups = read_json(out / job.folder / RESULT, "matchups")
        scored = {matchup["opponent"]: matchup["games"] for matchup in matchups}
        # A run's hash covers its own opponents' files. Another's may have changed since.
        may_be_stale = opponents.keys() - {*job.baselines, *BUILT_IN}
        if may_be_stale or scored != dict.fromkeys(opponents, job.games):
            try:
                job.score(out / job.folder, opponents)
            except InputError as error:
                failures[job.folder] = str(error)
    return failures


def _keep(files: Files, folder: Path, temporary: Path) -> None:
    """The folder appears whole, by one rename."""
    with writing_to(folder):
        for name, content in files.items():
            (temporary / name).parent.mkdir(parents=True, exist_ok=True)
            write_bytes(temporary / name, content)
        folder.parent.mkdir(exist_ok=True)
        temporary.rename(folder)
