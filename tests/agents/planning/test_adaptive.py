"""`adaptive`: what it may know, when it leaves the equilibrium, and which tools can follow it."""

import pickle

import numpy as np
import pytest
from playing import rearranged

import war_env
from war_env import Game, InputError, Rules, look_ahead, make_agent
from war_env.agents.planning.outcomes import Beliefs
from war_env.agents.planning.worlds import Knowledge
from war_env.envs.vector import WarVectorEnv


def turns_against(opponent, turns, rules=None, games=6):
    """Each turn's games, with the carry that `adaptive` brings to it in seat 0."""
    agent, env = make_agent("adaptive", rules), WarVectorEnv(games, opponent, rules)
    env.reset(seed=0)
    carry = None
    for _ in range(turns):
        records = np.concatenate([game.records for game in env.games])
        rows = np.flatnonzero([not game.over for game in env.games])
        yield agent, records, rows, carry
        actions = np.zeros(games, np.int64)
        actions[rows], carry = agent.choose(records, rows, 0, carry)
        env.step(actions)


def as_bytes(carry):
    states, beliefs = carry
    return [part.tobytes() for part in (*(states[name] for name in states.dtype.names), *beliefs)]


def priors_share(opponent, turns=80):
    """Its mean over the second half of those turns."""
    played = list(turns_against(opponent, turns, games=16))[turns // 2 :]
    return np.mean([states["shares"][rows, 1].mean() for _, _, rows, (states, _) in played])


@pytest.mark.parametrize("rules", [Rules(), Rules.three_wars()], ids=["deck", "three-wars"])
def test_hidden_cards_change_no_probability_and_its_own_hand_no_state(rules):
    for agent, records, rows, carry in list(turns_against("saver", 40, rules))[::3]:
        kept = carry and as_bytes(carry)
        probs, state, _ = agent.ask(records, rows, 0, carry)
        twins = agent.ask(rearranged(rules, records, 0), rows, 0, carry)
        np.testing.assert_array_equal(twins.probs, probs)
        other_hands = agent.ask(rearranged(rules, records, 1), rows, 0, carry)
        assert as_bytes(other_hands.carry) == as_bytes(state)
        assert kept == (carry and as_bytes(carry))


def test_with_no_weight_on_the_other_candidates_it_is_the_solver_but_for_its_beliefs():
    *_, (agent, records, rows, (states, beliefs)) = turns_against("champion", 60, games=16)
    states["weights"][:, 1:], states["suspicion"] = 0, 30
    blank = Beliefs(*map(np.zeros_like, beliefs))
    wanted = make_agent("solver").ask(records, rows, 0).probs
    np.testing.assert_allclose(
        agent.ask(records, rows, 0, (states, blank)).probs, wanted, atol=1e-6
    )
    assert np.abs(agent.ask(records, rows, 0, (states, beliefs)).probs - wanted).max() > 0.02


@pytest.mark.slow
def test_the_prior_takes_over_against_a_habit_but_not_against_an_attack_behind_that_habit():
    assert priors_share("saver") > 0.6
    assert priors_share(look_ahead("adaptive", prior="saver", temperature=0.003)) < 0.4


@pytest.mark.slow
def test_it_learns_a_fixed_opponent_and_forgets_it_with_the_game():
    *_, (agent, records, rows, carry) = turns_against("saver", 90, games=24)
    states = carry[0][records["table"]["turns"] == 89]
    assert (states["by_slot"][:, 0, 0].argmax(1) == 0).all()  # its lowest card, in peace
    new = np.concatenate([Game(seed=seed).records for seed in range(len(records))])
    stale, fresh = (agent.ask(new, rows, 0, each).probs for each in (carry, None))
    np.testing.assert_array_equal(stale, fresh)


@pytest.mark.slow
def test_its_response_gains_weight_against_a_fixed_opponent():
    *_, (_, records, _, (states, _)) = turns_against("saver", 90, games=256)
    weights = states["weights"][records["table"]["turns"] == 89, 2]
    assert np.median(weights) > 1.5 * 0.3  # its first weight


def test_an_attacker_follows_its_state_and_is_told_what_it_would_play_with_each_hand():
    attacker, believed = look_ahead("adaptive"), None
    for agent, records, rows, carry in turns_against("saver", 25):
        before, believed = believed, attacker.ask(records, rows, 1, believed).carry
        own = agent.ask(records, rows, 0, carry).carry
    assert as_bytes(believed[1]) == as_bytes(own)
    worlds = Knowledge(Rules(), records, rows, 1, 1).sample(5)._games
    asked = np.zeros((len(rows), 2, 5), np.int64)
    asked[:, 0] = worlds["seats"]["hand"][:, 0].reshape(len(rows), -1)
    told = agent.solve(1, records, rows, asked, agent.adapting(records, 0, before[1])[0])[0][:, 0]
    games = rows.repeat(5)
    seats = (2 * games[:, None] + [0, 1]).ravel()
    repeated = carry[0][games], Beliefs(*(part[seats] for part in carry[1]))
    played = agent.ask(worlds, np.arange(len(worlds)), 0, repeated).probs
    np.testing.assert_array_equal(told.reshape(-1, 3), played)


def test_threads_and_batches_change_nothing_and_a_game_replays():
    rules = Rules.three_wars(max_turns=12)
    agent = make_agent("adaptive", rules, allow_other_rules=True)
    match = {"opponent": "counter", "games": 40, "rules": rules}
    one, two = (war_env.record(agent, num_threads=threads, **match) for threads in (1, 2))
    np.testing.assert_array_equal(one.actions, two.actions)
    game = war_env.replay(pickle.loads(pickle.dumps(agent)), index=31, coach=agent, **match)
    np.testing.assert_array_equal(game.actions, one.actions[one.game == 31])
    assert (game.probabilities[np.arange(game.turns), game.actions] > 0).all()


def test_it_stands_on_any_agent_with_a_critic_and_else_says_what_to_train():
    own = make_agent("champion-v1", solve="adaptive")
    assert (own.name, own.carries_state) == ("adaptive on champion-v1", True)
    with pytest.raises(InputError, match=r"other rules.*war-env train.*solve='adaptive'"):
        make_agent("adaptive", Rules.tiny())


def test_a_tool_that_cannot_follow_its_state_points_to_the_solver():
    agent = make_agent("adaptive", Rules.tiny(), allow_other_rules=True)
    for tool in (lambda: war_env.best_response(agent), lambda: agent.probabilities(Game())):
        with pytest.raises(InputError, match="'solver'"):
            tool()
