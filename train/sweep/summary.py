"""A sweep's results as data: each run's scores, and their mean and spread across seeds."""

import json
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from war_env.arena.report_data import Data
from war_env.formats import SWEEP
from war_env.train.run_folder import Run, reading
from war_env.train.sweep.job import RESULT, Job
from war_env.version import VERSION


def summary_data(
    out: Path, jobs: Mapping[str, Sequence[Job]], failures: Mapping[str, str], games: int
) -> Data:
    """`jobs` are by label, and `failures` by folder."""
    return {
        "format": SWEEP.version,
        "kind": "sweep",
        "version": VERSION,
        "games": games,
        "settings": [_setting(out, label, own, failures) for label, own in jobs.items()],
    }


def read_json(path: Path, key: str) -> Any:
    with reading(path, ". Delete its folder to have that run done again"):
        return json.loads(path.read_bytes())[key]


def _setting(out: Path, label: str, jobs: Sequence[Job], failures: Mapping[str, str]) -> Data:
    settings = jobs[0].settings
    finished = [job for job in jobs if job.folder not in failures]
    runs = [_run(out, job) for job in finished]
    curves = [read_json(Run(out / job.folder).scores, "points") for job in finished]
    scores = _by_opponent([run["scores"] for run in runs])
    return {
        "label": label,
        "algo": settings.algo,
        "settings": {name: value for name, value in asdict(settings).items() if name != "seed"},
        "scores": scores,
        "mean_score": _spread([statistics.fmean(run["scores"].values()) for run in runs]),
        "worst_score": _spread([min(run["scores"].values()) for run in runs]),
        "limit_share": _spread([run["limit_share"] for run in runs]),
        "curve": [
            {"steps": points[0]["steps"], "scores": _by_opponent([at["scores"] for at in points])}
            for points in zip(*curves, strict=False)
        ],
        "runs": runs,
        "failures": [
            {"seed": job.settings.seed, "error": failures[job.folder]}
            for job in jobs
            if job.folder in failures
        ],
    }


def _run(out: Path, job: Job) -> Data:
    matchups = read_json(out / job.folder / RESULT, "matchups")
    return {
        "seed": job.settings.seed,
        "folder": job.folder,
        "scores": {matchup["opponent"]: matchup["score"] for matchup in matchups},
        "limit_share": statistics.fmean(matchup["limit_share"] for matchup in matchups),
    }


def _by_opponent(seeds: Sequence[Mapping[str, float]]) -> Data:
    return {name: _spread([own[name] for own in seeds]) for name in (seeds[0] if seeds else ())}


def _spread(values: Sequence[float]) -> Data | None:
    if not values:
        return None
    std = statistics.stdev(values) if len(values) > 1 else None
    return {"mean": statistics.fmean(values), "std": std, "min": min(values), "max": max(values)}
