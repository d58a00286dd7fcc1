"""A run's folder: what it holds, how it is guarded, and how a run goes on after a kill."""

import functools
import importlib.metadata
import json
import multiprocessing
import os
import resource
import shlex
import shutil
import signal
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tiny_runs import (
    contents,
    metrics_in,
    progress_in,
    replace_member,
    tensors_in,
    tiny,
    tiny_module,
    updates_in,
)

from war_env import InputError, make_agent
from war_env.agents.loading import make_agents
from war_env.train.muon.state import read_states
from war_env.train.run_folder import PROGRESS, Run
from war_env.train.runs.checkpoint import save_model
from war_env.train.runs.loop import Trainer
from war_env.train.training import train

LEAGUE = {"league": True, "snapshot_every": 64, "exploiter_every": 128, "exploiter_steps": 64}
FORK = multiprocessing.get_context("fork")  # a child that has torch imported already

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return train(tiny(score_points=2), tmp_path_factory.mktemp("runs") / "new" / "run")


@pytest.fixture
def run(finished, tmp_path):
    return Run(shutil.copytree(finished.folder, tmp_path / "run"))


def in_child(function):
    child = FORK.Process(target=function)
    child.start()
    child.join()
    return child.exitcode


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def test_the_folder_holds_the_record_the_logs_and_the_curves(finished):
    assert {name.partition("/")[0] for name in contents(finished.folder)} == {
        *("run.json", "checkpoint.zip", "scores.json", "metrics.csv", "curves.png"),
        *("tensorboard", "model.zip", "agent.npz"),
    }
    record = json.loads(finished.record.read_text())
    (start,) = record["starts"]
    assert (record["format"], record["algo"]) == (1, "ppo")
    assert finished.settings() == tiny(score_points=2)
    assert shlex.split(start["command"]) == sys.orig_argv
    assert start["versions"]["torch"] == importlib.metadata.version("torch")

    points = json.loads(finished.scores.read_text())["points"]
    assert [(at["steps"], list(at["scores"])) for at in points] == [
        (steps, ["saver", "random"]) for steps in (64, 128)
    ]
    logs = EventAccumulator(str(finished.tensorboard)).Reload()
    assert [(event.step, event.value) for event in logs.Scalars("score/random")] == [
        (at["steps"], at["scores"]["random"]) for at in points
    ]
    assert "train/value_loss" in logs.Tags()["scalars"]
    with Image.open(finished.curves) as image:
        colours = {colour for _, colour in image.convert("RGB").getcolors(2**24)}
    assert {(31, 119, 180), (255, 127, 14)} <= colours, "a line for each opponent"


@pytest.mark.parametrize("algo", ["ppo", "dqn", "muon-ppo"])
@pytest.mark.slow
def test_a_killed_run_goes_on_with_its_optimiser_steps_and_league(algo, tmp_path):
    settings, run = tiny(algo, steps=256, score_points=4, **LEAGUE), Run(tmp_path)
    status = in_child(lambda: train(settings, tmp_path, progress=lambda at, _: at < 192 or die()))
    assert status == -signal.SIGKILL
    assert not run.agent.exists()
    before, updates = progress_in(run.checkpoint), updates_in(run.checkpoint)
    assert before["steps"] == 192
    names = [member["name"] for member in before["league"]]
    assert names[-4:] == ["past-64", "past-128", "exploiter-128", "past-192"]
    assert sum(member["games"] for member in before["league"]) > 0

    restored = Trainer(run, settings, make_agents(settings.opponents, settings.rules), print)
    league = restored.league
    save_model(again := tmp_path / "again.zip", restored.learner)
    for member in ("policy.pth", "policy.optimizer.pth"):
        saved = [tensors_in(file, member) for file in (again, run.checkpoint)]
        torch.testing.assert_close(*(each.get("state", each) for each in saved), atol=0, rtol=0)
    assert updates_in(again) == updates
    if algo == "muon-ppo":
        for optimizer, state in zip(
            restored.learner.optimizers, read_states(run.checkpoint), strict=True
        ):
            np.testing.assert_equal(optimizer.state(), state)
            assert all(np.any(each) for each in state), "momentum and squares too"
    assert [member.standing() for member in league.members] == before["league"]
    assert [agent.name for agent in league.agents] == names
    assert (league.agents[-1].network.dense[0][0] == restored.learner.snapshot().dense[0][0]).all()

    seen = []
    train(settings, tmp_path, resume=True, progress=lambda at, _: seen.append(at))
    after = progress_in(run.checkpoint)
    assert (seen[0], seen[-1], after["steps"]) == (192, 256, 256)
    assert after["scores"][:-1] == before["scores"]
    assert [member["name"] for member in after["league"]] == names
    assert updates_in(run.checkpoint) == updates + {"ppo": 2, "dqn": 6, "muon-ppo": 2}[algo]
    assert make_agent(run.agent).rules == settings.rules


