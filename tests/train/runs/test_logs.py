"""A run's TensorBoard log and its table."""

import csv

import pytest
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator

from war_env.train.runs.logs import MetricsTable, event_log


def test_tensorboard_drops_what_was_logged_after_the_checkpoint(tmp_path):
    for taken, steps in ((0, [1, 2, 3, 4]), (2, [3])):
        with event_log(tmp_path, taken) as log:
            for step in steps:
                log(step, {"loss": taken})
    scalars = event_accumulator.EventAccumulator(str(tmp_path)).Reload().Scalars("loss")
    tensors = plugin_event_accumulator.EventAccumulator(str(tmp_path)).Reload().Tensors("loss")
    assert [at.step for at in scalars] == [at.step for at in tensors] == [1, 2, 3]


def test_the_table_drops_them_too_and_widens_for_new_metrics(tmp_path):
    for taken, steps, name in ((0, [1, 2, 3, 4], "a"), (2, [3], "b")):
        table = MetricsTable(tmp_path / "metrics.csv")
        table.keep_up_to(taken)
        for step in steps:
            table.add(step, {name: step / 2})
            table.save()
    assert (tmp_path / "metrics.csv").read_text() == "steps,a,b\n1,0.5,\n2,1.0,\n3,,1.5\n"


@pytest.mark.parametrize(
    ("cut", "kept"),
    [
        ("steps,a,b\n1,0.5,\n2,1", "steps,a,b\n1,0.5,\n3,1.5,\n"),
        ("steps,a,b\n1,0.5,\n2,1.0,0.12", "steps,a,b\n1,0.5,\n3,1.5,\n"),
        ("steps,a,b\n1,0.\n2,1.0,\n", "steps,a,b\n2,1.0,\n3,1.5,\n"),
        ("steps,a\n1,0.5\n\0\0\0", "steps,a\n1,0.5\n3,1.5\n"),
        ("steps,tra", "steps,a\n3,1.5\n"),
        ("", "steps,a\n3,1.5\n"),
    ],
)
def test_a_row_that_was_cut_short_is_dropped(cut, kept, tmp_path):
    (file := tmp_path / "metrics.csv").write_text(cut)
    table = MetricsTable(file)
    table.keep_up_to(2)
    table.add(3, {"a": 1.5})
    table.save()
    assert file.read_text() == kept


def test_an_opponents_name_stays_one_cell_of_text(tmp_path):
    for taken in (0, 1):
        table = MetricsTable(tmp_path / "metrics.csv")
        table.keep_up_to(taken)
        table.add(taken + 1, {'score/a,"b"\n;=1\udce9': 0.5})
        table.save()
    rows = list(csv.reader((tmp_path / "metrics.csv").read_text().splitlines()))
    assert rows == [["steps", 'score/a,"b"\\n;\'=1\\udce9'], ["1", "0.5"], ["2", "0.5"]]
