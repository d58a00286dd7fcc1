"""`muon-ppo` as a whole."""

import threading

import pytest
import torch
from tiny_learners import new_learner, taught
from tiny_runs import ONE_WAR, QUICK_STUDY, RULES, progress_in, tiny

import war_env
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.run_folder import Run
from war_env.train.training import train

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.mark.parametrize(
    "changes",
    [
        {"opponents": "saver"},
        {"opponents": "self"},
        {"opponents": "self", "learn_share": 0.3, "layers": 64, "library": "sparse"},
    ],
)
@pytest.mark.slow
def test_it_learns(changes):
    settings = MuonPPOSettings(rules=ONE_WAR, **QUICK_STUDY | changes)
    agent = taught(new_learner(settings), 200_000).snapshot()
    assert war_env.evaluate(agent, "random", 4000, rules=ONE_WAR).score > 0.8


def test_a_direct_call_fixes_the_threads_and_flushes_subnormals_while_it_lasts():
    def tuning():
        return torch.get_num_threads(), bool(torch.tensor(1e-30) * 1e-10 == 0)

    can_flush = torch.set_flush_denormal(False)
    before, seen = tuning(), []
    learner = new_learner(tiny("muon-ppo", threads=2 * (before[0] + 1)))
    learner.learn(1, lambda: seen.append(tuning()), lambda *_: None)
    assert seen == [(before[0] + 1, can_flush)]
    assert tuning() == before


@pytest.mark.parametrize("league", [False, True])
def test_self_play_alone_is_scored_against_the_heuristics(league, tmp_path):
    schedule = {"league": league, "snapshot_every": 64, "exploiter_every": 64, "exploiter_steps": 1}
    run = train(tiny("muon-ppo", opponents="self", **schedule), tmp_path)
    progress = progress_in(run.checkpoint)
    assert tuple(progress["scores"][-1]["scores"]) == war_env.SIMPLE
    assert any(member["kind"] == "exploiter" for member in progress["league"]) == league
    assert run.settings().opponents == ("self",)


def test_a_snapshot_names_whom_it_trained_against_by_version():
    learner = tiny("muon-ppo", opponents="champion,saver,saver").learner([], 0)
    assert learner.snapshot().trained_against == ("champion-v2", "saver")
    learner.trained_against += ("sheds-pairs",)  # as a start's opponents are added
    assert "sheds-pairs" in war_env.make_agent(learner.snapshot()).facts.trained_against


def test_a_frozen_actor_stays_while_the_critic_learns():
    learner = tiny("muon-ppo").built_in_learner([war_env.make_agent("saver", RULES)], 0, True)
    before = [model.weights.clone() for model in (learner.actor, learner.critic)]
    taught(learner, 128)
    assert learner.actor.weights.equal(before[0])
    assert not learner.critic.weights.equal(before[1])


def test_a_forced_precision_is_used_and_recorded(tmp_path):
    runs = {
        precision: train(
            tiny("muon-ppo", precision=precision, library="torch"), tmp_path / precision
        )
        for precision in ("float32", "bfloat16")
    }
    assert runs["float32"].agent.read_bytes() != runs["bfloat16"].agent.read_bytes()
    for precision in runs:
        (start,) = Run(tmp_path / precision).read_record()["starts"]
        assert (start["precision"], start["library"]) == (precision, "torch")


@pytest.mark.parametrize(("device", "threads"), [("cpu", 2), ("mps", 1)])
def test_on_mps_the_actor_and_the_critic_share_a_thread(device, threads, monkeypatch):
    learner, seen = new_learner(tiny("muon-ppo")), set()
    learner.model.device = torch.device(device)  # the tensors stay where they are
    for optimizer in learner.optimizers:
        monkeypatch.setattr(optimizer, "step", lambda _: seen.add(threading.get_ident()) or 0)
    taught(learner, 1)
    assert len(seen) == threads
