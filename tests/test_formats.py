"""Any of our files, given in place of another, is named for what it is."""

import json
import os
import pickle
import re
import shutil
import sys
from pathlib import Path

import pytest
from commands import war_env_prints
from models import new_network
from tiny_runs import SMALL_FLAGS

import war_env
from war_env import InputError, Rules, make_agent
from war_env.agents.network import Network
from war_env.agents.table import HistoryTable
from war_env.arena.report_data import comparison_data, evaluation_data, to_csv
from war_env.arena.report_page import benchmark_page
from war_env.formats import kind_of
from war_env.train.run_folder import Run

RELEASED = Path(__file__).with_name("released")
SHORT = Rules(max_turns=4)
KINDS = {
    "run/agent.npz": "a saved network",
    "solution.npz": "a solution or a best response",
    "run/checkpoint.zip": "a run's checkpoint",
    "run/model.zip": "a Stable-Baselines3 zip",
    "run": "a run's folder",
    "recording.npz": "a recording",
    "critic.npz": "a critic without its policy",
    "run/run.json": "a run's record",
    "sweep": "a sweep's folder",
    "sweep/sweep.json": "a sweep's summary",
    "comparison.json": "a report",
    "evaluation.csv": "a report",
    "comparison.csv": "a report",
    "table.tex": "a report",
    "replay.html": "a report's or a replay's page",
    "benchmark.html": "a report's or a replay's page",
    "statistics.pkl": "a VecNormalize file",
}
AGENTS = list(KINDS)[:5]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    from stable_baselines3.common.vec_env import VecNormalize

    folder = shutil.copytree(RELEASED / "f02f2b5", tmp_path_factory.mktemp("kinds") / "all")
    (folder / "muon-run").rename(folder / "run")
    shutil.copytree(RELEASED / "56e6bf5/sweep", folder / "sweep")
    root = RELEASED.parents[1]
    shutil.copy(next(root.glob("agents/weights/*-critic.npz")), folder / "critic.npz")
    compared = war_env.compare({"a": "saver"}, "lowest", 2, rules=SHORT)
    match = compared.methods["a"].matches[0][0]
    texts = {
        "evaluation.csv": to_csv(evaluation_data([match])),
        "comparison.csv": to_csv(comparison_data(compared)),
        "table.tex": compared.to_latex(),
        "replay.html": war_env.replay("saver", "lowest", rules=SHORT).to_html(),
        "benchmark.html": benchmark_page(war_env.benchmark(["saver", "lowest"], 2, rules=SHORT)),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")
    (folder / "statistics.pkl").write_bytes(pickle.dumps(VecNormalize))
    return folder


@pytest.fixture
def among_samples(samples, monkeypatch):
    monkeypatch.chdir(samples)


def command(line):
    return lambda path: war_env_prints(*line.format(path).split())


READERS = {
    "make_agent": (make_agent, AGENTS),
    "Network": (Network.load, ["run/agent.npz"]),
    "HistoryTable": (HistoryTable.load, ["solution.npz"]),
    "normalize": (lambda path: make_agent(new_network(), normalize=path), ["statistics.pkl"]),
    "compare": (war_env.compare, ["sweep"]),
    **{
        line: (command(line), fitting)
        for line, fitting in {
            "evaluate saver --against {}": AGENTS,
            "compare {}": [*AGENTS, "sweep"],
            "exploit {} --method built-in": AGENTS,
            "train --out new --init {}": AGENTS,
            "train --resume --out {}": ["run"],
            "simulate --deal {}": [],
            "sweep --out {}": ["sweep"],
        }.items()
    },
}


@pytest.mark.slow
@pytest.mark.usefixtures("among_samples")
@pytest.mark.parametrize("reader", READERS)
def test_each_reader_names_every_other_kind(reader):
    read, fitting = READERS[reader]
    for path in KINDS.keys() - fitting:
        with pytest.raises(InputError, match=re.escape(f"{Path(path)} is {KINDS[path]}, not a")):
            read(path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "read"),
    [
        ("run/run.json", lambda folder: Run(folder).settings()),
        ("run/checkpoint.zip", lambda folder: Run(folder).steps_taken()),
        ("sweep/sweep.json", war_env.compare),
    ],
)
def test_a_file_that_was_copied_over_another_is_named(file, read, samples, tmp_path):
    for path in KINDS.keys() - {file, "run", "sweep"}:
        shutil.copy(samples / path, tmp_path / Path(file).name)
        with pytest.raises(InputError, match=f"is {KINDS[path]}, not {KINDS[file]}$"):
            read(tmp_path)


@pytest.mark.slow
@pytest.mark.usefixtures("among_samples")
def test_a_part_of_a_folder_points_to_it_only_where_the_folder_would_do():
    with pytest.raises(InputError, match="not an agent: give its folder"):
        make_agent("run/run.json")
    with pytest.raises(InputError, match=r"not a sweep's folder$"):
        war_env.compare("run/run.json")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")
def test_other_things_have_no_kind_and_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "deal").write_text("2C 3C\n4C\n")
    for name in ("pipe", "deal", "missing", "", "x" * 5000, "a\0b"):
        assert kind_of(tmp_path / name) is None


@pytest.mark.slow
def test_an_unfinished_run_says_so_and_its_checkpoint_plays(tmp_path):
    run = Run(shutil.copytree(RELEASED / "f02f2b5/muon-run", tmp_path / "run"))
    record = json.loads(run.record.read_text())
    record["settings"]["steps"] *= 10
    run.record.write_text(json.dumps(record))
    advice = re.escape(f"checkpoint can play: give {run.checkpoint}")
    with pytest.raises(InputError, match=f"is unfinished.*{advice}"):
        make_agent(run.folder)
    run.agent.unlink()
    run.model.unlink()
    for spec in (run.folder, str(run.folder), run.agent, run.model):
        with pytest.raises(InputError, match=f"is unfinished.*{advice}"):
            make_agent(spec)
    assert war_env.evaluate(run.checkpoint, "saver", 2, rules=run.settings().rules).games == 2
    run.checkpoint.unlink()
    with pytest.raises(InputError, match=r"is unfinished.*no checkpoint yet"):
        make_agent(run.folder)
    run.record.unlink()
    with pytest.raises(InputError, match=r"a folder without an agent\.npz"):
        make_agent(run.folder)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_folder_whose_name_is_not_utf8_is_trained_in_played_and_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, short = os.fsdecode(b"caf\xe9"), ("--rule", "max_turns=12", "--games", 2)
    war_env_prints("train", "--out", name, "--steps", 64, "--opponent", "saver", *SMALL_FLAGS)
    war_env_prints("train", "--out", "rival", "--steps", 64, "--opponent", name, *SMALL_FLAGS)
    files = [f"{name}/report.{kind}" for kind in ("json", "csv", "latex", "html")]
    flags = [word for file in files for word in ("--" + file.rpartition(".")[2], file)]
    assert r"caf\udce9" in war_env_prints("benchmark", name, "saver", *short, *flags)
    assert all(r"udce9" in Path(file).read_text("utf-8") for file in files)
