"""Results as terminal text."""

import math
from collections.abc import Callable, Sequence

from rich.cells import cell_len

from war_env.arena.benchmark import Benchmark
from war_env.arena.compare import Comparison
from war_env.arena.evaluate import MANY_AT_LIMIT, Evaluation
from war_env.arena.grade import Grade, Tier
from war_env.arena.reports.terminal import WIDTH, paragraph, shorten, table
from war_env.arena.reports.wording import (
    LIMIT_NOTE,
    describe_cycle,
    describe_rules,
    describe_suite,
    limit_mark,
    stranger_note,
)
from war_env.arena.simulate import LENGTHS, Simulation
from war_env.arena.stats.distribution import Distribution
from war_env.arena.tabular import describe_games
from war_env.drawing.names import short_names
from war_env.text import counted

_PANEL_COLUMNS = 10
_LABEL_WIDTH = 20
_CYCLES_SHOWN = 5
_LONGEST_BAR = 40
_LENGTH_TITLES = {
    "rounds": "Rounds",
    "turns": "Turns",
    "ties": "Ties",
    "loop_starts": "Turns before a loop",
    "loop_turns": "Turns in a loop",
}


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
        paragraph(f"{first.agent} in {_title(first)}"),
        table(("Against", "Score", "95% interval", "W-D-L", "Turns", "At limit "), rows),
        *_limit_note(matches),
    ]
    if len(matches) > 1:
        worst = min(matches, key=lambda match: match.score)
        parts.append(paragraph(f"Worst matchup: {worst.score:.1%} against {worst.opponent}"))
    return "\n\n".join(parts)


def benchmark_text(result: Benchmark) -> str:
    """The standings, matrices and cycles of `result`, in 80 columns."""
    matches = list(result.matchups.values())
    parts = [
        paragraph(_title(result)),
        _standings(result),
        "Score of the row against the column, in %. Its 95% interval is within the ±.",
        *_matrix(result, _score_cell, _margin_cell),
    ]
    if any(match.at_limit for match in matches):
        parts += ["Games scored by the turn limit, in %.", *_matrix(result, _limit_cell)]
    return "\n\n".join([*parts, *_limit_note(matches), _cycles(result)])


def grade_text(grades: Sequence[Grade]) -> str:
    """Grades that share their suite, rules, seed and number of games."""
    first = grades[0]
    parts = [paragraph(describe_suite(first.suite, first.rules, first.games, first.seed))]
    parts += map(_grade, grades)
    if any(tier.limit_share > MANY_AT_LIMIT for each in grades for tier in each.tiers.values()):
        parts.append(LIMIT_NOTE)
    if len(grades) > 1:
        rows = [
            (
                each.agent,
                f"{each.points:.1f}",
                "{:.1f} to {:.1f}".format(*each.interval),
                f"{each.look_ahead.score:.1%}" if each.look_ahead else "-",
            )
            for each in sorted(grades, key=lambda each: -each.points)
        ]
        parts.append(table(("Agent", "Points", "95% interval", "Look-ahead"), rows))
    return "\n\n".join(parts)


def comparison_text(result: Comparison) -> str:
    parts = [paragraph(describe_rules(result.rules))]
    for each in result.tables():
        parts += [paragraph(each.caption), table(each.headers, each.rows, names=range(each.names))]
        parts += map(paragraph, each.notes)
    return "\n\n".join(parts)


def simulation_text(result: Simulation, histogram: str = "rounds") -> str:
    """Metrics and a histogram of one of `LENGTHS`, or for a single game how it ended."""
    title = f"{describe_rules(result.rules)}: {counted(result.games, 'game')}"
    if result.deal:
        title += " from a deal of {} and {} cards".format(*map(len, result.deal))
    if result.agents:
        title += ", {} against {}".format(*result.agents)
    parts = [paragraph(f"{title}, seed {result.seed}")]
    if result.games == 1:
        return "\n\n".join([*parts, paragraph(_one_game(result))])
    parts += [_outcomes(result), _lengths(result)]
    if result.loops:
        parts.append("A game that loops never ends, so rounds, turns and ties leave it out.")
    if histogram in result.distributions:
        parts.append(_histogram(_LENGTH_TITLES[histogram], result.distributions[histogram]))
    return "\n\n".join(parts)


