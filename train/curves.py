"""Learning curves: the score against each opponent over a run."""

from typing import TypedDict

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from war_env.files import PathLike, atomic_write
from war_env.text import printable


class ScorePoint(TypedDict):
    steps: int
    scores: dict[str, float]  # by opponent


Scores = list[ScorePoint]


def plot_curves(path: PathLike, scores: Scores, title: str) -> None:
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    draw_curves(figure.add_subplot(), scores, title)
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=100)


def draw_curves(axes: Axes, scores: Scores, title: str, legend: bool = True) -> None:
    steps = [point["steps"] for point in scores]
    names = list(scores[-1]["scores"])
    lines = [
        axes.plot(steps, [point["scores"][name] for point in scores], marker=".")[0]
        for name in names
    ]
    axes.axhline(0.5, color="grey", linewidth=0.8, linestyle=":")
    axes.set(title=title, xlabel="steps", ylabel="score", ylim=(0, 1.02))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if legend:
        labels = [printable(name)[-30:] for name in names]
        key = axes.legend(lines, labels, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        for label in key.get_texts():
            label.set_parse_math(False)  # a name with dollar signs stays text
