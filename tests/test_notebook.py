"""The example notebook runs: in the process of the test, since torch is slow to import."""

import json
from pathlib import Path

import matplotlib
import pytest

NOTEBOOK = Path(__file__).parents[1] / "examples" / "train_and_grade.ipynb"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_the_notebook_trains_plots_grades_and_shows_a_lost_game(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = {}
    for cell in json.loads(NOTEBOOK.read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
        if "parameters" in cell["metadata"].get("tags", ()):
            names |= {"STEPS": 1, "GAMES": 4}
    names["plt"].close()
    assert len(names["axes"].lines) == 6
    assert "Points (v1)" in names["found"]._repr_html_()
    assert names["game"].result == -1
    assert names["found"].worst_opponent in names["game"]._repr_html_()
