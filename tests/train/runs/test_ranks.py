"""Several processes share one run. They meet on the loopback interface alone."""

import io
import math
import multiprocessing
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from commands import war_env_prints
from tiny_runs import ONE_WAR, QUICK_STUDY, SMALL_FLAGS, metrics_in, progress_in, tiny, tiny_module

import war_env
from war_env import InputError
from war_env.cli import app
from war_env.train.learners.base import derived_seed, use_gpu
from war_env.train.muon.metrics import Metrics
from war_env.train.muon.state import read_states
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.run_folder import Run
from war_env.train.runs.loop import Trainer
from war_env.train.runs.ranks import joined
from war_env.train.sweep import sweep
from war_env.train.training import train

FORK = multiprocessing.get_context("fork")  # a child that has torch imported already
LOOPBACK = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
LEAGUE = {"league": True, "snapshot_every": 256, "exploiter_every": 256, "exploiter_steps": 64}

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Once, and not in every child."""
    with mock.patch("war_env.train.runs.loop.plot_curves"):
        train(tiny("muon-ppo", threads=1, steps=320, **LEAGUE), tmp_path_factory.mktemp("run"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return str(free.getsockname()[1])


@pytest.fixture
def on_ranks(compiled, tmp_path_factory):
    """What `work(rank)` returns or raises on each rank, or None where it was killed."""

    def launch(size, work):
        port, answers = free_port(), tmp_path_factory.mktemp("answers")
        files = [answers / str(rank) for rank in range(size)]

        def child(rank):
            os.environ.update(LOOPBACK, MASTER_PORT=port, WORLD_SIZE=str(size), RANK=str(rank))
            try:
                answer = work(rank)
            except InputError as error:
                answer = str(error)
            files[rank].write_bytes(pickle.dumps(answer))

        children = [FORK.Process(target=child, args=[rank]) for rank in range(size)]
        for each in children:
            each.start()
        try:
            for each in children:
                each.join(120)
                assert each.exitcode in (0, -signal.SIGKILL)
        finally:
            for each in children:
                each.kill()
        return [pickle.loads(file.read_bytes()) if file.exists() else None for file in files]

    return launch


def end_state(settings, folder, **options):
    """A rank's own weights, league, scores and last deals when its run has ended."""
    with mock.patch.object(Trainer, "train", autospec=True, side_effect=Trainer.train) as spy:
        train(settings, folder, **options)
    (trainer,) = spy.call_args.args
    return {
        "states": [tuple(each.state()) for each in trainer.learner.optimizers],
        "league": [member.standing() for member in trainer.league.members],
        "scores": trainer.scores,
    }, trainer.learner.collector.rollout.next_obs[:, :40]


def command(*words):
    """The program's status, and all that it prints."""
    sys.argv, printed = ["war-env", *map(str, words)], io.StringIO()
    with redirect_stdout(printed), redirect_stderr(printed), pytest.raises(SystemExit) as ended:
        app.main()
    return ended.value.code, printed.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        tiny("muon-ppo", threads=1),
        tiny("muon-ppo", threads=2, opponents=["saver", "self"], learn_share=0.5, batch_size=32),
        tiny_module("HookedRecurrent", threads=1),
    ],
    ids=["one thread", "two threads", "module"],
)
def test_ranks_play_their_own_games_and_keep_the_same_weights_and_league(settings, on_ranks):
    settings = settings.changed(LEAGUE | {"steps": 384})
    (first, deals), (second, others) = on_ranks(2, lambda rank: end_state(settings, f"run{rank}"))
    np.testing.assert_equal(first, second)
    assert not np.array_equal(deals, others)
    assert {member["kind"] for member in first["league"]} >= {"past", "exploiter"}
    assert os.listdir() == ["run0"]  # noqa: PTH208
    run = Run("run0")
    assert (run.settings(), progress_in(run.checkpoint)["league"]) == (settings, first["league"])
    assert [row["steps"] for row in metrics_in(run)] == [128, 256, 384]
    assert run.read_record()["starts"][0]["ranks"] == 2
    if settings.threads == 2:  # whose timing must not matter
        np.testing.assert_equal(on_ranks(2, lambda _: end_state(settings, "again")[0])[0], first)


