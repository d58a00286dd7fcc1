"""PPO's update for a module, against autograd of the loss as it is usually written."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tiny_learners import collected, new_module_learner, taught
from tiny_runs import ONE_WAR, QUICK_STUDY

import war_env
from war_env.train.muon.algorithm import Schedule, gae

RULES = war_env.Rules(ranks=6, wars_to_win=1, max_turns=9)


def gradient_of(learner, rollout, **changes):
    ppo = learner.ppo
    ppo.optimizer = SimpleNamespace(step=lambda _: 0)
    ppo.config = dataclasses.replace(learner.config, **changes)
    ppo.update(rollout, Schedule(1, 0.3, [slice(None)]), None)
    return learner.model.gradient.clone()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", ["Plain", "Recurrent"])
def test_the_gradient_reaches_back_through_each_game_and_no_further(name, threads):
    changes = {"rules": RULES, "num_envs": 64, "threads": threads, "vf_coef": 2}
    learner = new_module_learner(name, gamma=0.995, gae_lambda=0.8, **changes)
    collected(learner)
    collector = learner.collector
    rollout = collector.collect(learner.ppo.rng, None)  # which begins in the middle of games
    found = gradient_of(learner, rollout)

    replica, obs = learner.model.replicas[0], torch.tensor(rollout.obs)
    module, outputs = replica.module, []
    for env in range(64):
        state = tuple(leaf[env, None] for leaf in collector.first_state)
        for step in range(8):
            *output, state = (
                module(obs[env, step, None], state)
                if state
                else (*module(obs[env, step, None]), ())
            )
            outputs.append(torch.hstack(output))
            state = module.initial_state(1) if state and rollout.dones[env, step] else state
    logits, values = torch.vstack(outputs).split([3, 1], 1)
    np.testing.assert_allclose(values.detach().view(64, 8), collector.values, atol=1e-5)
    raw = np.zeros_like(collector.values)
    gae(collector.values, collector.next_value, rollout.rewards, rollout.dones, 0.995, 0.8, raw)
    advantages = torch.tensor(raw.ravel())
    returns = values.detach().ravel() + advantages
    advantages = (advantages - advantages.mean()) / advantages.std(correction=0)
    policy = torch.distributions.Categorical(logits=logits)
    probs = policy.log_prob(torch.tensor(rollout.actions.ravel())).exp()
    gain = advantages * probs / probs.detach() + 0.3 * policy.entropy()
    loss = (2 * (returns - values.ravel()) ** 2 - gain).mean()
    expected = torch.cat([each.ravel() for each in torch.autograd.grad(loss, replica.parameters)])
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("name", ["LogSoftmax", "Distribution"])
def test_log_probabilities_and_a_categorical_learn_as_their_logits_do(name):
    learners = [new_module_learner(each, rules=RULES) for each in ("Plain", name)]
    torch.testing.assert_close(*(gradient_of(each, collected(each)) for each in learners))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Plain", "Recurrent"])
def test_a_share_of_the_samples_gives_the_whole_gradient_on_average(name):
    learner = new_module_learner(name, rules=RULES, num_envs=16, n_steps=3, threads=1)
    rollout = collected(learner)
    whole = gradient_of(learner, rollout)
    draws = [gradient_of(learner, rollout, learn_share=0.4) for _ in range(200)]
    errors = torch.stack(draws) - whole
    assert errors.mean(0).norm() < errors.norm(dim=1).mean() / 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "opponents", "precision"),
    [("Plain", "self", "bfloat16"), ("Recurrent", "saver", "auto")],
)
def test_it_learns(name, opponents, precision):
    study = QUICK_STUDY | {"rules": ONE_WAR, "opponents": opponents, "n_epochs": 1, "threads": 1}
    agent = taught(new_module_learner(name, precision=precision, **study), 120_000).snapshot()
    assert war_env.evaluate(agent, "random", 2000, rules=ONE_WAR).score > 0.75
