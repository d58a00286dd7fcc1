"""Results as terminal text."""

from collections.abc import Sequence

from war_env.arena.benchmark import Benchmark
from war_env.arena.compare import Comparison
from war_env.arena.evaluate import Evaluation, evaluation_table
from war_env.arena.grade import Grade
from war_env.arena.reports.terminal import paragraph, table
from war_env.arena.reports.wording import describe_rules, describe_run, summary, with_interval
from war_env.arena.simulate import LENGTHS, Simulation
from war_env.arena.stats.distribution import Distribution
from war_env.text import counted

_LONGEST_BAR = 40
_LENGTH_TITLES = {
    "rounds": "Rounds",
    "turns": "Turns",
    "ties": "Ties",
    "loop_starts": "Turns before a loop",
    "loop_turns": "Turns in a loop",
}


def evaluation_text(matches: Sequence[Evaluation]) -> str:
    return evaluation_table(matches).to_text()


def benchmark_text(result: Benchmark) -> str:
    """The standings, matrices and cycles of `result`, in 80 columns."""
    return "\n\n".join(each.to_text() for each in result.tables())


def comparison_text(result: Comparison) -> str:
    return "\n\n".join(each.to_text() for each in result.tables())


def grade_text(grades: Sequence[Grade]) -> str:
    """Grades that share their suite, rules, seed and number of games."""
    first = grades[0]
    parts = [paragraph(describe_run(first.rules, first.games, first.seed, first.suite))]
    parts += [each.tier_table().to_text() for each in grades]
    if len(grades) > 1:
        ranked = sorted(grades, key=lambda each: -each.points)
        rows = [(each.agent, with_interval(each.points, each.interval)) for each in ranked]
        parts.append(table(("Agent", "Points (95% interval)"), rows))
    return "\n\n".join(parts)


def simulation_text(result: Simulation, histogram: str = "rounds") -> str:
    """Metrics and a histogram of one of `LENGTHS`, or for a single game how it ended."""
    title = f"{describe_rules(result.rules)}: {counted(result.games, 'game')}"
    if result.deal:
        title += " from a deal of {} and {} cards".format(*map(len, result.deal))
    if result.agents:
        title += ", {} against {}".format(*result.agents)
    parts = [paragraph(summary(f"{title}, seed {result.seed}", result.versions))]
    if result.games == 1:
        return "\n\n".join([*parts, paragraph(_one_game(result))])
    parts += [_outcomes(result), _lengths(result)]
    if result.loops:
        parts.append("A game that loops never ends, so rounds, turns and ties leave it out.")
    if histogram in result.distributions:
        parts.append(_histogram(_LENGTH_TITLES[histogram], result.distributions[histogram]))
    return "\n\n".join(parts)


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
            ("█" * round(_LONGEST_BAR * count / fullest)).ljust(_LONGEST_BAR),
        )
        for low, high, count in bins
    ]
    return table((title, "Share", ""), rows)
