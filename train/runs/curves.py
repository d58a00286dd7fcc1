"""Learning curves: the score against each opponent over a run."""

import math
from collections.abc import Mapping
from typing import TypedDict

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, PercentFormatter

from war_env.drawing.names import short_names
from war_env.files import PathLike, atomic_write


class ScorePoint(TypedDict):
    steps: int
    scores: dict[str, float]  # by opponent


Scores = list[ScorePoint]


def plot_curves(path: PathLike, scores: Scores, title: str) -> None:
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.add_subplot()
    steps = [point["steps"] for point in scores]
    lines = {
        name: axes.plot(steps, [at["scores"].get(name, math.nan) for at in scores], marker=".")[0]
        for name in scores[-1]["scores"]
    }
    frame_scores(axes, title)
    add_legend(figure, lines)
    save_figure(path, figure)


def frame_scores(axes: Axes, title: str) -> None:
    axes.axhline(0.5, color="grey", linewidth=0.8, linestyle=":")
    axes.set_title(title, parse_math=False)  # a name with dollar signs stays text
    axes.set(xlabel="steps", ylabel="score", ylim=(0, 1.02))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def add_legend(figure: Figure, lines: Mapping[str, Line2D]) -> None:
    if lines:
        labels = short_names(list(lines), 30)
        key = figure.legend(lines.values(), labels, loc="outside right center", frameon=False)
        for label in key.get_texts():
            label.set_parse_math(False)


def save_figure(path: PathLike, figure: Figure) -> None:
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=100)
