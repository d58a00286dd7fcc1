"""`war_env.policy` and `to_torch`: from a user's network to an agent, and back."""

import functools
import pickle
import warnings

import numpy as np
import pytest
import torch
from models import new_network
from own_modules import answers_of, assert_answers_alike
from playing import global_generators, positions, run_python
from torch import nn

import war_env
from war_env import AgentError, Game, InputError, Rules, make_agent, policy

pytestmark = pytest.mark.filterwarnings("error")

SHORT = Rules(ranks=4, max_turns=20)
SHORT_HAND = Game(deal=(["2C", "3C"], ["4C"])).observe(0)
OBS = np.array([SHORT_HAND, *(game.observe(0) for game in positions(Rules(), 0, 30))])


def module(size=135, slots=3):
    torch.manual_seed(0)
    layers = nn.Linear(size, 8), nn.BatchNorm1d(8), nn.Dropout(0.5), nn.Linear(8, slots)
    return nn.Sequential(*layers)


def softmax_of(net, obs):
    return net.eval()(torch.as_tensor(obs)).softmax(-1).detach().numpy()


class Holder:
    def __init__(self, net):
        self.net = net

    def logits(self, obs):
        assert not torch.is_grad_enabled()
        return self.net(obs)


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda net: net,
        lambda net: net.double(),
        lambda net: lambda obs: net(obs),
        lambda net: lambda obs: net(torch.from_numpy(obs)),
        lambda net: Holder(net).logits,
        lambda net: functools.partial(Holder.logits, Holder(net)),
    ],
    ids=["module", "double", "closure", "from arrays", "method", "partial"],
)
def test_a_network_plays_in_eval_mode_and_each_part_keeps_its_mode(wrapped):
    net, expected = module(), softmax_of(module(), OBS)
    net[3].eval()
    before = global_generators()
    agent = policy(wrapped(net))
    for _ in range(2):
        np.testing.assert_allclose(agent.probabilities(OBS), expected, atol=1e-6)
    assert [part.training for part in net] == [True, True, True, False]
    assert net[1].num_batches_tracked == 0
    assert global_generators() == before


@pytest.mark.slow
def test_a_numpy_function_gets_arrays_and_needs_no_torch(tmp_path):
    def logits(obs):
        assert isinstance(obs, np.ndarray)
        return np.log([[0.5, 0.3, 0.2]] * len(obs))

    actions = policy(logits, seed=0).predict(np.tile(OBS[1], (20_000, 1)))[0]
    assert np.bincount(actions) / 20_000 == pytest.approx([0.5, 0.3, 0.2], abs=0.02)
    script = """
        import sys, war_env
        war_env.evaluate(war_env.policy(lambda obs: obs[:, :3]), "saver", 2)
        print("torch" in sys.modules)
    """
    assert run_python(script, tmp_path) == "False\n"


def test_it_fits_the_rules_that_it_is_played_under_and_finds_its_observation():
    assert [policy(module(size)).observation for size in (50, 135)] == ["table", "memory"]
    rules = SHORT.changed({"hand_size": 5})
    for size in (76, 173):
        agent = pickle.loads(pickle.dumps(policy(module(size, 5))))
        assert war_env.evaluate(agent, "saver", 4, rules=rules).agent == "Sequential"


def test_empty_slots_lose_their_probability_only_if_asked():
    assert policy(module()).probabilities(SHORT_HAND)[2] > 0.1
    assert policy(module(), masked=True).probabilities(SHORT_HAND)[2] == 0


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda obs: obs[:, :4], r"shape \(2, 3\).*shape \(2, 4\)"),
        (lambda obs: obs[0, :3], r"shape \(2, 3\).*shape \(3,\)"),
        (lambda obs: (obs[:, :3], obs[:, 0], obs), r"tuple of 3.*initial_state\(n\)"),
        (lambda obs: None, r"shape \(2, 3\).*NoneType"),
        (lambda obs: torch.tensor([[0, 0, 0], [0, np.nan, 0]]), "finite logits.*nan"),
        (lambda obs: np.full((2, 3), -np.inf), "finite logits"),
        (module(7), "shapes cannot be multiplied"),
    ],
    ids=range(7),
)
def test_a_wrong_answer_says_what_was_expected(answer, cause):
    agent = policy(answer, name="mine")
    for call in (agent.predict, agent.probabilities):
        with pytest.raises(AgentError, match=f"'mine'.*{cause}"):
            call(OBS[:2])


