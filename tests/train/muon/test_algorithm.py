"""PPO's advantages, losses and schedules."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tiny_learners import collected, new_learner, taught
from tiny_runs import tiny

from war_env.train.muon.algorithm import (
    TwoNetworkPPO,
    gae,
    importance_sample,
    normalized,
    policy_gradient,
)
from war_env.train.muon.rollout import Rollout
from war_env.train.muon.sparse_mlp import SparseMLP
from war_env.train.muon_ppo import MuonPPOSettings


def gradients_of_one_update(learner, rollout, **changes):
    """The actor's and the critic's. No weight moves."""
    still, replay = (
        SimpleNamespace(step=lambda _: 0),
        SimpleNamespace(collect=lambda *_: rollout),
    )
    models, settings = (learner.actor, learner.critic), replace(learner.config, **changes)
    TwoNetworkPPO(settings, replay, learner.ppo.rng, *models, still, still).iterate(0, 1)
    return torch.hstack([model.gradient for model in models])


class Autograd:
    """A torch module as PPO's model and as its optimiser."""

    def __init__(self, outputs):
        self.module = torch.nn.Linear(2, outputs)
        self.sgd = torch.optim.SGD(self.module.parameters(), 0.5)

    def forward(self, obs):
        self.outputs = self.module(torch.from_numpy(obs)).T.contiguous()
        return self.outputs.detach().numpy()

    def backward(self, gradient, rows=None):
        self.sgd.zero_grad()
        (self.outputs if rows is None else self.outputs[:, rows]).backward(torch.tensor(gradient))

    def step(self, lr_scale):
        self.sgd.step()
        return 0


@pytest.mark.parametrize("learn_share", [1, 0.5])
@pytest.mark.parametrize("freeze_actor", [False, True])
def test_ppo_learns_with_other_models_from_another_agents_actions(freeze_actor, learn_share):
    torch.manual_seed(0)
    states = np.eye(2, dtype=np.float32)

    def collect(rng, pool):
        """Games of one step, played at random, which pay 1 for naming the state."""
        state, actions = rng.integers(2, size=(2, 64, 8))
        rewards = (state == actions).astype(np.float32)
        obs, probs, dones = states[state], np.full_like(rewards, 0.5), np.ones((64, 8), bool)
        return Rollout(obs, obs[:, 0], actions, probs, rewards, dones, np.zeros((64, 8, 4)))

    actor, critic = Autograd(2), Autograd(1)
    before, settings = actor.forward(states), MuonPPOSettings(learn_share=learn_share).config()
    collector, rng = SimpleNamespace(collect=collect), np.random.default_rng(0)
    ppo = TwoNetworkPPO(settings, collector, rng, actor, critic, actor, critic, freeze_actor)
    for step in range(30):
        ppo.iterate(step, 30)
    np.testing.assert_allclose(critic.forward(states), 0.5, atol=0.15)
    if freeze_actor:
        np.testing.assert_array_equal(actor.forward(states), before)
    else:
        assert actor.forward(states).argmax(0).tolist() == [0, 1]


def test_both_libraries_learn_the_same_from_a_rollout():
    found = []
    for library in ("torch", "sparse"):
        learner = new_learner(tiny("muon-ppo", layers=64, precision="float32", library=library))
        assert isinstance(learner.actor, SparseMLP) == (library == "sparse")
        found.append(gradients_of_one_update(learner, collected(learner)))
    assert (found[0] - found[1]).norm() < 0.05 * found[0].norm()


def test_importance_sampling_favours_large_sizes_and_its_weights_undo_it():
    random, sizes = np.random.default_rng(0), np.float32([0, 1, 2, 5] * 50_000)
    rows, weights = importance_sample(sizes, 0.25, random)
    drawn = np.bincount(rows % 4) / 50_000
    np.testing.assert_allclose(drawn, 0.25 * (0.1 + 0.9 * sizes[:4] / 2), atol=0.02)
    np.testing.assert_allclose(np.bincount(rows % 4, weights), 0.25, rtol=0.2)
    rows, weights = importance_sample(np.zeros(2, np.float32), 0.01, random)
    assert len(rows)
    assert np.isfinite(weights).all()


