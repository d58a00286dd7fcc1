"""A job that has a user's module, on a worker that has none of the user's files."""

import pickle
import shutil
from pathlib import Path

import pytest
import torch
import trained_modules
from tiny_runs import tiny, tiny_module

from war_env import InputError
from war_env.train.run_folder import Run
from war_env.train.sweep import sweep
from war_env.train.sweep.job import Job
from war_env.train.training import train

pytestmark = [pytest.mark.usefixtures("no_plots"), pytest.mark.slow]

READS_A_SIGN = """
import os
import torch

def act(obs, masks):
    return (masks.sum(1) - 1) * (os.environ["SWEPT_SIGN"] == "1")

class Net(torch.nn.Linear):
    def __init__(self, observation_size, action_count):
        super().__init__(observation_size, action_count + 1)

    def forward(self, obs):
        outputs = super().forward(obs) * int(os.environ["SWEPT_SIGN"])
        return outputs[:, 1:], outputs[:, 0]
"""


def test_the_module_its_start_and_an_onnx_opponent_travel_with_the_job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # so that what the import adds is undone
    source = Path(shutil.copy(trained_modules.__file__, "swept_nets.py"))
    settings = tiny_module("Plain").changed({"module": "swept_nets.py:Plain"})
    train(settings, "first")
    settings = settings.changed({"init": "first", "opponents": "first/agent.onnx,saver"})
    expected = train(settings, "alone").state_dict()
    job = pickle.loads(pickle.dumps(Job.packed(settings, 4, Path("out"))))
    source.write_text(source.read_text() + "\n")
    assert Job.packed(settings, 4, Path("out")).folder != job.folder

    source.unlink()
    shutil.rmtree("first")
    kept = Run(tmp_path)
    files = job.run(tmp_path, lambda _: None)
    for file in (kept.record, kept.checkpoint):
        file.write_bytes(files[file.name])
    assert {"agent.onnx", "result.json"} < set(files)
    assert kept.settings() == settings
    torch.testing.assert_close(kept.state_dict(), expected, atol=0, rtol=0)


def test_an_edited_module_in_a_package_is_not_taken_for_the_kept_one(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "swept_lab").mkdir()
    source = Path(shutil.copy(trained_modules.__file__, tmp_path / "swept_lab" / "nets.py"))
    settings = tiny_module("Plain").changed({"module": "swept_lab.nets:Plain"})
    first, again = (Job.packed(settings, 4, tmp_path).folder for _ in range(2))
    source.write_text(source.read_text().replace("ReLU", "Tanh"))
    assert first == again != Job.packed(settings, 4, tmp_path).folder


@pytest.mark.parametrize("part", ["opponents", "module"])
def test_a_kept_run_is_refused_once_what_its_code_reads_has_changed(part, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("SWEPT_SIGN", "1")
    (file := tmp_path / f"reads_{part}.py").write_text(READS_A_SIGN)
    settings = tiny_module("Plain") if part == "module" else tiny()
    settings = settings.changed({part: f"{file}:{'Net' if part == 'module' else 'act'}"})
    folder = Job.packed(settings, 4, tmp_path).folder
    train(settings, tmp_path / folder)
    assert Job.packed(settings, 4, tmp_path).folder == folder
    monkeypatch.setenv("SWEPT_SIGN", "-1")
    with pytest.raises(InputError, match="no longer plays as it did for the runs in"):
        Job.packed(settings, 4, tmp_path)


def test_a_faulty_module_is_refused_before_the_sweep_has_a_folder(tmp_path):
    with pytest.raises(InputError, match="logits of shape"):
        sweep([tiny_module("TooWide")], tmp_path / "out")
    assert not (tmp_path / "out").exists()