@pytest.mark.parametrize("network", ["saver", nn.Linear, None])
def test_what_is_not_a_network_is_refused(network):
    with pytest.raises(InputError, match="a torch module or a function"):
        policy(network)


def test_a_bare_module_is_pointed_to_policy():
    with pytest.raises(InputError, match=r"war_env\.policy"):
        make_agent(module())


@pytest.mark.parametrize("observation", ["memory", "table"])
@pytest.mark.parametrize("head", ["softmax", "masked", "greedy"])
def test_a_saved_network_goes_to_torch_and_plays_the_same_games(head, observation):
    agent = make_agent(new_network(observation=observation, head=head))
    before = global_generators()
    net = agent.to_torch()
    assert global_generators() == before
    if head != "greedy":
        np.testing.assert_allclose(softmax_of(net, OBS), agent.probabilities(OBS), atol=1e-5)
    ours, theirs = (
        war_env.evaluate(each, "random", 40, rules=SHORT, per_game=True).turns
        for each in (agent, policy(net))
    )
    assert (ours == theirs).mean() > 0.9  # a sum rounded the other way can change a game


@pytest.mark.slow
def test_training_the_copy_leaves_the_champion_alone():
    agent = make_agent("champion-v0")
    net, before = agent.to_torch(), agent.probabilities(OBS)
    net(torch.as_tensor(OBS))[:, 0].sum().backward()
    torch.optim.SGD(net.parameters(), 0.1).step()
    assert np.abs(softmax_of(net, OBS) - before).max() > 0.05
    assert np.array_equal(make_agent("champion-v0").probabilities(OBS), before)


def test_a_recurrent_copy_carries_its_state():
    agent = make_agent(new_network(recurrent=True))
    net, ours, theirs = agent.to_torch(), None, None
    for obs in OBS[:12].reshape(4, 3, -1):
        logits, theirs = net(torch.as_tensor(obs), theirs)
        expected = agent.probabilities(obs, ours)
        np.testing.assert_allclose(logits.softmax(1).detach(), expected, atol=1e-5)
        ours = agent.predict(obs, ours)[1]


@pytest.mark.slow
@pytest.mark.parametrize(("head", "recurrent"), [("masked", False), ("softmax", True)])
def test_the_copy_can_be_scripted_saved_and_played(head, recurrent, tmp_path):
    agent = make_agent(new_network(observation="table", head=head, recurrent=recurrent))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.jit.script(agent.to_torch()).save(tmp_path / "agent.pt")
        again = policy(torch.jit.load(tmp_path / "agent.pt"), observation="table")
    assert_answers_alike(answers_of(again), answers_of(agent))


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("declared", [None, True])
def test_an_actor_that_ends_in_a_softmax_plays_as_its_logits(masked, declared):
    actor = nn.Sequential(module(), nn.Softmax(-1))
    agent = make_agent(policy(actor, probabilities=declared, masked=masked), Rules())
    expected = policy(module(), masked=masked).probabilities(OBS)
    np.testing.assert_allclose(agent.probabilities(OBS), expected, atol=1e-6)


def test_declared_probabilities_are_checked_and_may_be_zero():
    with pytest.raises(AgentError, match="rows that add up to 1"):
        policy(module(), probabilities=True).predict(OBS)
    with pytest.raises(InputError, match="probabilities must be true"):
        policy(module(), probabilities="maybe")
    sure = functools.partial(policy, lambda obs: [[0, 0, 1]], probabilities=True)
    assert sure(masked="false").probabilities(SHORT_HAND).tolist() == [0, 0, 1]
    assert sure(masked=True).probabilities(SHORT_HAND).tolist() == [0.5, 0.5, 0]
