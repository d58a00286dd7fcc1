"""`muon-ppo`'s arithmetic, against autograd and torch's own optimisers, and its games."""

import itertools
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tiny_runs import ONE_WAR, QUICK_STUDY, RULES, progress_in, tiny

import war_env
from war_env import InputError
from war_env.agents.loading import make_agents
from war_env.agents.network.sparse import less_next
from war_env.envs.sb3 import WarVecEnv
from war_env.train.learners.base import torch_tuned
from war_env.train.ppo.algorithm import PPO, gae, importance_sample, normalized, policy_gradient
from war_env.train.ppo.matmul import Products
from war_env.train.ppo.mlp import MLP
from war_env.train.ppo.optimizer import MuonAdam, orthogonalized
from war_env.train.ppo.rollout import Rollout
from war_env.train.ppo.sparse_matmul import SparseProducts
from war_env.train.recipes.muon_ppo import MuonPPOSettings
from war_env.train.runs.folder import Run
from war_env.train.training import train

pytestmark = pytest.mark.usefixtures("no_plots")


def twins(precision="float32", library="torch"):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(*sizes) for sizes in ((20, 12), (12, 30), (30, 3))]
    plain = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    return MLP(layers, Products(precision, library, torch.device("cpu")), 3), plain


def as_stored(obs):
    size = obs.shape[1]
    width = size + -size % 16
    padded = np.pad(obs, ((0, 0), (0, width + 1 - size)))
    return padded[:, :-1] - less_next(size, 3, width) * padded[:, 1:]


def new_learner(settings):
    others = [name for name in settings.opponents if name != "self"]
    return settings.learner(make_agents(others, settings.rules) if others else [], 0)


def taught(learner, steps):
    with torch_tuned(learner.settings.torch_threads()):
        learner.learn(steps, lambda: None, lambda *_: None)
    return learner


@pytest.mark.parametrize(
    ("precision", "library", "error"),
    [("float32", "torch", 1e-5), ("float32", "onednn", 1e-5), ("bfloat16", "torch", 0.1)],
)
def test_the_written_out_gradients_are_autograds(precision, library, error):
    if library == "onednn" and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    ours, plain = twins(precision, library)
    obs = torch.rand(2000, 20)
    sums = torch.hstack([plain[:1](obs), plain[:3](obs)])
    obs = obs[sums.abs().amin(1) > 1e-5]  # at a ReLU's corner, rounding decides the slope
    pull = torch.rand(3, len(obs))
    outputs = ours.forward(as_stored(obs))
    ours.backward(pull.numpy())
    (plain(obs).T * pull).sum().backward()
    pairs = [(torch.from_numpy(outputs), plain(obs).T)]
    for layer, (weights, biases) in zip(plain[::2], ours.gradients, strict=True):
        pairs += [(weights, layer.weight.grad.T), (biases, layer.bias.grad)]
    assert max(((found - true).norm() / true.norm()).item() for found, true in pairs) < error


@pytest.mark.parametrize("samples", [1, 64, 333])
@pytest.mark.parametrize("sizes", [(135, 64, 192, 3), (50, 128, 1), (97, 64, 64, 64, 2)])
def test_the_sparse_products_give_autograds_gradients(sizes, samples):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(*pair) for pair in itertools.pairwise(sizes)]
    plain = torch.nn.Sequential(*(part for each in layers for part in (each, torch.nn.ReLU())))[:-1]
    obs = torch.randint(-1, 3, (2 * samples + 20, sizes[0])) / 2
    sums = torch.hstack([plain[:stop](obs) for stop in range(1, len(plain), 2)])
    obs = obs[sums.abs().amin(1) > 1e-5][:samples]
    ours, pull = MLP(layers, SparseProducts(), 3), torch.rand(sizes[-1], samples)

    torch.testing.assert_close(torch.from_numpy(ours.forward(as_stored(obs))), plain(obs).T)
    ours.backward(pull.numpy())
    (plain(obs).T * pull).sum().backward()
    for layer, found in zip(layers, ours.gradients, strict=True):
        for part, true in zip(found, (layer.weight.grad.T, layer.bias.grad), strict=True):
            assert (part - true).norm() < 1e-4 * true.norm()


def collected(learner, seed=0):
    learner.collector.reset(lambda: seed)
    return learner.collector.collect(learner.ppo.rng, None)


