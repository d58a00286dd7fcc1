"""Modules with a value or a state, live and exported, wherever an agent plays."""

import copy

import numpy as np
import pytest
import torch
from own_modules import (
    TABLES,
    Gru,
    Lstm,
    Valued,
    answers_of,
    assert_answers_alike,
    expected_of,
    seeded,
)

import war_env
from war_env import AgentError, InputError, Rules, make_agent, policy
from war_env.engine.batch import ONLY_ROW
from war_env.envs.vector import WarVectorEnv

pytestmark = pytest.mark.filterwarnings("error")

SHORT = Rules(max_turns=5)  # too few turns for a hand to run short
LEAD = {"reward": "lead", "gamma": 0.998}


@pytest.fixture(params=["live", pytest.param("exported", marks=pytest.mark.slow)])
def agent_of(request, tmp_path):
    def agent_of(net, **options):
        agent = policy(net, SHORT, **options)
        if request.param == "live":
            return agent
        agent.to_onnx(tmp_path / "agent.onnx")
        return make_agent(tmp_path)

    return agent_of


class Cycler(torch.nn.Module):
    """It plays slot 0, 1, 2, 0... from each game's start, and its value counts the turns."""

    def initial_state(self, n):
        return {"slot": torch.eye(3)[[0] * n], "turns": [torch.zeros(n, dtype=torch.int64)]}

    def forward(self, obs, state):
        slot, turns = state["slot"], state["turns"][0]
        return (
            99 * slot + obs[:, :3],
            turns.float(),
            {"turns": [turns + 1], "slot": slot.roll(1, 1)},
        )


@pytest.mark.parametrize("form", [Valued, Gru, Lstm])
def test_a_module_gives_its_value_and_starts_each_game_from_its_initial_state(form):
    agent = policy(seeded(form), **LEAD if form is not Lstm else {})
    assert (agent.observation, agent.carries_state) == ("table", form is not Valued)
    assert_answers_alike(answers_of(agent), expected_of(seeded(form)))


def test_the_value_of_one_game_may_have_lost_its_axis():
    agent = policy(seeded(Gru))
    assert agent.value(TABLES[0]) == pytest.approx(agent.value(TABLES)[0], abs=1e-6)


def test_a_module_without_a_value_has_no_critic():
    with pytest.raises(InputError, match="has no critic"):
        policy(Lstm()).value(TABLES)


def test_asked_about_a_game_it_follows_it_and_leaves_the_last_carry_alone(agent_of):
    agent, game, carry = agent_of(Cycler(), **LEAD), war_env.Game(SHORT, 0), None
    for turn in range(4):
        agent.ask(game.records, ONLY_ROW, 0, carry)
        probs, carry, values = agent.ask(game.records, ONLY_ROW, 0, carry)
        assert (probs.argmax(), values.tolist()) == (turn % 3, [turn])
        game.step(0, 0)


def test_it_is_recorded_and_replayed_with_its_state(agent_of):
    agent = agent_of(Cycler())
    data = war_env.record(agent, "saver", 6, rules=SHORT)
    turns = np.arange(len(data)) - np.searchsorted(data.game, data.game)
    assert (data.actions == turns % 3).all()
    replay = war_env.replay(agent, "saver", 6, rules=SHORT, coach=agent)
    for probs in (replay.probabilities, replay.coach_probabilities):
        assert probs.argmax(1).tolist() == replay.actions.tolist() == [0, 1, 2, 0, 1]


def test_as_one_of_several_opponents_it_keeps_a_state_for_each_game(agent_of):
    agent = agent_of(Cycler())
    envs = WarVectorEnv(16, rules=SHORT, opponent=[agent, "random"], autoreset_mode="SameStep")
    envs.reset(seed=0)
    turns, met = np.zeros(16, np.int64), 0
    for step in range(60):
        envs = copy.deepcopy(envs) if step == 30 else envs
        *_, ended, cut, info = envs.step(np.zeros(16, np.int64))
        own = (info["opponent_index"] == 0) & ~ended & ~cut
        assert (info["opponent_action"][own] == turns[own] % 3).all()
        turns, met = (turns + 1) * ~(ended | cut), met + own.sum()
    assert met > 100


@pytest.mark.slow
def test_the_look_ahead_attacks_it_and_takes_its_critic(agent_of):
    net = seeded(Valued)
    agent, same = agent_of(net), policy(lambda obs: net(obs)[0], observation="table")
    records = war_env.Game(SHORT, 0).records
    *found, wanted = (
        war_env.look_ahead(target, SHORT, critic, prior=same, **LEAD)
        .ask(records, ONLY_ROW, 0)
        .values
        for target, critic in ((agent, agent), (agent, net), (same, lambda obs: net(obs)[1]))
    )
    np.testing.assert_allclose(found, [wanted] * 2, atol=1e-4)
    with pytest.raises(InputError, match=r"carries a state.*cannot be the critic"):
        war_env.look_ahead(agent, SHORT, agent_of(Gru()))
    with pytest.raises(InputError, match="carries a state"):
        war_env.look_ahead(agent_of(Gru()), SHORT, net)


@pytest.mark.parametrize(
    ("method", "replacement", "cause"),
    [
        ("initial_state", lambda n: torch.zeros(8), "one axis of length n"),
        ("initial_state", lambda n: None, "must give tensors"),
        ("forward", lambda obs, state: obs[:, :3], r"expected \(logits, value, state\)"),
        ("forward", lambda obs, state: (obs[:, :3], obs[:, 0]), "a state like initial_state"),
        ("forward", lambda obs, state: (obs[:, :3], state[:1]), "a state for \\d+ games"),
    ],
    ids=range(5),
)
def test_a_wrong_state_says_what_was_expected(method, replacement, cause):
    net = Gru()
    setattr(net, method, replacement)
    with pytest.raises(AgentError, match=f"'Gru'.*{cause}"):
        policy(net).predict(TABLES[:2])
