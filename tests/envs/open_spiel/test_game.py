"""The OpenSpiel game, under OpenSpiel's own checks and its own best response."""

import random

import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms.exploitability import exploitability

from war_env import InputError, Rules, best_response, solve
from war_env.envs.open_spiel import AgentPolicy

SIX = {"game": "tiny", "ranks": 3, "hand_size": 2, "max_turns": 2}
FOUR = {"game": "tiny", "ranks": 2, "hand_size": 2, "max_turns": 4, "observation": "memory"}


def load(**parameters):
    return pyspiel.load_game("war_env_arneson", parameters)


def score_against(policy):
    return 0.5 + exploitability(policy.game, policy) / 2


@pytest.mark.parametrize(
    ("parameters", "games"),
    [
        ({"max_turns": 100}, 1),
        ({"game": "three-wars", "observation": "memory", "max_turns": 30}, 1),
        ({"game": "tiny"}, 10),
        ({"game": "classic", "ranks": 3, "max_turns": 10, "repeat_tie": "full_war"}, 5),
        (FOUR | {"hand_size": 5, "pickup": "seat_order"}, 5),
    ],
)
def test_random_simulation(parameters, games):
    pyspiel.random_sim_test(load(**parameters), num_sims=games, serialize=True, verbose=False)


def test_parameters_are_rules_and_survive_as_a_string():
    game = load(game="three-wars", wars_to_win=0, face_down=0, pickup="loser_first")
    assert game.rules == Rules(max_turns=300, face_down=0, pickup="loser_first")
    assert pyspiel.load_game(str(game)).rules == game.rules
    assert load().rules == Rules()


@pytest.mark.parametrize("bad", [{"ranks": 14}, {"max_turns": 10**9}, {"observation": "all"}])
def test_a_bad_parameter_is_refused_by_name(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        load(**bad)


@pytest.mark.slow
def test_the_compiled_best_response_to_uniform_play_is_ours_to_random():
    game = load(**SIX)
    theirs = 0.5 + pyspiel.exploitability(game, pyspiel.UniformRandomPolicy(game)) / 2
    assert theirs == pytest.approx(best_response("random", game.rules).score, abs=1e-9)


@pytest.mark.slow
def test_a_solution_is_one_for_open_spiel_too():
    game = load(**SIX, pickup="seat_order")
    solution = solve(game.rules, iterations=3)
    theirs = score_against(AgentPolicy(game, solution.agent))
    assert theirs == pytest.approx(solution.best_response_score, abs=1e-6)


@pytest.mark.slow
def test_an_agent_that_reads_the_memory_needs_suits():
    game = load(**FOUR)
    theirs = score_against(AgentPolicy(game, "counter"))
    assert theirs == pytest.approx(best_response("counter", game.rules).score_picking_suits)
    with pytest.raises(InputError, match="depends on suits"):
        AgentPolicy(load(**SIX), "counter")


@pytest.mark.slow
def test_a_seat_is_told_the_same_exactly_when_it_has_seen_the_same():
    game, generator = load(**SIX, observation="memory"), random.Random(0)
    told = {}
    for _ in range(300):
        state = game.new_initial_state()
        while not state.is_terminal():
            if (seat := state.current_player()) >= 0:
                observation = state.observation_tensor(seat)
                assert np.array_equal(observation, state.position.game().observe(seat))
                given = tuple(state.information_state_tensor(seat)), tuple(observation)
                assert told.setdefault(state.information_state_string(seat), given) == given
            state.apply_action(generator.choice(state.legal_actions()))
    assert len({tensor for tensor, _ in told.values()}) == len(told)
    assert sum(story.count("[") == 1 for story in told) == 2 * 15  # a seat and two of six cards


def test_an_illegal_action_changes_nothing():
    state = load(**SIX).new_initial_state()
    while not state.is_terminal():
        before = str(state)
        with pytest.raises(InputError):
            state.apply_action(7)
        assert str(state) == before
        state.apply_action(state.legal_actions()[0])