def gradients_of_one_update(learner, rollout, **changes):
    """The actor's and the critic's. No weight moves."""
    still, replay = (
        SimpleNamespace(step=lambda _: None),
        SimpleNamespace(collect=lambda *_: rollout),
    )
    models, settings = (learner.actor, learner.critic), learner.settings.changed(changes)
    PPO(settings, *models, still, still, replay, learner.ppo.rng).iterate(0, 1)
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
        return Rollout(obs, obs[:, 0], actions, probs, rewards, dones, dones)

    actor, critic = Autograd(2), Autograd(1)
    before, settings = actor.forward(states), MuonPPOSettings(learn_share=learn_share)
    collector, rng = SimpleNamespace(collect=collect), np.random.default_rng(0)
    ppo = PPO(settings, actor, critic, actor, critic, collector, rng)
    for step in range(30):
        ppo.iterate(step, 30, freeze_actor=freeze_actor)
    np.testing.assert_allclose(critic.forward(states), 0.5, atol=0.15)
    if freeze_actor:
        np.testing.assert_array_equal(actor.forward(states), before)
    else:
        assert actor.forward(states).argmax(0).tolist() == [0, 1]


def test_both_libraries_learn_the_same_from_a_rollout():
    found = []
    for library in ("torch", "sparse"):
        learner = new_learner(tiny("muon-ppo", layers=64, precision="float32", library=library))
        assert isinstance(learner.actor.products, SparseProducts) == (library == "sparse")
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
        optimizer._adam = lambda lr, found=found: found.append([lr / 0.003])
        optimizer._muon = lambda lr, found=found: found[-1].append(lr / 0.5)
    taught(learner, 64 * 4)
    np.testing.assert_allclose(rates, [[share] * 2 for share in (1, 0.8, 0.6, 0.4)])
    np.testing.assert_allclose(critics, 3 * np.array(rates))


def test_the_policy_gradient_is_that_of_ppos_loss():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(3, 240)).astype(np.float32)
    actions, before = rng.integers(3, size=240), rng.uniform(0.1, 0.6, 240)
    advantages = rng.normal(0.5, 2, 240).astype(np.float32)
    found = np.zeros_like(logits)
    played = actions, before.astype(np.float32), normalized(advantages)
    entropy = policy_gradient(logits, *played, np.full(240, 1 / 240, np.float32), 0.2, 0.3, found)

    leaf = torch.tensor(logits, requires_grad=True)
    policy = torch.distributions.Categorical(logits=leaf.T)
    ratio = policy.log_prob(torch.tensor(actions)).exp() / torch.tensor(before)
    scaled = torch.tensor((advantages - advantages.mean()) / advantages.std())
    gain = torch.minimum(ratio * scaled, ratio.clamp(0.8, 1.2) * scaled)
    (-gain.mean() - 0.3 * policy.entropy().mean()).backward()
    assert 0.2 < (gain != ratio * scaled).float().mean() < 0.8, "some are clipped and some are not"
    np.testing.assert_allclose(found, leaf.grad, atol=1e-7)
    assert entropy == pytest.approx(policy.entropy().mean().item(), abs=1e-5)


def test_advantages_stop_at_a_games_end_and_lean_on_the_last_value():
    values, rewards, found = np.float32([[[1, 2, 4]], [[1, 0, 1]], [[0, 0, 0]]])
    dones = np.array([[False, True, False]])
    gae(values, np.float32([8]), rewards, dones, 0.5, 0.5, found)
    assert found.tolist() == [[1 + 1 - 1 + 0.25 * -2, 0 - 2, 1 + 4 - 4]]


