"""`war-env sweep`, in local processes and on a Dask cluster that these tests start."""

import contextlib
import json
import os
import pickle
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import dask
import psutil
import pytest
import trained_modules
from commands import war_env_prints
from models import new_network
from tiny_runs import RULES, SMALL_FLAGS, contents, tiny, tiny_module
from typer.testing import CliRunner

import war_env
from war_env import InputError
from war_env.agents.network import Network
from war_env.cli.app import app
from war_env.train import sweep as sweeping
from war_env.train.run_folder import Run
from war_env.train.sweep.cluster import connect
from war_env.train.training import train

pytestmark = pytest.mark.slow

TINY = ["sweep", "--out", "out", "--games", "20", *SMALL_FLAGS]
ONE_RUN = [*TINY, "--steps", 64, "--seeds", 1, "--workers", 1]
COMPARE = [*TINY, "--algo", "ppo", "--steps", 64, "--opponent", "random", "--opponent", "lowest"]
COMPARE += ["--set", "gamma=0.5", "--set", "gamma=0.9"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
RIVALS = """
import os, time
from pathlib import Path

def chatty(obs, masks):
    print("my turn")
    assert "MALLOC_TRIM_THRESHOLD_" not in os.environ
    assert os.path.samestat(os.fstat(0), os.stat(os.devnull))  # or OpenBLAS hangs on Windows
    return masks.argmax(1)

def raises(obs, masks):
    raise KeyError("lost my cards")

def tell():
    if not Path("playing").exists():
        Path("pid").write_text(str(os.getpid()))
        Path("pid").rename("playing")
    while Path("hold").exists():
        time.sleep(0.1)

def tells(obs, masks):
    tell()
    return masks.argmax(1)

if Path("doomed").exists():  # a run that will be lost need not wait for torch
    tell()
"""
CRASHES = f"""
import os

if os.getpid() != {os.getpid()}:
    os._exit(7)

def agent(obs, masks):
    return masks.argmax(1)
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    (tmp_path / "rivals.py").write_text(RIVALS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    with contextlib.chdir(folder):
        return folder / "out", war_env_prints(*COMPARE, "--seeds", 2, "--workers", 2)


def summary(out="out"):
    return json.loads(Path(out, "sweep.json").read_text())


def weights(run):
    return [part.tolist() for layer in Network.load(Run(run).agent).dense for part in layer]


def until(condition):
    deadline = time.monotonic() + 900
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def player_in(folder):
    """The process that is playing against `tells` in this folder."""
    until((folder / "playing").exists)
    return psutil.Process(int((folder / "playing").read_text()))


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@contextlib.contextmanager
def program(*words, **options):
    command = [sys.executable, "-m", *map(str, words)]
    # A test run in a shell's background ignores SIGINT, and its children would too.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, process_group=0, text=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def dask_worker(address, folder):
    words = "--no-nanny", "--nthreads", 1, "--local-directory", folder
    numbered = os.environ | {"RANK": "0", "WORLD_SIZE": "2"}  # as a cluster's launcher may
    return program("dask", "worker", address, *LOOPBACK, *words, cwd=folder, env=numbered)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler's address, and the folder of its one worker."""
    home, folder = tmp_path_factory.mktemp("scheduler"), tmp_path_factory.mktemp("worker")
    about = home / "about.json"
    with program("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", about, cwd=home):
        until(lambda: about.exists() and about.read_text().rstrip().endswith("}"))
        address = json.loads(about.read_text())["address"]
        with dask_worker(address, folder):
            yield address, folder


def test_the_summary_and_the_table_hold_the_mean_and_spread_of_real_scores(swept):
    out, printed = swept
    data = summary(out)
    assert (data["format"], data["kind"], data["games"]) == (1, "sweep", 20)
    assert [setting["label"] for setting in data["settings"]] == ["ppo gamma=0.5", "ppo gamma=0.9"]
    for setting in data["settings"]:
        assert [run["seed"] for run in setting["runs"]] == [0, 1]
        for opponent in ("random", "lowest"):
            scores = [
                war_env.evaluate(out / run["folder"], opponent, 20, run["seed"], RULES).score
                for run in setting["runs"]
            ]
            mean, std = statistics.mean(scores), statistics.stdev(scores)
            expected = {"mean": mean, "std": std, "min": min(scores), "max": max(scores)}
            assert setting["scores"][opponent] == pytest.approx(expected)
            row = next(line for line in printed.splitlines() if line.startswith(opponent))
            assert f"{100 * mean:.1f} ±{100 * std:4.1f}" in row
        assert [point["steps"] for point in setting["curve"]] == [64]
    assert max(map(len, printed.splitlines())) <= 80
    assert (out / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert not (out / ".unfinished").exists()


def test_a_sweeps_run_is_the_run_that_train_makes(swept):
    folder = swept[0] / summary(swept[0])["settings"][1]["runs"][1]["folder"]
    alone = train(tiny(steps=64, seed=1, gamma=0.9, opponents="random,lowest"), "alone")
    assert Run(folder).settings() == alone.settings()
    assert weights(folder) == weights("alone")
    assert {name.partition("/")[0] for name in contents(folder)} == {
        "result.json",
        *(name.partition("/")[0] for name in contents(alone.folder)),
    }


def test_kept_runs_are_not_trained_again(swept, monkeypatch):
    out = shutil.copytree(swept[0], Path("out"))
    before = contents(out)
    monkeypatch.delattr("war_env.train.sweep.worker.Worker.run")
    war_env_prints(*COMPARE, "--seeds", 2)
    assert contents(out) == before

    war_env_prints(*COMPARE, "--seeds", 1, "--seed", 1, "--games", 29)
    changed = {name for name, content in contents(out).items() if content != before[name]}
    folders = [setting["runs"][0]["folder"] for setting in summary()["settings"]]
    assert changed == {"sweep.json", "curves.png", *(f"{each}/result.json" for each in folders)}
    scores = summary()["settings"][0]["scores"]["random"]
    assert scores["mean"] == war_env.evaluate(out / folders[0], "random", 30, 1, RULES).score
    assert scores["std"] is None


def test_runs_that_fail_or_crash_lose_no_other(monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")  # as Dask does: `chatty` must not get it
    words = [*TINY, "--steps", "64", "--seeds", "1", "--workers", "1"]
    Path("crashes.py").write_text(CRASHES)
    for name in ("crashes.py:agent", "rivals.py:raises", "rivals.py:chatty"):
        words += ["--set", f"opponents={name}"]
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    crashed, raised, sound = summary()["settings"]
    assert done.exit_code == 1
    assert "raised KeyError: 'lost my cards'" in raised["failures"][0]["error"]
    assert "#1 failed with seed 0: its process ended with status 7" in done.output
    assert (raised["runs"], crashed["runs"], sound["failures"]) == ([], [], [])
    assert list(Path("out").glob("*/*")) == [Path("out", sound["runs"][0]["folder"])]


def test_ctrl_c_keeps_the_finished_runs_and_leaves_nothing_else():
    Path("hold").touch()
    words = ["--steps", 64, "--seeds", 1, "--workers", 1]
    words += ["--set", "opponents=saver", "--set", "opponents=rivals.py:tells"]
    with program("war_env", *TINY, *words, stderr=subprocess.PIPE) as sweep:
        player = player_in(Path())
        with pytest.raises(InputError, match="out is in use"):
            war_env_prints(*TINY, *words)
        os.killpg(sweep.pid, signal.SIGINT)  # as a terminal does
        assert "Traceback" not in sweep.communicate(timeout=900)[1]
        assert sweep.returncode == 130
        until(lambda: has_ended(player))
    (kept,) = Path("out").glob("*/*")
    assert Run(kept).settings().opponents == ("saver",)
    assert war_env.make_agent(kept).rules == RULES
    assert "-m war_env sweep --out out" in Run(kept).record.read_text()


def test_a_cluster_with_no_shared_disk_survives_the_loss_of_a_worker(cluster, tmp_path_factory):
    address, survivor = cluster
    doomed = tmp_path_factory.mktemp("doomed")
    (doomed / "hold").touch()
    (doomed / "doomed").touch()
    new_network(RULES).save("rival.npz")
    opponents = ["--opponent", "rival.npz", "--opponent", "rivals.py:tells"]
    words = [*TINY, "--steps", 64, "--seeds", 2, *opponents, "--scheduler", address]
    with ThreadPoolExecutor(1) as thread, dask_worker(address, doomed) as worker:
        with connect(address) as client:
            client.wait_for_workers(2, timeout=900)
        sweep = thread.submit(war_env_prints, *words)
        player = player_in(doomed)
        worker.kill()
        until(lambda: has_ended(player))
        assert "2 of 2 runs kept" in sweep.result()

    (setting,) = summary()["settings"]
    assert ([run["seed"] for run in setting["runs"]], setting["failures"]) == ([0, 1], [])
    for run in setting["runs"]:
        folder = Path("out", run["folder"])
        named_again = Run(folder).settings().changed({"opponents": opponents[1::2]})
        alone = train(named_again, f"alone-{run['seed']}")
        assert weights(folder) == weights(alone.folder)
    assert not list(survivor.rglob("run.json"))


def test_a_module_and_an_onnx_opponent_reach_a_cluster(cluster):
    shutil.copy(trained_modules.__file__, "cluster_nets.py")
    war_env.make_agent(new_network(RULES)).to_onnx("rival.onnx")
    settings = tiny_module("Recurrent", opponents="rival.onnx")
    settings = settings.changed({"module": "cluster_nets.py:Recurrent"})
    (setting,) = sweeping.sweep([settings], "out", [0], 4, scheduler=cluster[0])["settings"]
    assert (setting["failures"], list(setting["scores"])) == ([], ["rival.onnx"])
    kept = Run(Path("out", setting["runs"][0]["folder"]))
    assert kept.agent.read_bytes() == train(settings, "alone").agent.read_bytes()


def test_ctrl_c_stops_the_runs_on_a_cluster(cluster):
    address, folder = cluster
    (folder / "playing").unlink(missing_ok=True)
    words = "--steps", 10**9, "--seeds", 1, "--opponent", "rivals.py:tells", "--scheduler", address
    with program("war_env", *TINY, *words, stderr=subprocess.PIPE) as sweep:
        player = player_in(folder)
        sweep.send_signal(signal.SIGINT)
        assert "Traceback" not in sweep.communicate(timeout=900)[1]
        assert sweep.returncode == 130
    until(lambda: has_ended(player))
    assert not list(Path("out").glob("*/*"))


@pytest.mark.parametrize("form", ["tcp://127.0.0.1:{}", "pigeon://127.0.0.1:{}"])
def test_a_scheduler_that_is_not_there_is_refused(form):
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot reach a Dask scheduler at"):
            war_env_prints(*TINY, "--scheduler", form.format(deaf.getsockname()[1]))
    assert not Path("out").exists()


@pytest.fixture
def in_this_process(monkeypatch):
    def worker(scratch, number):
        def run(job, progress):
            return pickle.loads(pickle.dumps(job)).run(scratch, progress)

        return SimpleNamespace(run=run, number=number, alive=True, close=lambda: None)

    monkeypatch.setattr("war_env.train.sweep.worker.Worker", worker)
    monkeypatch.setattr("war_env.train.runs.curves.save_figure", lambda *_: None)


def test_by_default_muon_ppo_sweeps_self_play_from_a_saved_start(in_this_process):
    start = train(tiny(), "start").agent
    words = ["--opponent", "self", "--set", f"init={start}"]
    war_env_prints(*ONE_RUN, *words)
    (setting,) = summary()["settings"]
    assert (setting["algo"], tuple(setting["scores"])) == ("muon-ppo", war_env.SIMPLE)
    kept = Network.load(Path("out", setting["runs"][0]["folder"], "agent.npz"))
    assert (kept.dense[0][0] == Network.load(start).dense[0][0]).all(), "the critic is warming up"


def test_all_settings_are_scored_against_the_same_opponents_also_kept_ones(in_this_process):
    words = [*ONE_RUN, "--set", "opponents=lowest"]
    war_env_prints(*words)
    words += ["--set", "opponents=self", "--set", "opponents=rival.npz"]
    for rival in ("champion-v0", "champion-v1"):  # the second replaces the first one's file
        replace(war_env.make_agent(rival).network, rules=RULES).save("rival.npz")
        war_env_prints(*words)
        for setting in summary()["settings"]:
            (run,) = setting["runs"]
            assert run["scores"] == {
                name: war_env.evaluate(Path("out", run["folder"]), name, 20, 0, RULES).score
                for name in (*war_env.SIMPLE, "rival.npz")
            }
            assert setting["mean_score"]["mean"] == statistics.fmean(run["scores"].values())


def test_a_repeated_rule_is_an_axis_and_each_game_has_its_own_table(in_this_process):
    words = ["--rule", "face_down=1", "--rule", "face-down=2", "--steps", 128]
    printed = war_env_prints(*ONE_RUN, *words, "--opponent", "lowest")
    kept = [Run(Path("out", at["runs"][0]["folder"])).settings() for at in summary()["settings"]]
    found = sorted((each.rules.face_down, each.steps) for each in kept)
    assert found == [(1, 64), (1, 128), (2, 64), (2, 128)]
    assert all(f"Arneson's War (face_down={cards}, max_turns=12)" in printed for cards in (1, 2))
    assert printed.count("At limit") == 2


def test_a_repeated_game_and_seed_are_all_trained(in_this_process):
    words = ["--game", "arneson", "--game", "three-wars", "--seed", 3, "--seed", 7]
    war_env_prints(*ONE_RUN, *words, "--opponent", "lowest")
    found = [
        (setting["settings"]["rules"]["wars_to_win"], run["seed"])
        for setting in summary()["settings"]
        for run in setting["runs"]
    ]
    assert found == [(None, 3), (None, 7), (3, 3), (3, 7)]
