"""A simulation as terminal text."""

from war_env.arena.reports.terminal import paragraph, table
from war_env.arena.reports.wording import describe_rules
from war_env.arena.simulation.simulate import LENGTHS, Simulation
from war_env.arena.stats.distribution import Distribution
from war_env.text import counted

_LONGEST_BAR = 40
_FIGURES = ("", "Mean", "SD", "Min", "Median", "90%", "99%", "Max")
_ROWS = {
    "rounds": "Rounds",
    "turns": "Turns",
    "ties": "Ties",
    "loop_starts": "Turns before a loop",
    "loop_turns": "Turns in a loop",
}


def simulation_text(result: Simulation, histogram: str = "rounds") -> str:
    """Figures and a histogram of one of `LENGTHS`, or for a single game how it ended."""
    title = f"{describe_rules(result.rules)}: {counted(result.games, 'game')}"
    if result.deal:
        title += " from a deal of {} and {} cards".format(*map(len, result.deal))
    if result.agents:
        title += ", {} against {}".format(*result.agents)
    parts = [paragraph(f"{title}, seed {result.seed}")]
    if result.games == 1:
        return "\n\n".join([*parts, paragraph(_one_game(result))])
    parts += [_outcomes(result), _figures(result)]
    if result.loops:
        parts.append("A game that loops never ends, so rounds, turns and ties leave it out.")
    if histogram in result.distributions:
        parts.append(_histogram(_ROWS[histogram], result.distributions[histogram]))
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


def _figures(result: Simulation) -> str:
    rows = []
    for name, spread in result.distributions.items():
        mean, deviation, *quantiles = spread.figures().values()
        figures = (f"{value:,}" for value in quantiles)
        rows.append((_ROWS[name], f"{mean:,.2f}", f"{deviation:,.2f}", *figures))
    return table(_FIGURES, rows)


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
