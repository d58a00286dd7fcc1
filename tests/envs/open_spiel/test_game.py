"""The OpenSpiel game, under OpenSpiel's own checks and its own best response."""

import copy
import pickle
import random
import re

import numpy as np
import pyspiel
import pytest
from open_spiel.python import rl_environment
from open_spiel.python.algorithms import ismcts, mcts, outcome_sampling_mccfr
from open_spiel.python.algorithms.exploitability import exploitability
from open_spiel.python.observation import make_observation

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


def test_a_policy_refuses_a_state_of_another_game():
    state = next(states_of(load(**SIX), 0))
    with pytest.raises(InputError, match="other rules"):
        AgentPolicy(load(**FOUR), "saver").action_probabilities(state)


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


def states_of(game, seed):
    """Each state of one random game at which a seat is to choose."""
    state, generator = game.new_initial_state(), random.Random(seed)
    while not state.is_terminal():
        if state.is_chance_node():
            state.apply_action(generator.choices(*zip(*state.chance_outcomes(), strict=True))[0])
        else:
            yield state.clone()
            state.apply_action(generator.choice(state.legal_actions()))


def told(state, seat):
    return (
        state.information_state_string(seat),
        state.information_state_tensor(seat),
        state.observation_string(seat),
        state.current_player(),
    )


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_of_a_game_a_state_or_a_policy_plays_on(copied):
    game = load(**FOUR, wars_to_win=0)
    twin = copied(game)
    assert (str(twin), twin.rules) == (str(game), game.rules)
    assert list(map(str, states_of(twin, 0))) == list(map(str, states_of(game, 0)))
    policy = AgentPolicy(game, "steady")
    for state in states_of(game, 0):
        assert told(copied(state), 0) == told(state, 0)
        assert str(copied(state).child(0)) == str(state.child(0))
        assert copied(state).resample_from_infostate(0, random.random).position.rules == game.rules
        assert copied(policy).action_probabilities(state) == policy.action_probabilities(state)


@pytest.mark.parametrize("private", ["NONE", "ALL_PLAYERS"])
def test_a_view_that_is_no_seats_has_no_observer(private):
    view = pyspiel.IIGObservationType(
        perfect_recall=False, private_info=getattr(pyspiel.PrivateInfoType, private)
    )
    assert make_observation(load(**SIX), view) is None
    with pytest.raises(InputError, match="no parameters"):
        make_observation(load(**SIX), params={"colour": 1})


def test_rl_environment_takes_the_game_as_a_preset():
    env = rl_environment.Environment("war_env_arneson", preset="tiny", max_turns=2)
    assert env.game.rules == Rules.tiny(max_turns=2)
    step = env.reset()
    while not step.last():
        step = env.step([0])
    assert step.rewards == env.get_state.returns()
    with pytest.raises(InputError, match="another name for game"):
        load(game="classic", preset="tiny")


@pytest.mark.slow
@pytest.mark.parametrize("observation", ["table", "memory", "recall"])
def test_a_seats_observations_and_slots_tell_apart_its_information_states(observation):
    game, stories = load(**SIX, observation=observation), {}
    for seed in range(100):
        seen = [(0,), (1,)]
        for state in states_of(game, seed):
            seat = state.current_player()
            story = state.information_state_string()
            seen[seat] += (state.observation_string(), *re.findall(r"slot \d", story)[-1:])
            assert stories.setdefault(seen[seat], story) == story
    assert len(set(stories.values())) == len(stories)


@pytest.mark.slow
@pytest.mark.parametrize(
    "parameters",
    [
        {"max_turns": 40},
        {"ranks": 3, "max_turns": 30, "observation": "recall"},
        {"game": "classic", "ranks": 4, "max_turns": 20},
    ],
)
def test_a_resampled_state_is_the_same_to_its_seat_and_keeps_no_secret(parameters):
    game, uniform = load(**parameters), random.Random(0).random
    for state in states_of(game, 1):
        for seat in (0, 1):
            guess = state.resample_from_infostate(seat, uniform)
            assert told(guess, seat) == told(state, seat)
            # Nothing of the truth is left, so a guess from a guess is the guess from the truth.
            first, second = (
                each.resample_from_infostate(seat, random.Random(2).random)
                for each in (state, guess)
            )
            assert (str(first), first.history()) == (str(second), second.history())
            assert told(first, 1 - seat) == told(second, 1 - seat)
    with pytest.raises(InputError, match="chance is to move"):
        game.new_initial_state().resample_from_infostate(0, uniform)


def test_seat_1_guesses_every_hand_and_slot_of_seat_0():
    game, uniform = load(**SIX, observation="memory"), random.Random(0).random
    state = next(states_of(game, 0)).child(0)
    guesses = (state.resample_from_infostate(1, uniform) for _ in range(200))
    assert len({guess.information_state_string(0) for guess in guesses}) == 6 * 2


@pytest.mark.slow
@pytest.mark.parametrize("parameters", [{"max_turns": 5}, FOUR])
def test_is_mcts_plays(parameters):
    game, generator = load(**parameters), np.random.RandomState(0)
    rollouts = mcts.RandomRolloutEvaluator(random_state=generator)
    bot = ismcts.ISMCTSBot(game, rollouts, 2.0, 20, random_state=generator)
    for state in states_of(game, 0):
        assert bot.step(state) in state.legal_actions()


@pytest.mark.slow
def test_outcome_sampling_runs_on_the_full_deck_at_the_documented_limit():
    solver = outcome_sampling_mccfr.OutcomeSamplingSolver(load(max_turns=100))
    with np.errstate(all="raise"):
        solver.iteration()
    first = next(iter(solver._infostates.values()))
    assert np.isfinite(first).all()
