"""Evaluations, benchmarks and comparisons as terminal text."""

import math
from collections.abc import Callable, Sequence

from rich.cells import cell_len

from war_env.arena.benchmark import Benchmark
from war_env.arena.compare import Comparison
from war_env.arena.evaluate import MANY_AT_LIMIT, Evaluation
from war_env.arena.reports.terminal import WIDTH, paragraph, shorten, table
from war_env.arena.reports.wording import LIMIT_NOTE, describe_cycle, describe_rules, limit_mark
from war_env.text import counted

_PANEL_COLUMNS = 10
_LABEL_WIDTH = 20
_CYCLES_SHOWN = 5


def evaluation_text(matches: Sequence[Evaluation]) -> str:
    """One agent's matches, which share their rules, seed and number of games."""
    first = matches[0]
    rows = [
        (
            match.opponent,
            f"{match.score:.1%}",
            "{:.1%} to {:.1%}".format(*match.interval),
            f"{match.wins}-{match.draws}-{match.losses}",
            f"{match.mean_turns:,.0f}",
            f"{match.limit_share:.1%}{limit_mark(match.limit_share)}",
        )
        for match in matches
    ]
    parts = [
        paragraph(
            f"{first.agent} in {describe_rules(first.rules)}: "
            f"{counted(first.games, 'game')} a matchup, seed {first.seed}"
        ),
        table(("Against", "Score", "95% interval", "W-D-L", "Turns", "At limit "), rows),
        *_limit_note(matches),
    ]
    if len(matches) > 1:
        worst = min(matches, key=lambda match: match.score)
        parts.append(paragraph(f"Worst matchup: {worst.score:.1%} against {worst.opponent}"))
    return "\n\n".join(parts)


def benchmark_text(result: Benchmark) -> str:
    matches = list(result.matchups.values())
    parts = [
        paragraph(
            f"{describe_rules(result.rules)}: "
            f"{counted(result.games, 'game')} a matchup, seed {result.seed}"
        ),
        _standings(result),
        "Score of the row against the column, in %. Its 95% interval is within the ±.",
        *_matrix(result, _score_cell, _margin_cell),
    ]
    if any(match.at_limit for match in matches):
        parts += ["Games scored by the turn limit, in %.", *_matrix(result, _limit_cell)]
    return "\n\n".join([*parts, *_limit_note(matches), _cycles(result)])


def comparison_text(result: Comparison) -> str:
    parts = [paragraph(describe_rules(result.rules))]
    for each in result.tables():
        parts += [paragraph(each.caption), table(each.headers, each.rows, names=range(each.names))]
        parts += map(paragraph, each.notes)
    return "\n\n".join(parts)


def _standings(result: Benchmark) -> str:
    ranks = {standing.name: rank for rank, standing in enumerate(result.standings, 1)}
    rows = [
        (
            str(ranks[standing.name]),
            standing.name,
            f"{standing.rating:+z.0f}",
            "{:+z.0f} to {:+z.0f}".format(*standing.rating_interval),
            f"{standing.worst_score:.1%} v #{ranks[standing.worst_opponent]}",
            f"{standing.mean_turns:,.0f}",
            f"{standing.limit_share:.1%}{limit_mark(standing.limit_share)}",
        )
        for standing in result.standings
    ]
    headers = ("#", "Agent", "Elo", "95% interval", "Worst score", "Turns", "At limit ")
    return table(headers, rows, names=1)


def _matrix(result: Benchmark, *lines: Callable[[Evaluation], str]) -> list[str]:
    """Panels of a few columns each. A cell has one line from each of `lines`."""
    ranked = list(enumerate((standing.name for standing in result.standings), 1))
    digits = len(str(len(ranked)))
    labels = [
        f"{rank:>{digits}} {shorten(name, _LABEL_WIDTH - digits - 1)}" for rank, name in ranked
    ]
    size = math.ceil(len(ranked) / math.ceil(len(ranked) / _PANEL_COLUMNS))
    room = min((WIDTH - max(map(cell_len, labels))) // size - 1, 12)
    panels = []
    for start in range(0, len(ranked), size):
        columns = ranked[start : start + size]
        rows = [["", *(shorten(name, room) for _, name in columns)]]
        for label, (_, name) in zip(labels, ranked, strict=True):
            matches = [result.matchups.get((name, other)) for _, other in columns]
            for index, line in enumerate(lines):
                cells = (line(match) if match else "" if index else "- " for match in matches)
                rows.append(["" if index else label, *cells])
        panels.append(table(["", *(f"#{rank} " for rank, _ in columns)], rows, gap=1))
    return panels


def _percent(share: float) -> str:
    return f"{100 * share:.1f}".replace("100.0", "100")


def _score_cell(match: Evaluation) -> str:
    return _percent(match.score) + limit_mark(match.limit_share)


def _margin_cell(match: Evaluation) -> str:
    low, high = match.interval
    # Rounded up, so that the margin always holds the interval and never reads as 0.
    tenths = math.ceil(1000 * max(match.score - low, high - match.score))
    return f"±{tenths / 10:.1f} " if tenths < 100 else f"±{math.ceil(tenths / 10)} "


def _limit_cell(match: Evaluation) -> str:
    return _percent(match.limit_share) + limit_mark(match.limit_share)


def _limit_note(matches: Sequence[Evaluation]) -> list[str]:
    return [LIMIT_NOTE] if any(match.limit_share > MANY_AT_LIMIT for match in matches) else []


def _cycles(result: Benchmark) -> str:
    if not result.cycles:
        return "No cycles among the wins whose intervals exclude 50%."
    lines = ["Cycles, which the ratings hide. Each win's interval excludes 50%."]
    lines += (paragraph(describe_cycle(cycle)) for cycle in result.cycles[:_CYCLES_SHOWN])
    if (more := len(result.cycles) - _CYCLES_SHOWN) > 0:
        lines.append(f"and {more} more, listed by --json and --html")
    return "\n".join(lines)
