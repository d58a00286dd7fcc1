"""A module's own `loss`, `critic` and `after_update`, and its arguments."""

import re
import shutil
import sys
import types
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest
import torch
from commands import war_env_prints
from playing import positions, rearranged
from tiny_learners import collected, new_learner, new_module_learner, taught
from tiny_runs import RULES, contents, metrics_in, progress_in, tiny_module
from torch import nn
from trained_modules import Hooked, Plain, Recurrent, named

import war_env
from war_env import InputError
from war_env.envs.sb3 import WarVecEnv
from war_env.train.run_folder import Run
from war_env.train.sweep import sweep
from war_env.train.sweep_grid import grid
from war_env.train.training import train

pytestmark = pytest.mark.usefixtures("no_plots")

LEAGUE = {"league": True, "snapshot_every": 256, "exploiter_every": 256, "exploiter_steps": 1}


@pytest.fixture
def having(monkeypatch):
    """The settings for a subclass of `base` with these methods."""

    def settings(base=Plain, changes=(), **methods):
        net = type("Net", (base,), methods)
        monkeypatch.setitem(sys.modules, "hooked", types.SimpleNamespace(Net=net))
        return tiny_module("Plain", **dict(changes)).changed({"module": "hooked:Net"})

    return settings


@pytest.fixture(scope="module", params=["Hooked", "HookedRecurrent"])
def resumed(request, tmp_path_factory):
    """A run in self-play and a league, which was stopped half way."""
    folder = tmp_path_factory.mktemp("resumed")
    games = {"opponents": "self,saver", "self_share": 0.5, "num_envs": 32, "steps": 512}
    settings = tiny_module(request.param, **games, **LEAGUE, module_args={"pull": 0.25})
    with mock.patch("war_env.train.runs.loop.plot_curves"):
        train(settings, folder)
        module = f"module={named(request.param)}"
        war_env_prints("train", "--out", folder, "--resume", "--steps", 768, "--set", module)
    return Run(folder)


@pytest.mark.slow
def test_a_run_keeps_what_its_hooks_changed_and_logged(resumed):
    weights = resumed.state_dict()
    assert (weights["steps"], weights["updates"]) == (768, 3)
    assert weights["magnet"].all()
    rows = metrics_in(resumed)
    assert [row["pull"] for row in rows] == [0.25] * 3
    assert rows[-1]["train/guess"] < rows[0]["train/guess"]
    assert "exploiter-256" in [each["name"] for each in progress_in(resumed.checkpoint)["league"]]


@pytest.mark.slow
def test_nothing_of_the_hooks_or_the_hidden_cards_reaches_the_agent(resumed):
    graph = onnx.load(resumed.agent).graph
    constants = (attribute.t for node in graph.node for attribute in node.attribute)
    sizes = {size for weights in (*graph.initializer, *constants) for size in weights.dims}
    assert 135 in sizes
    assert not sizes & {23, 29, 478}
    assert not any("magnet" in weights.name for weights in graph.initializer)

    agent = war_env.make_agent(resumed.agent)
    assert agent.critic is None  # nothing trained the value that `forward` gives
    for seat in (0, 1):
        games = np.concatenate([game.records.copy() for game in positions(RULES, seat, 11)])
        twins, rows = rearranged(RULES, games, seat), np.arange(len(games))
        assert (twins["hidden"]["card"] != games["hidden"]["card"]).any()
        own, other = (agent.ask(each, rows, seat).probs for each in (games, twins))
        np.testing.assert_array_equal(own, other)
        assert len(np.unique(own, axis=0)) > 1


@pytest.mark.slow
def test_a_resume_with_other_arguments_is_refused(resumed, tmp_path):
    run = Run(shutil.copytree(resumed.folder, tmp_path / "run"))
    before, stored = contents(run.folder), run.settings()
    settings = stored.changed({"module": "".join(stored.module), "module.pull": "0.5"})
    with pytest.raises(InputError, match=r"module\.pull=0\.25"):
        train(settings, run.folder, resume=True)
    assert contents(run.folder) == before


@pytest.mark.slow
def test_a_sweep_varies_an_argument(tmp_path):
    axes = {"module": [named("Hooked")], "module.pull": ["0", "0.5"], "steps": [64]}
    axes |= {"num_envs": [8], "n_steps": [8], "score_games": [4], "opponents": ["saver"]}
    summary = sweep(grid(["muon-ppo"], axes), tmp_path, [0], 4, workers=1)
    runs = [Run(tmp_path / each["runs"][0]["folder"]) for each in summary["settings"]]
    assert sorted(metrics_in(run)[-1]["pull"] for run in runs) == [0, 0.5]