@pytest.mark.slow
def test_a_killed_run_of_a_module_goes_on_with_the_same_call(tmp_path):
    settings = tiny_module("Recurrent", steps=256, score_points=4, threads=1, **LEAGUE)
    start = functools.partial(train, settings, tmp_path, resume="auto")
    assert in_child(lambda: start(progress=lambda at, _: at < 192 or die())) == -signal.SIGKILL
    run = Run(tmp_path)
    before, updates = progress_in(run.checkpoint), updates_in(run.checkpoint)
    assert (before["steps"], run.agent.exists()) == (192, False)
    start()
    after = progress_in(run.checkpoint)
    assert (after["scores"][:-1], updates_in(run.checkpoint)) == (before["scores"], updates + 2)
    assert after["league"][-1]["name"] == "past-192"
    assert [row["steps"] for row in metrics_in(run)] == [64, 128, 192, 256]
    assert make_agent(run.agent).carries_state


@pytest.mark.parametrize("write", range(1, 7))
@pytest.mark.slow
def test_a_kill_in_the_middle_of_any_write_can_be_resumed(write, tmp_path):
    def killed():
        writes = iter(range(1, 100))
        os.fsync = lambda _: next(writes) < write or die()
        train(tiny(score_points=2), tmp_path)

    assert in_child(killed) == -signal.SIGKILL
    assert list(tmp_path.glob(".*.draft"))
    run = train(tiny(score_points=2), tmp_path, resume=True)
    assert [at["steps"] for at in json.loads(run.scores.read_text())["points"]] == [64, 128]
    assert [row["steps"] for row in metrics_in(run)] == [64, 128]
    assert updates_in(run.model) == 4
    assert not list(tmp_path.glob(".*.draft"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["muon", "past-64"])
def test_a_league_resumes_whatever_its_opponent_is_named(name, tmp_path):
    opponents = [make_agent("saver", name=name)]
    for steps in (128, 192):
        settings = tiny("muon-ppo", steps=steps, league=True, snapshot_every=64, exploiter_steps=0)
        run = train(settings, tmp_path, resume=True, opponents=opponents)
    assert [each["kind"] for each in progress_in(run.checkpoint)["league"]].count("past") == 1


def test_checkpoints_are_also_written_by_the_clock(tmp_path):
    saved, run = [], Run(tmp_path)
    settings = tiny(steps=192, checkpoint_seconds=0)
    train(settings, tmp_path, progress=lambda *_: saved.append(run.steps_taken()))
    assert saved == [0, 64, 128, 192]


def test_more_steps_extend_a_finished_run(run):
    agent = run.agent.read_bytes()
    train(run.settings().changed({"steps": 256}), run.folder, resume=True)
    assert (run.steps_taken(), run.settings().steps, updates_in(run.model)) == (256, 256, 8)
    assert run.agent.read_bytes() != agent
    assert len(json.loads(run.record.read_text())["starts"]) == 2


def test_auto_starts_a_run_or_goes_on_with_it(tmp_path):
    seen = []
    for steps in (64, 128):
        folder = tmp_path / "new"
        run = train(
            tiny(steps=steps), folder, resume="auto", progress=lambda at, _: seen.append(at)
        )
    assert seen == [0, 64, 64, 128]
    with pytest.raises(InputError, match="has seed=0, so it cannot be resumed with 1"):
        train(tiny(seed=1), run.folder, resume="auto")


def test_resuming_a_finished_run_learns_nothing_more(tmp_path):
    run = train(tiny(steps=100), tmp_path)
    weights = tensors_in(run.model, "policy.pth")
    seen = []  # a seeded run that was done again would give the same weights
    train(tiny(steps=100), tmp_path, resume=True, progress=lambda at, _: seen.append(at))
    assert seen == [100]
    assert run.steps_taken() == 128
    torch.testing.assert_close(tensors_in(run.model, "policy.pth"), weights, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"resume": False}, "already holds a run: add --resume"),
        ({"seed": 1}, {}, "has seed=0, so it cannot be resumed with 1"),
        ({"algo": "dqn"}, {}, "has algo='ppo'"),
        ({"steps": 64}, {}, "already taken 128 steps"),
        ({}, {"opponents": ["steady"]}, r"has opponents=\('saver', 'random'\)"),
        ({}, {"opponents": []}, "list of agents is empty"),
    ],
)
def test_a_run_is_never_overwritten_or_mixed_with_another(run, changes, options, message):
    before = contents(run.folder)
    with pytest.raises(InputError, match=message):
        train(tiny(score_points=2, **changes), run.folder, **{"resume": True} | options)
    assert contents(run.folder) == before


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("checkpoint.zip", "PK", "cannot resume from"),
        ("metrics.csv", "steps;time/fps\n64;1.5\n", "cannot read .* Move it away"),
        ("run.json", "{", "cannot read"),
        ("run.json", "[]", "cannot read"),
        pytest.param("run.json", "[" * 100_000, "cannot read", id="nested"),
        ("run.json", '{"format": 2}', "has format 2"),
        ("run.json", '{"format": 1, "algo": 3, "settings": {}}', "lacks algo, starts"),
    ],
)
def test_a_damaged_run_is_refused_and_left_alone(run, file, text, message):
    (run.folder / file).write_text(text)
    before = contents(run.folder)
    with pytest.raises(InputError, match=message):
        train(tiny(score_points=2), run.folder, resume=True)
    assert contents(run.folder) == before


