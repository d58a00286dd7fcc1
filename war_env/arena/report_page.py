"""A benchmark or some grades as one HTML page that needs no script and no network."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from war_env.arena.benchmark import Benchmark
from war_env.arena.grade import Grade
from war_env.arena.reports import wording
from war_env.drawing.names import short_names
from war_env.drawing.templates import render
from war_env.errors import InputError
from war_env.text import counted
from war_env.version import VERSION

# Orange and blue stay apart for colour-blind readers, and all are light enough for black text.
_LOSING, _EVEN, _WINNING, _LONG = (240, 150, 70), (247, 247, 247), (95, 165, 220), (170, 150, 210)
_MOST_TICKS = 7
_WIDTHS = 18, 13  # of a name in a row, and at the head of a column


def benchmark_page(result: Benchmark, command: str | None = None) -> str:
    """`command`, if given, is shown as the way to repeat the run."""
    longest = max(match.mean_turns for match in result.matchups.values())
    return _page(
        "benchmark.html",
        result,
        list(result.ratings),
        _ticks([end for standing in result.standings for end in standing.rating_interval]),
        command,
        title=f"Benchmark: {wording.describe_rules(result.rules)}",
        result=result,
        versions=result.versions,
        length_colour=lambda turns: _tint(_LONG, turns / longest),
    )


def grade_page(grades: Sequence[Grade], command: str | None = None) -> str:
    """Grades that share their suite, rules, seed and number of games, best first."""
    if len({(each.suite, each.rules, each.seed, each.games) for each in grades}) != 1:
        raise InputError("a page takes one or more grades of the same suite, rules, seed and games")
    ranked = sorted(grades, key=lambda each: -each.points)
    return _page(
        "grade.html",
        ranked[0],
        [each.agent for each in ranked],
        range(0, 101, 25),
        command,
        title=f"Grade on suite {ranked[0].suite}: {wording.describe_rules(ranked[0].rules)}",
        grades=ranked,
        versions={name: version for each in ranked for name, version in each.versions.items()},
    )


def _page(
    template: str,
    run: Benchmark | Grade,
    names: Sequence[str],
    ticks: range,
    command: str | None,
    /,
    **values: object,
) -> str:
    """`names` are the agents, best first, and `ticks` the scale on which they are drawn."""
    short, narrow = (dict(zip(names, short_names(names, width), strict=True)) for width in _WIDTHS)
    return render(
        Path(__file__).parent / "reports" / template,
        games=counted(run.games, "game"),
        seed=run.seed,
        rules=asdict(run.rules),
        command=command,
        version=VERSION,
        names=names,
        short=short,
        narrow=narrow,
        wording=wording,
        ticks=ticks,
        along=lambda value: f"{(value - ticks[0]) / (ticks[-1] - ticks[0]):.2%}",
        score_colour=lambda score: _tint(_WINNING if score > 0.5 else _LOSING, abs(2 * score - 1)),
        **values,
    )


def _ticks(values: list[float]) -> range:
    """Round numbers that enclose the values."""
    low, high = min(*values, -1), max(*values, 1)
    steps = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    step = next(s for s in steps if math.ceil(high / s) - math.floor(low / s) < _MOST_TICKS)
    return range(math.floor(low / step) * step, math.ceil(high / step) * step + 1, step)


def _tint(colour: tuple[int, int, int], strength: float) -> str:
    channels = zip(_EVEN, colour, strict=True)
    return "#" + "".join(f"{round(pale + strength * (full - pale)):02x}" for pale, full in channels)