@pytest.mark.parametrize("base", [Plain, Recurrent])
@pytest.mark.parametrize("opponent", ["self", "saver"])
def test_a_batch_holds_what_the_env_gave(base, opponent, having):
    def loss(_, batch):
        batches.append(batch)
        return batch.ppo_loss

    def critic(net, obs, full_state):
        return net.value.bias + full_state.mean(1)

    rules, batches = war_env.Rules(ranks=3, max_turns=6), []
    changes = {"rules": rules, "opponents": opponent, "n_epochs": 1, "threads": 1}
    learner = new_learner(having(base, changes, loss=loss, critic=critic))
    bias = learner.model.spare.module.value.bias.item()
    learner.collector.reset(lambda: 7)
    learner.ppo.iterate(0, 1)
    (batch,) = batches

    env = WarVecEnv(8, opponent, rules)
    env.seed(7)
    obs = env.reset()
    for step in range(8):
        np.testing.assert_array_equal(batch.obs[step::8], obs)
        np.testing.assert_array_equal(batch.full_state[step::8], env.state())
        np.testing.assert_array_equal(batch.masks[step::8], env.env_method("action_masks"))
        obs, *_ = env.step(batch.actions[step::8].numpy())
    assert not batch.masks.all()
    torch.testing.assert_close(batch.old_logits, batch.logits)
    torch.testing.assert_close(batch.values, bias + batch.full_state.mean(1))
    np.testing.assert_allclose(learner.collector.values.ravel(), batch.values.detach(), atol=1e-6)


def test_the_full_state_is_built_only_for_a_module_that_reads_it(having):
    def loss(_, batch):
        return batch.ppo_loss + (batch.full_state.mean() if reads else 0)

    reads, learner = False, new_learner(having(loss=loss))
    with (
        mock.patch("war_env.envs.core.full_states", side_effect=KeyError),
        mock.patch("war_env.train.muon.module.collector.full_states", side_effect=KeyError),
    ):
        taught(learner, 64)
        reads = True
        with pytest.raises(KeyError):
            taught(learner, 128)


def test_the_manuals_copy_of_ppos_loss_is_ppos_loss(having):
    def loss(_, batch):
        pairs.append((manual["ppo_loss"](batch, clip_range=0.01), batch.ppo_loss))
        return batch.ppo_loss

    page, manual, pairs = Path(__file__).parents[4] / "docs" / "networks.md", {}, []
    exec(re.search(r"def ppo_loss.*?(?=```)", page.read_text(), re.DOTALL)[0], manual)
    changes = {"n_epochs": 4, "clip_range": 0.01, "ent_coef": 0.01, "last_entropy": 1}
    learner = taught(new_learner(having(changes=changes, loss=loss)), 64)
    assert learner.ppo.metrics.means()["train/clip_fraction"] > 0
    torch.testing.assert_close(*zip(*pairs, strict=True))


@pytest.mark.parametrize("threads", [1, 2])
def test_a_loss_adds_its_own_gradient_to_ppos(threads, having):
    def gradient(**methods):
        changes = {"num_envs": 16, "n_epochs": 1, "threads": threads}
        learner = new_learner(having(changes=changes, **methods))
        learner.ppo.optimizer = types.SimpleNamespace(step=lambda _: 0)
        return taught(learner, 1).model.gradient

    def loss(net, batch):
        return batch.ppo_loss + 3 * net.value.bias.sum() + 5 * batch.logits[:, 0].mean()

    added = gradient(loss=loss) - gradient()
    by_biases = torch.tensor([5.0, 0, 0])  # the policy's, which come first among Adam's
    torch.testing.assert_close(added[135 * 32 :][:3], by_biases)
    assert added[-33].item() == pytest.approx(3)