@pytest.mark.slow
def test_a_share_of_the_samples_gives_the_whole_gradient_on_average():
    learner = new_learner(tiny("muon-ppo", n_epochs=1, precision="float32"))
    rollout = collected(learner)
    whole = gradients_of_one_update(learner, rollout)
    draws = torch.stack(
        [gradients_of_one_update(learner, rollout, learn_share=0.3) for _ in range(300)]
    )
    for part in (slice(len(learner.actor.gradient)), slice(len(learner.actor.gradient), None)):
        errors = draws[:, part] - whole[part]
        # Without bias, the mean's error is a seventeenth of one draw's.
        assert errors.mean(0).norm() < errors.norm(dim=1).mean() / 4


def test_the_rates_fall_to_their_last_share_and_the_critics_keep_pace():
    learner = new_learner(tiny("muon-ppo", n_epochs=1, muon_rate=0.5, last_rate=0.2, critic_pace=3))
    rates, critics = [], []
    for optimizer, found in zip(learner.optimizers, (rates, critics), strict=True):
        optimizer._adam = lambda lr, found=found: found.append([lr / learner.config.learning_rate])
        optimizer._muon = lambda lr, found=found: found[-1].append(lr / 0.5)
    taught(learner, 64 * 4)
    np.testing.assert_allclose(rates, [[share] * 2 for share in (1, 0.8, 0.6, 0.4)])
    np.testing.assert_allclose(critics, 3 * np.array(rates))


def test_an_updates_metrics_describe_its_rollout_and_its_gradient():
    rules = {"ranks": 6, "wars_to_win": 1, "max_turns": 6}
    sizes = {"num_envs": 64, "n_epochs": 1, "gamma": 0, "precision": "float32"}
    learner = new_learner(tiny("muon-ppo", opponents="self", rules=rules, **sizes))
    rollout = collected(learner)
    norm = gradients_of_one_update(learner, rollout).norm().item()
    rewards = rollout.rewards.ravel()
    errors = rewards - learner.critic.forward(rollout.obs.reshape(len(rewards), -1))[0]
    turns, at_limit = rollout.outcomes[rollout.dones, 2:].T
    assert 0 < at_limit.mean() < (turns == 6).mean(), "a war can decide the last turn"
    learner.ppo.collector = SimpleNamespace(collect=lambda *_: rollout)
    learner.ppo.iterate(0, 1)
    expected = {
        "rollout/ep_len_mean": turns.mean(),
        "rollout/limit_share": at_limit.mean(),
        "train/approx_kl": 0,
        "train/clip_fraction": 0,
        "train/entropy_loss": -np.log(3),
        "train/explained_variance": 1 - errors.var() / rewards.var(),
        "train/grad_norm": norm,
        "train/policy_gradient_loss": 0,
        "train/value_loss": np.square(errors).mean(),
    }
    assert learner.ppo.metrics.means() == pytest.approx(expected, abs=1e-3)


def test_the_policy_gradient_is_that_of_ppos_loss():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(3, 240)).astype(np.float32)
    actions, before = rng.integers(3, size=240), rng.uniform(0.1, 0.6, 240)
    advantages = rng.normal(0.5, 2, 240).astype(np.float32)
    found = np.zeros_like(logits)
    played = actions, before.astype(np.float32), normalized(advantages)
    metrics = policy_gradient(logits, *played, np.full(240, 1 / 240, np.float32), 0.2, 0.3, found)

    leaf = torch.tensor(logits, requires_grad=True)
    policy = torch.distributions.Categorical(logits=leaf.T)
    ratio = policy.log_prob(torch.tensor(actions)).exp() / torch.tensor(before)
    scaled = torch.tensor((advantages - advantages.mean()) / advantages.std())
    gain = torch.minimum(ratio * scaled, ratio.clamp(0.8, 1.2) * scaled)
    (-gain.mean() - 0.3 * policy.entropy().mean()).backward()
    assert 0.2 < (gain != ratio * scaled).float().mean() < 0.8, "some are clipped and some are not"
    np.testing.assert_allclose(found, leaf.grad, atol=1e-7)
    each = -gain, policy.entropy(), ratio - 1 - ratio.log(), ((ratio - 1).abs() > 0.2).float()
    assert metrics == pytest.approx([values.mean().item() for values in each], abs=1e-5)


def test_advantages_stop_at_a_games_end_and_lean_on_the_last_value():
    values, rewards, found = np.float32([[[1, 2, 4]], [[1, 0, 1]], [[0, 0, 0]]])
    dones = np.array([[False, True, False]])
    gae(values, np.float32([8]), rewards, dones, 0.5, 0.5, found)
    assert found.tolist() == [[1 + 1 - 1 + 0.25 * -2, 0 - 2, 1 + 4 - 4]]