@pytest.mark.parametrize(
    ("member", "content"),
    [
        ("policy.pth", b""),
        ("policy.pth", b"not a tensor"),
        ("policy.optimizer.pth", b"PK"),
        (PROGRESS, b"[]"),
        (PROGRESS, b'{"steps": "many", "scores": [], "league": []}'),
        (PROGRESS, b'{"steps": -5, "scores": [], "league": []}'),
        (PROGRESS, b'{"steps": 128, "league": []}'),
        (
            PROGRESS,
            b'{"steps": 128, "scores": [{"steps": 1, "scores": {"a": null}}], "league": []}',
        ),
        pytest.param(PROGRESS, b"[" * 100_000, id="nested"),
    ],
)
def test_a_checkpoint_with_a_damaged_part_is_refused_and_left_alone(run, member, content):
    replace_member(run.checkpoint, member, content)
    before = contents(run.folder)
    with pytest.raises(InputError, match="cannot resume from"):
        train(tiny(score_points=2, steps=256), run.folder, resume=True)
    assert contents(run.folder) == before


def test_a_finished_run_without_its_checkpoint_is_not_started_over(run):
    run.checkpoint.unlink()
    before = contents(run.folder)
    with pytest.raises(InputError, match=r"checkpoint\.zip is missing.*use --init"):
        train(tiny(score_points=2), run.folder, resume=True)
    assert contents(run.folder) == before


def test_a_start_or_resume_that_fails_leaves_the_folder_as_it_was(run, tmp_path):
    def saver(obs, masks):
        raise KeyError("lost my cards")

    before = contents(run.folder)
    for folder, resume in ((run.folder, True), (tmp_path / "new" / "run", False)):
        with pytest.raises(InputError, match="lost my cards"):
            train(
                tiny(score_points=2, steps=256), folder, resume=resume, opponents=[saver, "random"]
            )
    assert contents(run.folder) == before
    assert list(tmp_path.iterdir()) == [run.folder]


@pytest.mark.parametrize("algo", ["ppo", "muon-ppo"])
@pytest.mark.parametrize("room", [100, 3000])
@pytest.mark.slow
def test_a_full_disk_is_one_error_and_leaves_nothing(algo, room, tmp_path):
    def cramped():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        with pytest.raises(InputError, match="cannot write"):
            train(tiny(algo, steps=6400), tmp_path / "run")

    assert in_child(cramped) == 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["agent.npz", "essay.draft"])
@pytest.mark.parametrize("resume", [False, True, "auto"])
def test_a_folder_with_other_files_is_refused(name, resume, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="is not empty and holds no run"):
        train(tiny(), tmp_path, resume=resume)
    assert os.listdir(tmp_path) == [name]  # noqa: PTH208


@pytest.mark.slow
def test_a_second_process_cannot_enter_a_folder_in_use(run):
    inside = FORK.Event()

    def wait(*_):
        inside.set()
        signal.pause()

    longer = run.settings().changed({"steps": 192})
    first = FORK.Process(target=lambda: train(longer, run.folder, resume=True, progress=wait))
    first.start()
    try:
        assert inside.wait(600)
        record = run.record.read_bytes()
        for resume in (True, False, "auto"):
            with pytest.raises(InputError, match="is in use: another process is training"):
                train(longer, run.folder, resume=resume)
        assert run.record.read_bytes() == record
    finally:
        first.kill()
        first.join()
    assert train(longer, run.folder, resume=True).steps_taken() == 192


def test_a_task_that_finds_the_run_started_while_it_got_ready_goes_on_with_it(
    tmp_path, monkeypatch
):
    def the_other_task(*_, **__):
        monkeypatch.setattr("war_env.train.training.require_room", lambda *_, **__: None)
        train(tiny(), tmp_path / "run", resume="auto")

    monkeypatch.setattr("war_env.train.training.require_room", the_other_task)
    run = train(tiny(), tmp_path / "run", resume="auto")
    assert (len(run.read_record()["starts"]), updates_in(run.model)) == (2, 4)