@pytest.mark.slow
def test_ranks_that_play_the_same_games_learn_as_one_at_higher_rates(on_ranks):
    """The mean of two equal gradients is exact. The start has a critic's warm-up too."""
    start = str(train(tiny("muon-ppo"), "start").folder)
    settings = tiny("muon-ppo", steps=192, init=start, critic_warmup=1, batch_size=32)

    def work(_):
        Trainer._seed = lambda _: derived_seed(settings.seed)
        train(settings.changed({"steps": 384}), "shared")

    on_ranks(2, work)
    rates = {name: math.sqrt(2) * vars(settings)[name] for name in ("learning_rate", "muon_rate")}
    alone, shared = train(settings.changed(rates), "alone"), Run("shared")
    np.testing.assert_equal(read_states(shared.checkpoint), read_states(alone.checkpoint))


@pytest.mark.slow
def test_the_league_hears_of_every_ranks_games(on_ranks):
    settings = tiny("muon-ppo", steps=640, league=True, threads=1)

    def work(_):
        ended, add_games = [], Metrics.add_games

        def count(metrics, rollout):
            ended.append(rollout.dones.sum())
            add_games(metrics, rollout)

        Metrics.add_games = count
        train(settings, "run")
        return sum(ended)

    games = on_ranks(2, work)
    league = progress_in(Run("run").checkpoint)["league"]
    assert sum(member["games"] for member in league) == sum(games) > max(games)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the scheduling policies are Linux's")
def test_gloos_threads_do_not_preempt_and_the_main_one_is_left_as_it_was(on_ranks):
    def policies(rank):
        try:
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        except OSError:
            return None
        joined()
        threads = (int(each.name) for each in Path("/proc/self/task").iterdir())
        return os.sched_getscheduler(0), set(map(os.sched_getscheduler, threads))

    if None in (found := on_ranks(2, policies)):
        pytest.skip("this sandbox forbids a change of policy")
    assert found == [(os.SCHED_OTHER, {os.SCHED_OTHER, os.SCHED_BATCH})] * 2


@pytest.mark.slow
def test_gradients_become_their_mean_in_one_exchange(on_ranks):
    def work(rank):
        gradients = torch.tensor([1.0, 2.0]) * rank, torch.tensor([3.0 * rank**2])
        joined().average(*gradients)
        return [each.tolist() for each in gradients], joined().bytes_sent

    assert on_ranks(3, work) == [([[1, 2], [5]], 16)] * 3


@pytest.mark.slow
def test_two_ranks_learn(on_ranks):
    settings = MuonPPOSettings(steps=300_000, rules=ONE_WAR, opponents="self", **QUICK_STUDY)
    on_ranks(2, lambda _: train(settings.changed({"threads": 1, "score_games": 2}), "run"))
    assert war_env.evaluate("run", "random", 4000, rules=ONE_WAR).score > 0.8


@pytest.mark.slow
@pytest.mark.parametrize(("dying", "threads", "score_points"), [(0, 1, 4), (2, 2, 4), (1, 1, 1)])
def test_when_a_rank_dies_the_others_say_so_and_any_number_goes_on(
    dying, threads, score_points, on_ranks
):
    words = ["train", "--algo", "muon-ppo", "--steps", 768, "--league", *SMALL_FLAGS]
    words += ["--set", f"score_points={score_points}"]

    def work(rank):
        def die(trainer):
            if rank == dying and trainer.steps == 384:
                os.kill(os.getpid(), signal.SIGKILL)

        Trainer._show_progress = die
        return command(*words, "--set", f"threads={threads}", "--out", "run")

    ends = on_ranks(3, work)
    assert ends.pop(dying) is None
    for status, printed in ends:
        assert (status, printed.count("\n")) == (2, 1)
        assert "another rank has ended" in printed
        assert "--resume" in printed
    run = Run("run")
    assert (run.steps_taken(), run.agent.exists()) == (384 if score_points > 1 else 0, False)

    # The second has neither the folder nor the options.
    ends = on_ranks(2, lambda rank: command("train", "--resume", "--out", ["run", "none"][rank]))
    assert [status for status, _ in ends] == [0, 0]
    assert (ends[0][1].endswith("Saved run/agent.npz\n"), ends[1][1]) == (True, "")
    train(run.settings().changed({"steps": 832}), "run", resume=True)
    before = [192, 384] if score_points > 1 else [128, 256, 384]
    assert [row["steps"] for row in metrics_in(run)] == [*before, 512, 640, 768, 832]
    assert [start["ranks"] for start in run.read_record()["starts"]] == [3, 2, 1]


@pytest.mark.slow
def test_on_metrics_is_the_first_ranks_and_stops_them_all(on_ranks):
    def work(_):
        seen = []
        settings = tiny("muon-ppo", steps=256)
        run = train(settings, "run", on_metrics=lambda row: seen.append(row) or True)
        return seen, run.agent.exists(), run.steps_taken()

    ((row,), *first), (unseen, *second) = on_ranks(2, work)
    assert (unseen, first, second) == ([], [True, 128], [True, 128])
    network = war_env.make_agent("run/checkpoint.zip").network
    weights = sum(part.size for layer in network.dense for part in layer)
    assert 0 < row["ranks/wait_share"] < 1
    assert row["ranks/bytes_sent"] > 2 * 4 * weights, "the critic's too, in each of two epochs"


