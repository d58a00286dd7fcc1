"""`ask`: the probabilities by which an agent plays."""

import numpy as np
import own_agents
import pytest
from models import new_network
from playing import global_generators

from war_env import AgentError, Game, make_agent
from war_env.agents.base import PolicyAgent

GAMES = np.concatenate([Game(seed=seed).records for seed in range(4)])
OBS = np.array([Game(seed=seed).observe(1) for seed in range(4)])
ROWS = np.array([1, 3])


class Uniform:
    def predict(self, obs, deterministic=False):
        np.random.random()
        return np.zeros(len(obs), int), None

    def probabilities(self, obs):
        return np.full((len(obs), 3), 1 / 3)


@pytest.mark.parametrize("spec", ["random", "saver", "counter", new_network()], ids=range(4))
def test_it_gives_what_probabilities_gives(spec):
    agent = make_agent(spec)
    assert (agent.gives_probabilities, agent.carries_state) == (True, False)
    assert np.array_equal(agent.ask(GAMES, ROWS, 1).probs, agent.probabilities(OBS[ROWS]))


def test_without_probabilities_all_is_on_the_choice_and_the_state_is_carried():
    agent, carry = make_agent(own_agents.Cycler), None
    assert (agent.gives_probabilities, agent.carries_state) == (False, True)
    game = Game(seed=0)
    for slot in range(3):
        probs, carry, _ = agent.ask(game.records, np.arange(1), 1, carry)
        assert probs.tolist() == [np.eye(3)[slot].tolist()]
        game.step(0, slot)


def test_finding_out_what_an_object_gives_leaves_the_global_generators_alone():
    agent, before = make_agent(Uniform), global_generators()
    assert agent.gives_probabilities
    assert global_generators() == before


def test_an_object_that_edits_its_input_is_not_taken_to_sample():
    class Editing(Uniform):
        def predict(self, obs, deterministic=False):
            obs += 1
            return obs[:, 0].astype(int) % 3, None

    probs = make_agent(Editing, deterministic=True).ask(GAMES, ROWS, 1).probs
    assert probs.tolist() == [[0, 0, 1]] * 2


def test_a_subclass_whose_probabilities_do_not_add_up_is_refused():
    class Careless(PolicyAgent):
        def distribution(self, batch, state):
            return np.ones(batch.masks.shape), state

    with pytest.raises(AgentError, match="'mine' gave probabilities that do not add up to 1"):
        Careless("mine", Game().rules).ask(GAMES, ROWS, 1)