@pytest.mark.parametrize("shape", [(20, 50), (50, 20)])
def test_orthogonalising_keeps_the_directions_and_evens_their_sizes(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    sizes = left.T @ orthogonalized(left * torch.linspace(1, 20, 20) @ right) @ right.T
    torch.testing.assert_close(sizes, sizes.diag().diag(), atol=1e-3, rtol=0)
    assert 0.6 < sizes.diag().min() < sizes.diag().max() < 1.3


def test_a_step_is_muon_on_the_hidden_matrices_and_adam_on_the_rest():
    ours, plain = twins()
    optimizer = MuonAdam(
        ours, MuonPPOSettings(muon_rate=0.06, learning_rate=0.02, weight_decay=0.5)
    )
    hidden = [plain[0].weight, plain[2].weight]
    adam = torch.optim.Adam([plain[0].bias, plain[2].bias, *plain[4].parameters()], 0.01)
    momenta = [torch.zeros_like(weights) for weights in hidden]
    for _ in range(3):
        for layer, (weights, biases) in zip(plain[::2], ours.gradients, strict=True):
            layer.weight.grad, layer.bias.grad = (
                weights.normal_().T.clone(),
                biases.normal_().clone(),
            )
        optimizer.step(0.5)
        adam.step()
        for weights, momentum in zip(hidden, momenta, strict=True):
            ahead = weights.grad + 0.9 * momentum.mul_(0.9).add_(weights.grad)
            rate = 0.03 * max(weights.shape[0] / weights.shape[1], 1) ** 0.5
            weights.data = (1 - 0.03 * 0.5) * weights.data - rate * orthogonalized(ahead)
    for layer, (weights, biases) in zip(plain[::2], ours.layers, strict=True):
        torch.testing.assert_close(
            [weights.T, biases], [layer.weight, layer.bias], atol=1e-4, rtol=0
        )


@pytest.mark.parametrize(
    ("changes", "shares"),
    [
        ({"average_rate": 0.8}, [10 / 11, 10 / 12, 0.8, 0.8, 0.8]),
        ({"average_span": 1}, [1 / 2, 1 / 3, 1 / 4, 1 / 5, 1 / 6]),
    ],
)
def test_the_result_is_the_average_of_the_weights(changes, shares):
    learner, weights = new_learner(tiny("muon-ppo", **changes)), []
    learner.learn(64 * 6, lambda: None, lambda *_: weights.append(learner.actor.weights.clone()))
    average = weights[0]
    for share, newest in zip(shares, weights[1:], strict=True):
        average = average + share * (newest - average)
    expected = learner.actor.split(average)[0][0]
    np.testing.assert_allclose(learner.network().dense[0][0], expected, atol=1e-6)
    assert (average - weights[-1]).abs().max() > 1e-4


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
    learner.seat(learner.collector.opponents, None, lambda *outcome: reported.append(outcome))
    rollout, actor = collected(learner, 7), war_env.make_agent(learner.network())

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
    agent = taught(new_learner(settings), 200_000).network()
    assert war_env.evaluate(agent, "random", 4000, rules=ONE_WAR).score > 0.8


@pytest.mark.parametrize("league", [False, True])
def test_self_play_alone_is_scored_against_the_heuristics(league, tmp_path):
    schedule = {"league": league, "snapshot_every": 64, "exploiter_every": 64, "exploiter_steps": 1}
    run = train(tiny("muon-ppo", opponents="self", **schedule), tmp_path)
    progress = progress_in(run.checkpoint)
    assert tuple(progress["scores"][-1]["scores"]) == war_env.SIMPLE
    assert any(member["kind"] == "exploiter" for member in progress["league"]) == league
    assert run.settings().opponents == ("self",)


def test_a_users_opponent_is_called_from_one_thread(tmp_path):
    callers = set()

    def mine(obs, masks):
        callers.add(threading.current_thread())
        return masks.argmax(1)

    run = train(tiny("muon-ppo"), tmp_path, opponents=[mine, "self"])
    assert callers == {threading.current_thread()}
    assert run.settings().opponents == ("mine", "self")


@pytest.mark.parametrize(
    ("features", "changes", "chosen"),
    [
        ("sse4a", {}, ("float32", "torch")),
        ("avx2", {}, ("float32", "sparse")),
        ("avx2 avx512f", {"layers": (256, 64)}, ("float32", "sparse")),
        ("avx2", {"layers": (100,)}, ("float32", "torch")),
        ("avx2", {"critic_layers": (512,)}, ("float32", "torch")),
        ("avx2", {"threads": 4}, ("float32", "torch")),
        ("avx2 avx512f avx512bf16", {"library": "sparse"}, ("float32", "sparse")),
        ("avx2 avx512f avx512bf16 sse4a", {}, ("bfloat16", "torch")),
        ("avx2 avx512f sse4a", {"layers": (512,)}, ("float32", "onednn")),
        ("avx512f avx512bf16", {"device": "cuda"}, ("float32", "torch")),
        ("", {"precision": "bfloat16", "library": "onednn"}, ("bfloat16", "onednn")),
    ],
)
def test_the_arithmetic_follows_the_processor_unless_forced(features, changes, chosen, monkeypatch):
    found = dict.fromkeys(features.split(), True)
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_features", lambda: found)
    assert tuple(MuonPPOSettings(**changes).arithmetic().values()) == chosen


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


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"opponents": "self", "num_envs": 7}, "must be even: use 8"),
        ({"opponents": "self,saver", "num_envs": 2}, "num_envs of 3 or more"),
        ({"self_share": 0.5}, "give --opponent self beside another"),
        ({"opponents": "self", "self_share": 0.5}, "give --opponent self beside another"),
        ({"precision": "half"}, "precision must be one of"),
        ({"library": "mine"}, "library must be one of"),
        ({"library": "sparse", "layers": 100}, "multiples of 64"),
        ({"library": "sparse", "precision": "bfloat16"}, "needs the CPU, float32"),
        ({"library": "sparse", "device": "cuda"}, "needs the CPU"),
        ({"learn_share": 0}, "learn_share must be a number from 0.01 to 1"),
    ],
)
def test_bad_settings_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        MuonPPOSettings(rules=RULES).changed(changes)