@pytest.mark.slow
def test_ranks_with_other_settings_are_refused(on_ranks):
    said = on_ranks(2, lambda rank: train(tiny("muon-ppo", threads=1 + rank, seed=rank), "run"))
    assert said == ["rank 0 has seed=0 and rank 1 has 1: give every machine the same command"] * 2
    assert not Path("run").exists()


@pytest.fixture
def one_of_three(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "3")
    monkeypatch.setenv("RANK", "0")
    monkeypatch.delenv("MASTER_ADDR", raising=False)


@pytest.mark.usefixtures("one_of_three")
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (tiny("ppo"), "ppo cannot share a run between 3 ranks: use --algo muon-ppo"),
        (tiny("dqn"), "dqn cannot share a run"),
        (tiny("muon-ppo"), "the 3 ranks cannot meet: .*MASTER_ADDR"),
    ],
)
def test_what_cannot_be_shared_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        train(settings, "run")
    assert not Path("run").exists()


@pytest.mark.usefixtures("one_of_three")
@pytest.mark.parametrize(
    "words", [["demo"], ["exploit", "saver"], ["sweep"], ["train", "--algo", "ppo"]]
)
def test_other_commands_and_recipes_are_refused(words):
    with pytest.raises(InputError, match=r"cannot share (its work|a run) between 3 ranks"):
        war_env_prints(*words, "--out", "run")


@pytest.mark.usefixtures("one_of_three")
def test_a_sweep_is_refused_in_python_too():
    with pytest.raises(InputError, match="sweep cannot share its work between 3 ranks"):
        sweep([tiny("muon-ppo")], "out")
    assert not Path("out").exists()


@pytest.mark.parametrize(("asked", "taken"), [("cuda", [1]), ("cuda:0", []), ("cpu", [])])
def test_a_machines_processes_take_its_gpus_in_turn(asked, taken, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("torch.cuda.set_device", (chosen := []).append)
    use_gpu(asked, 3)
    assert chosen == taken


def test_the_rates_at_most_double():
    own = tiny("muon-ppo", learning_rate=0.25, muon_rate=0.75).for_ranks(256)
    assert (own.learning_rate, own.muon_rate) == (0.5, 1)


@pytest.mark.slow
def test_ranks_count_those_on_their_machine_without_torchruns_variables(on_ranks):
    def work(rank):
        socket.gethostname = lambda: "aba"[rank]
        return joined().local_rank, joined().local_size

    assert on_ranks(3, work) == [(0, 2), (0, 1), (1, 2)]


@pytest.mark.slow
def test_a_machine_must_hold_all_its_ranks(on_ranks, monkeypatch):
    monkeypatch.setattr("war_env.train.runs.memory_budget.memory_limit", lambda: 10**9)
    for said in on_ranks(2, lambda _: train(tiny("muon-ppo"), "run")):
        assert "use fewer ranks on this machine" in said


@pytest.mark.slow
def test_restarted_ranks_meet_again_in_a_store_that_outlived_them(on_ranks):
    """As torchrun's does. Rank 0 comes late, when all that the others can read is stale."""
    port = free_port()
    keeper = FORK.Process(target=keep_a_store, args=[port])
    keeper.start()

    def work(rank):
        os.environ.update(MASTER_PORT=port, TORCHELASTIC_USE_AGENT_STORE="True")
        time.sleep(0.3 * (rank == 0))
        return joined().gather(rank)

    try:
        for _ in range(2):
            assert on_ranks(3, work) == [[0, 1, 2]] * 3
    finally:
        keeper.kill()


def keep_a_store(port):
    _store = torch.distributed.TCPStore("127.0.0.1", int(port), is_master=True)
    signal.pause()


@pytest.mark.slow
def test_plain_torchrun_trains_one_run():
    launch = ["--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", free_port()]
    words = ["train", "--algo", "muon-ppo", "--out", "run", "--steps", "128", *SMALL_FLAGS]
    done = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch, "-m", "war_env", *words],
        env=os.environ | LOOPBACK,
        capture_output=True,
        text=True,
        timeout=280,
    )
    assert (done.returncode, done.stdout) == (0, "Saved run/agent.npz\n"), done.stderr
    assert Run("run").read_record()["starts"][0]["ranks"] == 2