def test_with_a_learn_share_a_loss_is_given_a_uniform_sample(having):
    def loss(_, batch):
        sizes.append((len(batch.advantages), batch.advantages.abs().mean().item()))
        return batch.ppo_loss

    changes, sizes = {"learn_share": 0.25, "n_epochs": 100, "threads": 1}, []
    learner = taught(new_learner(having(changes=changes, loss=loss)), 1)
    taught(new_learner(having(changes={"n_epochs": 1, "threads": 1}, loss=loss)), 1)
    assert learner.num_timesteps == 64
    *samples, (whole, mean) = sizes
    assert {size for size, _ in samples} == {whole // 4}
    assert np.mean([each for _, each in samples]) == pytest.approx(mean, rel=0.1)


def test_what_after_update_changes_reaches_each_thread_and_rank(having):
    def after_update(net, steps):
        Hooked.after_update(net, steps)
        net.policy.bias.zero_()

    def first(tensors):
        return tensors | {"magnet": torch.ones(3)}

    learner = new_learner(having(Hooked, {"threads": 2}, after_update=after_update))
    learner.share(types.SimpleNamespace(size=3, average=lambda *_: None, first=first))
    collected(taught(learner, 1))
    for replica in (*learner.model.replicas, learner.model.spare):
        assert replica.module.steps == learner.num_timesteps == 3 * 64
        assert replica.module.magnet.tolist() == [1, 1, 1]
    assert not learner.saved().tensors["policy.bias"].any()


class Central(nn.Linear):
    def forward(self, obs, full_state):
        return super().forward(full_state)


def test_a_layer_named_critic_is_a_hook_only_if_it_takes_the_full_state(having):
    for layer, is_hook in ((nn.Linear(135, 1), False), (Central(478, 1), True)):
        assert bool(new_learner(having(critic=layer)).model.spare.critic) == is_hook
    assert not new_module_learner("Plain").model.spare.critic


def logging(name, value):
    return lambda _, batch: batch.log(name, value) or batch.ppo_loss


@pytest.mark.parametrize(
    ("hook", "method", "cause"),
    [
        ("loss", lambda _, batch: None, "scalar tensor .* not a NoneType"),
        ("loss", lambda _, batch: batch.ppo_loss.item(), "scalar tensor .* not a float"),
        ("loss", lambda _, batch: batch.values, r"scalar tensor .* not \(35,\)"),
        ("loss", lambda _, batch: batch.ppo_loss + torch.nan, "finite number, not nan"),
        ("loss", lambda _, batch: batch.ppo_loss + torch.inf, "finite number, not inf"),
        ("loss", lambda _, batch: batch.ppo_loss.detach(), "no gradient"),
        ("loss", lambda _, batch: torch.ones(2, requires_grad=True).sum(), "no gradient"),
        ("loss", lambda _, batch: batch.rewards, "no attribute 'rewards'"),
        ("loss", lambda _, logits, targets: 0, r"calls loss\(batch\): .* or rename it"),
        ("loss", logging("steps", 1), "logs 'steps' itself"),
        ("loss", logging("score/saver", 1), "logs 'score/saver' itself"),
        ("loss", logging("train/approx_kl", 1), "logs 'train/approx_kl' itself"),
        ("loss", logging("kl", torch.ones(2)), "one number, and 'kl' has 2"),
        ("critic", lambda net, obs, state: net.trunk(obs), r"critic must .*, not \(\d, 32\)"),
        ("critic", lambda net, obs, state: net.trunk(obs).mean(), r"critic must .*, not \(\)"),
        ("critic", lambda _, obs, state: state.sum(1), "depend on its parameters"),
        ("critic", lambda net, obs, state: net(obs)[1] / 0, "its value is NaN"),
        ("critic", lambda _, obs: obs, r"calls critic\(obs, full_state\)"),
        ("after_update", lambda _: None, r"calls after_update\(steps\)"),
        ("after_update", lambda net, steps: setattr(net, "pull", 1 / steps), r"sets self\.pull"),
        ("after_update", lambda net, _: setattr(net, "value", nn.Linear(32, 1)), r"self\.value\."),
    ],
)
def test_a_faulty_hook_is_refused_before_a_folder_is_made(hook, method, cause, having, tmp_path):
    with pytest.raises(InputError, match=cause):
        train(having(**{hook: method}), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("argument", "text", "cause"),
    [("pul", "1", "unexpected keyword argument 'pul'"), ("pull", "much", r"a value like 0\.1")],
)
def test_a_bad_argument_is_refused_before_a_folder_is_made(argument, text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        train(tiny_module("Hooked").changed({f"module.{argument}": text}), tmp_path / "out")
    assert not (tmp_path / "out").exists()
