"""An agent is played as what it is: each fact is known, declared, or the agent is refused."""

import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from models import new_model, new_network
from playing import positions
from torch import nn

import war_env
from war_env import AgentError, Game, InputError, Rules, look_ahead, make_agent, policy
from war_env.agents.loading import make_agents
from war_env.engine.batch import ONLY_ROW
from war_env.envs.sb3 import WarVecEnv

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

THREE_WARS = Rules.three_wars()
OBS = np.array([game.observe(0) for game in positions(Rules(), 0, 30)])
CHAMPION = make_agent("champion-v1")


class Actor(nn.Module):
    """In the manner of CleanRL's agents."""

    def __init__(self):
        super().__init__()
        self.actor, self.critic = CHAMPION.to_torch(), nn.Linear(135, 1)

    def forward(self, obs):
        return torch.distributions.Categorical(logits=self.actor(obs)), self.critic(obs)

    def get_action_and_value(self, obs, action=None):
        choices, value = self(obs)
        action = choices.sample() if action is None else action
        return action, choices.log_prob(action), choices.entropy(), value


@pytest.mark.parametrize(
    "make",
    [
        lambda net: policy(nn.Sequential(net, nn.Softmax(-1))),
        lambda net: policy(nn.Sequential(net, nn.LogSoftmax(-1))),
        lambda net: policy(lambda obs: net(obs).softmax(-1).numpy()),
        lambda net: policy(lambda obs: torch.distributions.Categorical(net(obs).softmax(-1))),
        lambda net: policy(Actor()),
        lambda net: make_agent(net, output="logits"),
    ],
    ids=["softmax", "log-softmax", "function", "categorical", "with-value", "declared"],
)
def test_each_form_of_a_policy_plays_as_the_network_in_it(make):
    agent = make(CHAMPION.to_torch())
    np.testing.assert_allclose(agent.probabilities(OBS[0]), CHAMPION.probabilities(OBS[0]), 0, 1e-5)
    np.testing.assert_allclose(agent.probabilities(OBS), CHAMPION.probabilities(OBS), 0, 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("net", [nn.Sequential(CHAMPION.to_torch(), nn.Softmax(-1)), Actor()])
def test_and_so_does_its_export(net, tmp_path):
    policy(net).to_onnx(tmp_path / "agent.onnx")
    found = make_agent(tmp_path).probabilities(OBS)
    np.testing.assert_allclose(found, CHAMPION.probabilities(OBS), 0, 1e-5)


def test_logits_that_add_up_to_one_for_a_single_observation_stay_logits():
    agent = policy(lambda obs: np.where((obs == OBS[1]).all(1)[:, None], [0.0, 0, 1], [2.0, 0, 0]))
    assert agent.probabilities(OBS[1]) == pytest.approx(np.array([1, 1, np.e]) / (2 + np.e))


@pytest.mark.parametrize("spoil", [lambda p: p.clip(0.01), lambda p: np.vstack([p[:1] / 2, p[1:]])])
def test_rows_that_are_nearly_probabilities_are_refused_and_not_taken_for_logits(spoil):
    with pytest.raises(AgentError, match=r"add up to 1.*divide each by its sum"):
        policy(lambda obs: spoil(CHAMPION.probabilities(obs))).predict(OBS)


def test_a_declaration_decides():
    def rows(obs):
        return np.tile([0.1, 0.2, 0.7], (len(obs), 1))

    def played(**declared):
        return policy(rows, **declared).probabilities(OBS[0])

    assert played() == pytest.approx([0.1, 0.2, 0.7])
    assert played(output="action_values").tolist() == [0, 0, 1]
    assert played(probabilities=False)[0] == played(output="logits")[0] > 0.25
    with pytest.raises(InputError, match="disagree"):
        played(probabilities=True, output="logits")
    with pytest.raises(InputError, match="for an ONNX file or a module"):
        make_agent("champion", output="action_values")


def test_a_method_that_samples_an_action_is_refused_with_the_cure():
    with pytest.raises(AgentError, match=r"give the part that computes the logits$"):
        policy(Actor().get_action_and_value).predict(OBS)
    with pytest.raises(InputError, match=r"pass war_env\.policy"):
        make_agent(Actor().get_action_and_value)


def test_actions_are_played_and_not_taken_for_probabilities():
    agent = policy(lambda obs: np.full(len(obs), 2))
    assert agent.predict(OBS)[0].tolist() == [2] * len(OBS)
    with pytest.raises(InputError, match="can only be sampled"):
        war_env.best_response(agent, Rules.tiny())


def test_a_traced_network_gets_the_observation_that_it_takes():
    net = nn.Sequential(nn.Linear(50, 8), nn.ReLU(), nn.Linear(8, 3))
    traced = torch.jit.trace(net, torch.zeros(2, 50))
    np.testing.assert_allclose(policy(traced).probabilities(OBS), policy(net).probabilities(OBS))
    with pytest.raises(InputError, match=r"pass war_env\.policy"):
        make_agent(traced)
    with pytest.raises(AgentError, match="given 'memory' observations of 135 values: observation="):
        policy(torch.jit.freeze(traced.eval())).predict(OBS)


def test_action_values_stay_greedy_through_torch_or_are_asked_about():
    agent = make_agent(replace(CHAMPION.network, head="greedy"))
    net = agent.to_torch()
    np.testing.assert_array_equal(policy(net).probabilities(OBS), agent.probabilities(OBS))
    with pytest.raises(InputError, match="output='action_values' or output='logits'"):
        policy(lambda obs: net(obs)).predict(OBS)


def test_the_network_of_a_dqn_is_never_sampled_as_logits():
    model = new_model("DQN", WarVecEnv(2))
    greedy = model.predict(OBS, deterministic=True)[0]
    for net in (model.q_net, model.policy):
        np.testing.assert_array_equal(policy(net).predict(OBS)[0], greedy)
    with pytest.raises(InputError, match="output='action_values' or output='logits'"):
        policy(nn.Sequential(model.q_net)).predict(OBS)


@pytest.mark.parametrize("cell", [nn.GRUCell, nn.LSTMCell])
def test_a_state_is_never_taken_for_a_value(cell):
    class Remembering(nn.Module):
        def __init__(self):
            super().__init__()
            self.cell, self.head = cell(135, 8), nn.Linear(135, 3)

        def forward(self, obs, state=None):
            return self.head(obs), self.cell(obs, state)

    for output in (None, "logits"):
        with pytest.raises(AgentError, match=r"needs a method initial_state\(n\)"):
            policy(Remembering(), output=output).predict(OBS)


def test_a_module_that_cannot_be_called_is_not_told_of_observations():
    with pytest.raises(AgentError, match="Give the part that maps observations alone"):
        policy(nn.ModuleDict({"actor": nn.Linear(135, 3)})).predict(OBS)


def test_a_state_under_another_name_is_not_dropped():
    class Renamed:
        def predict(self, obs, lstm_states=None, episode_starts=None):
            return np.zeros(len(obs), int), np.ones(len(obs))

    with pytest.raises(AgentError, match="nothing is passed as 'lstm_states'"):
        war_env.evaluate(Renamed(), "saver", 2)


DROPPING = nn.Sequential(nn.Dropout(), nn.Linear(135, 3))


class CallsAGlobal:
    def __call__(self, obs):
        return DROPPING(obs)


class CallsAClassAttribute:
    net = DROPPING

    def __call__(self, obs):
        return self.net(obs)


class ForwardsToAGlobal(nn.Module):
    def forward(self, obs):
        return DROPPING(obs)


class Listing(nn.Module):
    def __init__(self):
        super().__init__()
        self.nets = [DROPPING]

    def forward(self, obs):
        return self.nets[0](obs)


@pytest.mark.parametrize(
    "network",
    [
        CallsAGlobal(),
        CallsAClassAttribute(),
        ForwardsToAGlobal(),
        nn.Sequential(Listing()),
        lambda obs, *, net=DROPPING: net(obs),
    ],
    ids=range(5),
)
def test_dropout_is_off_wherever_its_module_is_kept(network):
    found = policy(network).probabilities(OBS)
    np.testing.assert_array_equal(found, policy(DROPPING).probabilities(OBS))
    assert DROPPING.training


def test_a_zip_of_another_library_is_not_called_damaged(tmp_path):
    new_model("PPO", WarVecEnv(2)).save(tmp_path / "sb3.zip")
    with zipfile.ZipFile(tmp_path / "sb3.zip") as archive:
        data = json.loads(archive.read("data"))
    data["policy_class"]["__module__"] = "sbx.ppo.policies"
    with zipfile.ZipFile(tmp_path / "sbx.zip", "w") as archive:
        archive.writestr("data", json.dumps(data))
        archive.writestr("_stable_baselines3_version", "2.9")
    with pytest.raises(InputError, match=r"from sbx.*load it with its algorithm's load"):
        make_agent(tmp_path / "sbx.zip")


def test_a_value_is_used_only_once_its_meaning_is_known():
    net = Actor()
    assert policy(net).critic is None
    assert policy(net.actor, reward="lead", gamma=1).critic is None
    assert policy(net).value(OBS).shape == (len(OBS),)
    for use in (
        lambda: look_ahead("saver", critic=net.critic),
        lambda: look_ahead("saver", critic=policy(net)),
        lambda: make_agent(policy(net), solve=True),
    ):
        with pytest.raises(InputError, match=r"no recorded meaning.*reward=.*gamma="):
            use()
    with pytest.raises(InputError, match="both reward and gamma"):
        policy(net, reward="lead")
    with pytest.raises(InputError, match="records that its value is of reward='lead'"):
        look_ahead("saver", reward="outcome", gamma=1)


@pytest.mark.parametrize("reward", ["lead", "outcome"])
def test_a_declared_critic_is_read_as_the_same_saved_one(reward):
    network = CHAMPION.network
    saved = replace(network, critic=replace(network.critic, reward=reward, gamma=0.9))
    meaning, records = {"reward": reward, "gamma": 0.9}, Game(seed=3).records

    def both(obs):
        return np.log(CHAMPION.probabilities(obs)), CHAMPION.value(obs)

    wanted, *found = (
        agent.ask(records, ONLY_ROW, 0).values
        for agent in (
            look_ahead("saver", critic=saved),
            look_ahead("saver", critic=CHAMPION.value, prior=CHAMPION, **meaning),
            look_ahead("saver", critic=policy(both, **meaning)),
            look_ahead("saver", critic=policy(both), **meaning),
        )
    )
    np.testing.assert_allclose(found, [wanted] * 3, atol=1e-4)


OWN_GAME = {
    "policy": lambda: policy(nn.Linear(135, 3), THREE_WARS),
    "function": lambda: make_agent(lambda obs, masks: masks.argmax(1), THREE_WARS),
    "planner": lambda: make_agent(war_env.planner(lambda known: known.masks.argmax(1)), THREE_WARS),
    "saved": lambda: new_network(THREE_WARS),
    "champion": lambda: make_agent("champion", THREE_WARS),
    "to_torch": lambda: policy(nn.Sequential(make_agent("champion-v1", THREE_WARS).to_torch())),
    "critic": lambda: look_ahead("saver", critic=make_agent("champion-v1", THREE_WARS)),
    "solver": lambda: make_agent(make_agent("champion-v1", THREE_WARS), solve=True),
}


@pytest.mark.parametrize("make", OWN_GAME.values(), ids=OWN_GAME)
def test_an_agent_brings_its_own_rules_and_is_refused_others(make):
    agent = make()
    assert [each.rules for each in make_agents(["champion", agent])] == [THREE_WARS] * 2
    for specs, rules in (([agent], Rules()), ([CHAMPION, agent], None)):
        with pytest.raises(InputError, match="made for other rules"):
            make_agents(specs, rules)
    assert make_agent(agent, Rules(), allow_other_rules=True).rules == Rules()


@pytest.mark.slow
def test_a_zip_that_shows_other_rules_is_neither_exported_nor_attacked_without_them(tmp_path):
    model, path = new_model("PPO", WarVecEnv(8, rules=THREE_WARS)), tmp_path / "model.zip"
    model.learn(16).save(path)
    for use in (lambda: make_agent(path).to_onnx(tmp_path / "a.onnx"), lambda: look_ahead(path)):
        with pytest.raises(InputError, match="was trained under other rules"):
            use()
    assert look_ahead(path, THREE_WARS).rules == THREE_WARS


def test_a_look_ahead_has_met_whom_its_critic_met():
    critic = replace(CHAMPION.network, trained_against=("cashes-aces",))
    assert "cashes-aces" in look_ahead("saver", critic=critic).facts.trained_against


def test_an_agent_that_was_given_no_rules_follows_the_game():
    agents = make_agents([policy(nn.Linear(135, 3)), make_agent("saver"), new_network(THREE_WARS)])
    assert [agent.rules for agent in agents] == [THREE_WARS] * 3


@pytest.mark.parametrize("spec", ["counter", "champion-v1", policy(nn.Linear(135, 3), Rules())])
def test_observations_of_other_rules_are_refused_unless_allowed(spec):
    obs = np.array([game.observe(0) for game in positions(THREE_WARS, 0, 30)])
    with pytest.raises(InputError, match="made for other rules than these observations"):
        make_agent(spec).predict(obs)
    assert len(make_agent(spec, allow_other_rules=True).predict(obs)[0]) == len(obs)


def test_observations_that_were_kept_in_half_precision_still_show_their_rules():
    own, other = (
        np.array([game.observe(0) for game in positions(rules, 0, 30)], np.float16)
        for rules in (Rules(), THREE_WARS)
    )
    np.testing.assert_allclose(CHAMPION.probabilities(own), CHAMPION.probabilities(OBS), 0, 0.02)
    with pytest.raises(InputError, match="made for other rules than these observations"):
        CHAMPION.predict(other)


def test_champion_is_one_agent():
    agent, newest = make_agent("champion"), make_agent("champion-v2")
    assert (agent.name, agent.facts.version) == ("champion", "champion-v2")
    obs = Game(seed=0).observe(0, "recall")[None]
    found = policy(agent.to_torch()).probabilities(obs)
    np.testing.assert_allclose(found, newest.probabilities(obs), atol=1e-5)
    for use in (
        lambda: agent.predict(OBS),
        lambda: agent.value(OBS),
        lambda: agent.to_torch()(torch.tensor(OBS)),
        lambda: make_agent("champion", observation="memory"),
    ):
        with pytest.raises(ValueError, match=r"observation='recall', or name 'champion-v1'"):
            use()


@pytest.mark.slow
def test_its_opponents_travel_with_an_agent(tmp_path):
    replace(new_network(THREE_WARS), trained_against=("cashes-aces",)).save(tmp_path / "first.npz")
    agent = make_agent(shutil.copy(tmp_path / "first.npz", tmp_path / "copy.npz"))
    agent.to_onnx(tmp_path / "direct.onnx")
    policy(agent.to_torch()).to_onnx(tmp_path / "by-torch.onnx")
    for name in ("copy.npz", "direct.onnx", "by-torch.onnx"):
        facts = make_agent(tmp_path / name).facts
        assert (facts.rules, facts.trained_against) == (THREE_WARS, ("cashes-aces",))


@pytest.mark.parametrize("late", [False, True])
def test_agents_in_two_folders_each_play_their_own_helper_or_are_refused(tmp_path, late):
    name = f"helper_{late}"  # the first folder keeps the name for the rest of the process
    at_top = f"import middle_{late} as m\ndef act(obs, masks): return [m.SLOT] * len(obs)"
    inside = f"def act(obs, masks):\n import {name}\n return [{name}.SLOT] * len(obs)"

    def written(folder, slot, agent):
        files = {name: f"SLOT = {slot}", f"middle_{late}": f"from {name} import SLOT"}
        (tmp_path / folder).mkdir()
        for module, text in (files | {"agent": agent}).items():
            (tmp_path / folder / f"{module}.py").write_text(text)
        return f"{tmp_path / folder}/agent.py:act"

    first = make_agent(written("a", 0, inside if late else at_top))
    second = make_agent(written("b", 2, at_top))
    assert [agent.predict(OBS[0])[0] for agent in (first, second)] == [0, 2]
    with pytest.raises(InputError, match=f"another folder has a module '{name}' too"):
        make_agent(written("c", 1, inside))
