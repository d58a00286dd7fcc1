"""A sweep's summary as terminal text and as a plot."""

import math
import textwrap

from matplotlib.figure import Figure

from war_env.arena.report_data import Data
from war_env.arena.reports.terminal import paragraph
from war_env.arena.reports.wording import describe_rules
from war_env.arena.tabular import Table
from war_env.engine.rules import Rules
from war_env.text import counted, printable
from war_env.train.runs.curves import add_legend, frame_scores


def sweep_text(summary: Data) -> str:
    """Scores under different rules do not compare, so each game has its own tables."""
    by_game: dict[Rules, dict[str, Data]] = {}
    for number, setting in enumerate(summary["settings"], 1):
        by_game.setdefault(Rules(**setting["settings"]["rules"]), {})[f"#{number}"] = setting
    games = counted(summary["games"], "game")
    parts = [paragraph(f"Score in %: mean ± standard deviation across seeds, {games} a matchup.")]
    for rules, settings in by_game.items():
        headers = "#", "Setting", "Seeds", "Mean", "Worst", "At limit"
        rows = [(number[1:], *_overall(setting)) for number, setting in settings.items()]
        parts.append(Table(describe_rules(rules), headers, rows, names=2).to_text())
        if rows := [
            (name, *(_cell(setting["scores"].get(name)) for setting in settings.values()))
            for name in {name: None for each in settings.values() for name in each["scores"]}
        ]:
            parts.append(Table("", ("Against", *settings), rows).to_text())
        parts += [
            paragraph(f"{number} failed with seed {failure['seed']}: {failure['error']}")
            for number, setting in settings.items()
            for failure in setting["failures"]
        ]
    return "\n\n".join(parts)


def sweep_figure(summary: Data) -> Figure:
    """A panel for each setting: the mean of the seeds, in a band from the lowest to the highest."""
    settings = summary["settings"]
    columns = math.ceil(math.sqrt(len(settings)))
    rows = math.ceil(len(settings) / columns)
    figure = Figure(figsize=(4.2 * columns + 1.6, 3.2 * rows), layout="constrained")
    lines, colours = {}, dict[str, str]()
    for number, setting in enumerate(settings, 1):
        axes = figure.add_subplot(rows, columns, number)
        steps = [point["steps"] for point in setting["curve"]]
        for name in setting["curve"][0]["scores"] if steps else ():  # those that it trained against
            mean, low, high = (
                [point["scores"][name][statistic] for point in setting["curve"]]
                for statistic in ("mean", "min", "max")
            )
            colour = colours.setdefault(name, f"C{len(colours)}")
            (lines[name],) = axes.plot(steps, mean, color=colour, marker=".")
            axes.fill_between(steps, low, high, color=colour, alpha=0.2, linewidth=0)
        title = f"{printable(setting['label'])} ({counted(len(setting['runs']), 'seed')})"
        frame_scores(axes, textwrap.fill(title, 40))
    add_legend(figure, lines)
    return figure


def _overall(setting: Data) -> tuple[str, ...]:
    runs = len(setting["runs"])
    scores = _cell(setting["mean_score"]), _cell(setting["worst_score"])
    at_limit = f"{setting['limit_share']['mean']:.1%}" if runs else "-"
    return setting["label"], f"{runs}/{runs + len(setting['failures'])}", *scores, at_limit


def _cell(spread: Data | None) -> str:
    if spread is None:
        return "-"
    mean = f"{100 * spread['mean']:.1f}"
    return mean if spread["std"] is None else f"{mean} ±{100 * spread['std']:4.1f}"
