"""Our networks and users' modules, written as ONNX, answer as they did."""

import dataclasses

import numpy as np
import pytest
import torch
from models import new_network, with_critic
from own_modules import (
    SHORT_HAND,
    TABLES,
    Attention,
    Gru,
    Lstm,
    Valued,
    answers_of,
    assert_answers_alike,
    expected_of,
    seeded,
)
from playing import global_generators, positions, run_python
from torch import nn

import war_env
from war_env import InputError, Rules, make_agent, policy
from war_env.agents.adapters.onnx.export import export_module
from war_env.agents.base.facts import Facts, ValueMeaning
from war_env.agents.inputs import Inputs
from war_env.engine.rules import resolve_rules

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error")]

NORMALISED = Inputs("memory", last_seen=np.full((1, 135), 3.0))


@pytest.fixture
def exported(tmp_path):
    def exported(agent):
        agent.to_onnx(tmp_path / "agent.onnx")
        return make_agent(tmp_path / "agent.onnx")

    return exported


def untraceable(*values):
    reason = "torch.export fails on it up to 2.9"
    return pytest.param(
        *values, marks=pytest.mark.skipif(torch.__version__ < "2.10", reason=reason)
    )


class BeyondTracing(Lstm):
    def forward(self, obs, state):
        return super().forward(nn.functional.rms_norm(obs.view(len(obs), -1), [50]), state)


@pytest.mark.parametrize("form", [Valued, Gru, Lstm, Attention, untraceable(BeyondTracing)])
def test_a_module_is_exported_in_silence_and_left_as_it_was(form, exported, capfd):
    net = seeded(form)
    if form is Attention:
        net(torch.tensor(TABLES))  # it now holds a result, as in training
    before = global_generators()
    meaning = {} if isinstance(net, Lstm) else {"reward": "outcome", "gamma": 1}
    agent = exported(policy(net, **meaning))
    assert all(part.training for part in net.modules())
    assert global_generators() == before
    assert capfd.readouterr() == ("", "")
    assert (agent.rules, agent.observation) == (Rules(), "table")
    assert agent.critic == (ValueMeaning(**meaning) if meaning else None)
    assert_answers_alike(answers_of(agent), expected_of(net))
    assert b"own_modules" not in agent.model.content


@pytest.mark.parametrize("game", ["arneson", "three-wars"])
def test_the_champions_probabilities_and_values_stay_within_1e_5(game, exported):
    original = make_agent("champion", resolve_rules(None, game))
    agent = exported(original)
    games = positions(original.rules, 0, 1500)
    obs = np.array([each.observe(0, original.observation) for each in games])
    assert np.abs(agent.probabilities(obs) - original.probabilities(obs)).max() < 1e-5
    assert np.abs(agent.value(obs) - original.value(obs)).max() < 1e-5
    assert (agent.rules, agent.observation) == (original.rules, original.observation)
    assert agent.facts == original.facts


@pytest.mark.parametrize(
    ("head", "recurrent"), [("softmax", True), ("masked", False), ("greedy", False)]
)
def test_each_form_of_saved_network_answers_alike(head, recurrent, exported):
    network = with_critic(new_network(None, "table", head, recurrent), "outcome", 0.9)
    original = make_agent(network)
    agent = exported(original)
    assert_answers_alike(answers_of(agent), answers_of(original))
    assert agent.critic == ValueMeaning("outcome", 0.9)


def test_the_options_of_policy_are_kept(exported):
    net = nn.Sequential(seeded(nn.Linear, 50, 3), nn.Softmax(-1)).double()
    original = policy(net, masked=True, probabilities=True, deterministic=True)
    agent = exported(original)
    assert_answers_alike(answers_of(agent), answers_of(original))
    assert agent.probabilities(SHORT_HAND)[2] == 0
    assert agent.deterministic


class Likeliest(nn.Linear):
    def forward(self, obs):
        return super().forward(obs).argmax(1)


def test_each_kind_of_output_is_played_as_it_was(exported):
    layer = seeded(nn.Linear, 50, 3)
    with torch.no_grad():
        probs = layer(torch.tensor(TABLES)).softmax(1).numpy()
    for original, wanted in [
        (policy(nn.Sequential(layer, nn.Softmax(-1))), probs),
        (policy(layer, output="action_values"), np.eye(3)[probs.argmax(1)]),
        (policy(seeded(Likeliest, 50, 3)), np.eye(3)[probs.argmax(1)]),
    ]:
        np.testing.assert_allclose(exported(original).probabilities(TABLES), wanted, atol=1e-5)


def test_the_file_records_what_is_known_of_the_agent_and_no_more(exported):
    agent = exported(policy(seeded(Valued)))
    assert (agent.critic, agent.gives_value) == (None, True)
    network = dataclasses.replace(new_network(), trained_against=("lowest", "poacher"))
    assert exported(make_agent(network)).facts.trained_against == ("lowest", "poacher")


def test_it_plays_without_torch_or_the_modules_source(tmp_path):
    rules = Rules(ranks=4, max_turns=20)
    live = policy(seeded(Gru), rules)
    live.to_onnx(tmp_path / "agent.onnx")
    script = """
        import os, sys, war_env
        def refuse_telemetry(event, about):
            if event == "import" and about[0] == "onnxruntime":
                assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
        sys.addaudithook(refuse_telemetry)
        os.environ.pop("ORT_DISABLE_TELEMETRY")
        agent = war_env.make_agent(".")
        print(war_env.evaluate(agent, "saver", 20, rules=agent.rules).score, "torch" in sys.modules)
    """
    score = war_env.evaluate(live, "saver", 20, rules=rules).score
    assert run_python(script, tmp_path) == f"{score} False\n"


class Broken(Valued):
    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def forward(self, obs):
        return self.fault(*super().forward(obs))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda logits, value: (logits[:, :2], value), r"logits of shape \(7, 3\)"),
        (lambda logits, value: (logits, logits), "7 values"),
        (lambda logits, value: (logits * np.nan, value), "finite logits"),
        (lambda logits, value: (logits, value * np.nan), "NaNs"),
        (lambda logits, value: (logits, value, value), "initial_state"),
        (lambda logits, value: 1 / 0, "ZeroDivisionError"),
        untraceable(
            lambda logits, value: (logits if value.sum() > 0 else -logits, value),
            r"hold it .*py:\d",
        ),
        untraceable(lambda logits, value: (logits + torch.randn_like(logits), value), "random"),
    ],
    ids=range(8),
)
def test_a_module_that_cannot_be_exported_is_refused_with_the_cause(fault, cause, capfd):
    with pytest.raises(InputError, match=f"cannot be exported.*{cause}"):
        export_module(seeded(Broken, fault), Facts(Rules(), "table", "logits"))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (lambda: make_agent("search"), "only a saved network"),
        (lambda: policy(lambda obs: obs[:, :3]), "only a saved network"),
        (lambda: policy(Valued(), normalize=lambda obs: 2 * obs), "normalize="),
        (lambda: make_agent(new_network(), normalize=lambda obs: 2 * obs), "a function"),
        (lambda: make_agent(dataclasses.replace(new_network(), inputs=NORMALISED)), "normalised"),
    ],
    ids=range(5),
)
def test_what_is_more_than_a_network_is_refused_and_nothing_is_written(agent, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        agent().to_onnx(tmp_path / "agent.onnx")
    assert not list(tmp_path.iterdir())
