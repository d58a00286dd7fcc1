"""A sweep's summary as terminal text and as a plot."""

import math
import textwrap

from matplotlib.figure import Figure

from war_env.arena.report_data import Data
from war_env.arena.reports.terminal import paragraph, table
from war_env.text import counted, printable
from war_env.train.runs.curves import add_legend, frame_scores

_PANEL_COLUMNS = 4


def sweep_text(summary: Data) -> str:
    numbered = list(enumerate(summary["settings"], 1))
    overall = [
        (
            str(number),
            setting["label"],
            f"{len(setting['runs'])}/{len(setting['runs']) + len(setting['failures'])}",
            _cell(setting["mean_score"]),
            _cell(setting["worst_score"]),
            f"{setting['limit_share']['mean']:.1%}" if setting["runs"] else "-",
        )
        for number, setting in numbered
    ]
    parts = [
        paragraph(
            "Score in %: mean ± standard deviation across seeds, "
            f"{counted(summary['games'], 'game')} a matchup."
        ),
        table(("#", "Setting", "Seeds", "Mean", "Worst", "At limit"), overall, names=1),
    ]
    opponents = _opponents(summary)
    for start in range(0, len(numbered) if opponents else 0, _PANEL_COLUMNS):
        panel = numbered[start : start + _PANEL_COLUMNS]
        rows = [
            (name, *(_cell(setting["scores"].get(name)) for _, setting in panel))
            for name in opponents
        ]
        parts.append(table(("Against", *(f"#{number}" for number, _ in panel)), rows))
    parts += [
        paragraph(f"#{number} failed with seed {failure['seed']}: {failure['error']}")
        for number, setting in numbered
        for failure in setting["failures"]
    ]
    return "\n\n".join(parts)


def sweep_figure(summary: Data) -> Figure:
    """A panel for each setting: the mean of the seeds, in a band from the lowest to the highest."""
    settings, opponents = summary["settings"], _opponents(summary)
    columns = math.ceil(math.sqrt(len(settings)))
    rows = math.ceil(len(settings) / columns)
    figure = Figure(figsize=(4.2 * columns + 1.6, 3.2 * rows), layout="constrained")
    lines = {}
    for number, setting in enumerate(settings, 1):
        axes = figure.add_subplot(rows, columns, number)
        steps = [point["steps"] for point in setting["curve"]]
        for name in setting["scores"]:
            mean, low, high = (
                [point["scores"][name][statistic] for point in setting["curve"]]
                for statistic in ("mean", "min", "max")
            )
            colour = f"C{opponents.index(name)}"
            (lines[name],) = axes.plot(steps, mean, color=colour, marker=".")
            axes.fill_between(steps, low, high, color=colour, alpha=0.2, linewidth=0)
        title = f"{printable(setting['label'])} ({counted(len(setting['runs']), 'seed')})"
        frame_scores(axes, textwrap.fill(title, 40))
    add_legend(figure, lines)
    return figure


def _opponents(summary: Data) -> list[str]:
    return list({name: None for setting in summary["settings"] for name in setting["scores"]})


def _cell(spread: Data | None) -> str:
    if spread is None:
        return "-"
    mean = f"{100 * spread['mean']:.1f}"
    return mean if spread["std"] is None else f"{mean} ±{100 * spread['std']:4.1f}"