def _title(result: Evaluation | Benchmark) -> str:
    return f"{describe_rules(result.rules)}: {describe_games(result.games, result.seed)}"


def _grade(found: Grade) -> str:
    parts: list[tuple[str, float, Tier | Grade]]
    parts = [(name, tier.score, tier) for name, tier in found.tiers.items()]
    rows = [
        (
            name,
            f"{score:.1%}",
            f"{part.worst:.1%}",
            part.worst_opponent,
            f"{part.limit_share:.1%}{limit_mark(part.limit_share)}",
        )
        for name, score, part in [*parts, ("all", found.mean, found)]
    ]
    lines = [str(found)]
    if attack := found.look_ahead:
        scored = "{:.1%} ({:.1%} to {:.1%})".format(attack.score, *attack.interval)
        lines.append(f"The look-ahead scores {scored} against it, in {attack.games:,} games.")
    else:
        lines.append(f"No look-ahead: {found.not_asked}.")
    if found.strangers_met:
        lines.append(stranger_note("It", found.strangers_met))
    tiers = table(("Tier", "Mean", "Worst", "Against", "At limit "), rows, range(0, 4, 3))
    return "\n".join([*map(paragraph, lines), "", tiers])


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
    ranked = list(enumerate(result.ratings, 1))
    digits = len(str(len(ranked)))
    short = short_names(list(result.ratings), _LABEL_WIDTH - digits - 1)
    labels = [f"{rank:>{digits}} {name}" for rank, name in enumerate(short, 1)]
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


def _one_game(result: Simulation) -> str:
    value = {name: spread.quantile(0) for name, spread in result.distributions.items()}
    if result.loops:
        return (
            f"The game loops for ever: the position after {counted(value['loop_starts'], 'turn')} "
            f"comes back every {counted(value['loop_turns'], 'turn')}."
        )
    outcome = "A draw" if result.draws else f"Seat {result.wins.index(1)} wins"
    reason = " by the turn limit" if result.at_limit else ""
    rounds, turns, ties = (counted(value[name], name.removesuffix("s")) for name in LENGTHS)
    return f"{outcome}{reason} after {rounds} ({turns}, {ties})."


def _outcomes(result: Simulation) -> str:
    counts = {"Seat 0 wins": result.wins[0], "Seat 1 wins": result.wins[1], "Draws": result.draws}
    if result.detects_loops:
        counts["Loops for ever"] = result.loops
    counts["Scored by the turn limit"] = result.at_limit
    rows = [(name, f"{count:,}", f"{count / result.games:.2%}") for name, count in counts.items()]
    return table(("", "Games", "Share"), rows)


def _lengths(result: Simulation) -> str:
    rows = []
    for name, spread in result.distributions.items():
        mean, deviation, *quantiles = spread.figures().values()
        cells = (f"{value:,}" for value in quantiles)
        rows.append((_LENGTH_TITLES[name], f"{mean:,.2f}", f"{deviation:,.2f}", *cells))
    return table(("", "Mean", "SD", "Min", "Median", "90%", "99%", "Max"), rows)


def _histogram(title: str, spread: Distribution) -> str:
    bins = spread.histogram()
    fullest = max(count for _, _, count in bins)
    rows = [
        (
            f"{low:,}" if low == high else f"{low:,} to {high:,}",
            f"{count / spread.games:.1%}",
            "█" * round(_LONGEST_BAR * count / fullest),
        )
        for low, high, count in bins
    ]
    return table((title, "Share", ""), rows, names=2)
