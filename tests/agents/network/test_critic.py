"""A network's critic: its values, its place in the file, and the champion's."""

import dataclasses

import numpy as np
import pytest
from models import new_network, with_critic
from playing import records_along

import war_env
from war_env import Game, InputError, Rules, make_agent
from war_env.agents.network import Critic

NETWORK = with_critic(new_network(Rules()))


def test_a_saved_critic_gives_its_layers_value_and_keeps_its_meaning(tmp_path):
    NETWORK.save(tmp_path / "agent.npz")
    agent, records = make_agent(tmp_path), records_along(Rules(), [0], 30)
    obs = np.array([Game.from_records(Rules(), each).observe(1) for each in records[:, None]])
    (weights, biases), (last, bias) = NETWORK.critic.dense
    expected = (np.maximum(obs @ weights + biases, 0) @ last + bias)[:, 0]
    np.testing.assert_allclose(agent.value(obs), expected, atol=1e-5)
    np.testing.assert_allclose(agent.ask(records, np.arange(31), 1).values, expected, atol=1e-5)
    assert agent.value(obs[3]).shape == ()
    critic = agent.network.critic
    assert (critic.reward, critic.gamma, critic.opponents) == ("lead", 0.9, ("saver",))


@pytest.mark.parametrize("spec", ["champion-v0", "saver", "search", new_network()])
def test_an_agent_without_one_says_which_have(spec):
    with pytest.raises(InputError, match=r"has no critic.*champion-v1 has one.*muon-ppo"):
        make_agent(spec).value(Game(seed=0).observe(0))


def test_a_critic_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match="does not take the policy's input"):
        dataclasses.replace(new_network(observation="table"), critic=NETWORK.critic)
    with pytest.raises(InputError, match="one output"):
        Critic(NETWORK.dense, "lead", 0.9)
    with pytest.raises(InputError, match="gamma"):
        Critic(NETWORK.critic.dense, "lead", 2)


@pytest.mark.parametrize("rules", [Rules(), Rules.three_wars()], ids=["deck", "three-wars"])
def test_the_champions_critic_tells_who_wins_its_games_against_itself(rules):
    champion = make_agent("champion-v1", rules)
    games = war_env.record(champion, champion, 200, rules=rules)
    results = games.rewards[games.terminals][games.game]
    view = war_env.decode(games.observations, rules)
    counts = view.wars_won / 3 if rules.wars_to_win else view.pile_sizes / 52
    lead = counts[:, 0] - counts[:, 1]
    outlook = lead + champion.value(games.observations)
    assert np.mean((outlook - results) ** 2) < np.mean((lead - results) ** 2) - 0.01
    assert abs(outlook[np.diff(games.game, prepend=-1) > 0].mean()) < 0.1
