"""The compiled collector, against the vector env."""

import itertools
import threading

import numpy as np
import pytest
from tiny_learners import as_stored, collected, new_learner, taught
from tiny_runs import tiny

import war_env
from war_env import InputError
from war_env.envs.sb3 import WarVecEnv
from war_env.train.training import train

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("changes", "rows"),
    [
        ({"opponents": "saver"}, 0),
        ({"opponents": "self"}, 22),
        ({"opponents": "saver,self", "self_share": 0.45}, 10),
        ({"opponents": "self", "league": True, "self_share": 0.999}, 20),
    ],
)
def test_self_play_has_its_share_of_the_rows(changes, rows, threads):
    settings = tiny("muon-ppo", num_envs=22, threads=threads, **changes)
    parts = new_learner(settings).collector.parts
    spans, cores = zip(*itertools.chain(*parts), strict=True)
    assert len(parts) == threads
    assert [row for envs in spans for row in range(22)[envs]] == list(range(22))
    assert sum(core.size for core in cores if core.seats == 2) == rows
    assert sum(core.size for core in cores) == 22


@pytest.mark.parametrize(("threads", "observation"), [(1, "table"), (2, "memory"), (4, "memory")])
@pytest.mark.parametrize("opponents", ["self", "saver,random", "counter,saver,search"])
def test_a_rollout_is_what_the_vector_env_gives_for_its_actions(opponents, threads, observation):
    sizes = {"num_envs": 540, "n_steps": 30, "threads": threads, "observation": observation}
    settings = tiny("muon-ppo", opponents=opponents, **sizes)
    learner, reported, ends = new_learner(settings), [], []
    learner.set_opponents(
        learner.collector.opponents, None, lambda *outcome: reported.append(outcome)
    )
    rollout, actor = collected(learner, 7), war_env.make_agent(learner.snapshot())

    pool = "self" if opponents == "self" else opponents.split(",")
    env = WarVecEnv(540, pool, settings.rules, observation, settings.reward)
    env.seed(7)
    obs = env.reset()
    for turn, actions in enumerate(rollout.actions.T):
        np.testing.assert_allclose(rollout.obs[:, turn], as_stored(obs), atol=1e-6)
        probs = actor.probabilities(obs)[np.arange(540), actions]
        np.testing.assert_allclose(rollout.probs[:, turn], probs, atol=1e-5)
        obs, rewards, dones, infos = env.step(actions)
        np.testing.assert_allclose(rollout.rewards[:, turn], rewards, atol=1e-6)
        assert (rollout.dones[:, turn] == dones).all()
        finished = (infos[row] for row in np.flatnonzero(dones))
        ends += [
            (each["opponent_index"], each["result"], each["episode"]["l"]) for each in finished
        ]
    np.testing.assert_allclose(rollout.next_obs, as_stored(obs), atol=1e-6)
    assert len(ends) >= 540
    assert sorted(reported) == ([] if opponents == "self" else sorted(ends))


@pytest.mark.parametrize("opponents", ["self", "saver"])
def test_an_actor_whose_sums_overflow_stops_the_rollout_with_advice(opponents):
    learner = new_learner(tiny("muon-ppo", opponents=opponents))
    learner.actor.weights.fill_(1e30)
    with pytest.raises(InputError, match="diverged within 0 steps"):
        taught(learner, 1)


def test_the_limit_penalty_comes_off_either_seats_wins_by_the_limit():
    plain, taxed = (
        taught(
            new_learner(tiny("muon-ppo", opponents="self", num_envs=256, n_steps=12, **cost)), 1
        ).collector.rollout
        for cost in ({}, {"limit_penalty": 0.25})
    )
    won = plain.rewards.sum(1) > 0.5
    assert min(won[0::2].sum(), won[1::2].sum()) > 2
    np.testing.assert_allclose((plain.rewards - taxed.rewards).sum(1), 0.25 * won, atol=1e-6)


def test_a_users_opponent_is_called_from_one_thread(tmp_path):
    callers = set()

    def mine(obs, masks):
        callers.add(threading.current_thread())
        return masks.argmax(1)

    run = train(tiny("muon-ppo"), tmp_path, opponents=[mine, "self"])
    assert callers == {threading.current_thread()}
    assert run.settings().opponents == ("mine", "self")
