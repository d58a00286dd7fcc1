"""The solver: its solutions against brute force, what it may know, and what it takes."""

import itertools
import pickle

import numpy as np
import pytest
from models import new_network, with_critic
from plain_war import deck
from playing import rearranged, records_along, run_python

import war_env
from war_env import Game, InputError, Rules, look_ahead, make_agent
from war_env.agents.planning import hands
from war_env.agents.planning.equilibrium import Scratch, solve_turns
from war_env.agents.planning.hands import Ranges
from war_env.agents.planning.worlds import Knowledge
from war_env.envs.vector import WarVectorEnv
from war_env.exact.best_response import needed_detail

SMALL = Rules(ranks=4, suits=2, face_down=1, max_turns=9)
GAMES = pytest.mark.parametrize("rules", [Rules(), Rules.three_wars()], ids=["deck", "three-wars"])


def probs_of(agent, records, seat=0):
    return agent.ask(records, np.arange(len(records)), seat).probs


def ranges_of(records, most):
    ranges, none = Ranges.blank(len(records), most), np.zeros((len(records), 2, 1), np.int64)
    work = np.empty(1, hands.WORKSPACE)
    hands.list_hands(records, np.arange(len(records)), most, none, work, ranges, none.copy())
    return ranges


def test_a_lopsided_game_of_rock_paper_scissors_gets_its_known_equilibrium():
    matrix = np.array([[0, -1, 2], [1, 0, -3], [-2, 3, 0]]) / 10  # solved by 3 : 2 : 1
    ranges, payoffs = Ranges.blank(1, 16), np.zeros((1, 2, 16, 3, 13))
    ranges.hands[0, :, 0], ranges.weights[0, :, 0] = (0x111, 0x222), 1
    ranges.listed[:] = ranges.counts[:] = 1
    payoffs[0, :, 0, :, :3] = matrix
    probs, values = np.full((1, 2, 16, 3), 1 / 3, np.float32), np.empty((1, 2, 16), np.float32)
    solve_turns(ranges, payoffs, 0.003, 400, Scratch.blank(16, 1, 3), probs, values)
    np.testing.assert_allclose(probs[0, :, 0], [[3 / 6, 2 / 6, 1 / 6]] * 2, atol=0.01)
    np.testing.assert_allclose(values[0, :, 0], 0, atol=0.002)


def test_where_few_hands_are_possible_it_lists_them_with_their_probabilities():
    records = records_along(Rules(), range(10), 150)
    ranges = ranges_of(records, 64)
    few = (ranges.listed[:, 1] < 6) & (ranges.listed[:, 0] == 1)
    records, listed, weights = records[few], ranges.hands[few, 1], ranges.weights[few, 1]
    assert (weights[:, 1] > 0).sum() > 20
    worlds = Knowledge(Rules(), records, np.arange(len(records)), 0, 1).sample(1000)
    drawn = worlds._games["seats"]["hand"][:, 1].reshape(len(records), -1, 1)
    assert np.abs((drawn == listed[:, None]).mean(1) - weights).sum(1).mean() < 0.08


def test_a_sample_of_hands_has_every_weight_and_no_card_twice():
    records = records_along(Rules(), [0], 60)
    ranges = ranges_of(records, 8)
    assert ranges.listed[0].tolist() == [8, 8]
    np.testing.assert_allclose(ranges.weights.sum(2), 1, atol=1e-5)
    assert set(np.bitwise_count(ranges.hands[ranges.weights > 0])) == {3}


@pytest.mark.slow
def test_its_value_is_that_of_its_own_play_by_brute_force():
    records, agent = records_along(Rules(), range(2), 120), make_agent("solver")
    records = records[ranges_of(records, 64).listed.max(1) < 3]
    rows, critic = np.arange(len(records)), agent.method.critic
    found, worlds = agent.ask(records, rows, 0), Knowledge(Rules(), records, rows, 0, 1).sample(64)
    replies, q_values = probs_of(agent, worlds._games, 1), np.zeros((len(rows), 3))
    for mine, theirs in itertools.product(range(3), repeat=2):
        after = worlds.step(mine, theirs)
        values = after.rewards + 0.998 * ~after.over * critic.value(after.observe(0, "recall"))
        q_values[:, mine] += (replies[:, theirs] * values).reshape(len(rows), -1).mean(1)
    expected = (found.probs * q_values).sum(1)
    assert len(rows) > 30
    assert np.median(np.abs(found.values - expected)) < 0.005 < 0.05 < expected.std()


@GAMES
@pytest.mark.parametrize("seat", [0, 1])
def test_rearranging_hidden_cards_changes_no_probability(rules, seat):
    records, agent = records_along(rules, [1], 90), make_agent("solver", rules)
    twins, untouched = rearranged(rules, records, seat), records.tobytes()
    assert records["table"]["at_war"].any()
    found = probs_of(agent, records, seat)
    np.testing.assert_array_equal(probs_of(agent, twins, seat), found)
    assert set(found.argmax(1)) == {0, 1, 2}
    assert records.tobytes() == untouched


def test_an_attacker_is_told_exactly_what_it_would_play_with_each_hand():
    records, agent = records_along(Rules(), [2], 45)[::3], make_agent("solver")
    rows = np.arange(len(records))
    worlds = Knowledge(Rules(), records, rows, 0, 1).sample(20)._games
    asked = np.zeros((len(rows), 2, 20), np.int64)
    asked[:, 1] = worlds["seats"]["hand"][:, 1].reshape(len(rows), -1)
    together = agent.solve(1, records, rows, asked)[0][:, 1]
    np.testing.assert_array_equal(together.reshape(-1, 3), probs_of(agent, worlds, 1))


def test_threads_and_batches_change_nothing_and_a_game_replays_alone():
    rules = Rules.three_wars(max_turns=12)
    agent = make_agent("solver", rules, allow_other_rules=True)
    match = {"opponent": "counter", "games": 40, "rules": rules}
    one, two = (war_env.record(agent, num_threads=threads, **match) for threads in (1, 2))
    np.testing.assert_array_equal(one.actions, two.actions)
    game = war_env.replay(pickle.loads(pickle.dumps(agent)), index=31, coach=agent, **match)
    np.testing.assert_array_equal(game.actions, one.actions[one.game == 31])
    assert (game.probabilities[np.arange(game.turns), game.actions] > 0).all()
    assert len(game.coach_values) == game.turns + 1


@pytest.mark.parametrize("hand_size", [1, 2, 5])
def test_on_any_network_with_a_critic_it_is_an_envs_opponent(hand_size):
    rules = Rules(hand_size=hand_size, ranks=4, max_turns=10)
    agent = make_agent(with_critic(new_network(rules), "outcome"), name="mine")
    solver = make_agent(agent, solve=True)
    assert (solver.name, solver.rules) == ("solver on mine", rules)
    records = records_along(rules, range(5), 10)
    probs, held = probs_of(solver, records), records["table"]["held"][:, :1]
    np.testing.assert_allclose(probs.sum(1), 1, atol=1e-5)
    assert not probs[np.arange(hand_size) >= held].any()
    env = WarVectorEnv(6, [solver, "saver"], rules)
    env.reset(seed=0)
    assert sum(env.step(np.zeros(6, int))[2].sum() for _ in range(40)) >= 12


@pytest.mark.slow
def test_with_one_turn_to_play_it_is_near_the_equilibrium_whatever_its_network():
    rules = Rules(ranks=4, suits=1, hand_size=2, face_down=0, max_turns=1)
    network = with_critic(new_network(rules), "outcome")
    assert war_env.best_response(network, rules).score > 0.55
    assert war_env.best_response(make_agent(network, solve=True), rules).score < 0.52


@pytest.mark.parametrize(
    ("rules", "temperature"),
    [
        (Rules(), 0.001),
        (Rules(max_turns=None), 0.001),
        (Rules(max_turns=30), 0.01),
        (Rules.three_wars(), 0.004),
        (Rules.tiny(), 0.1),
        (Rules.tiny(max_turns=1), 0.1),
    ],
)
def test_a_shorter_game_is_solved_nearer_to_the_prior(rules, temperature):
    solver = make_agent(with_critic(new_network(rules), "outcome"), solve=True)
    assert solver.method.temperature == pytest.approx(temperature)


@pytest.mark.slow
def test_with_the_same_critic_the_look_ahead_gains_far_less_on_it_than_on_its_network():
    records, network = records_along(Rules(), range(3), 100), make_agent("champion-v1")
    rows = np.arange(len(records))

    def both_seats(target):
        attacker = look_ahead(target, critic=network, deals=32)
        return sum(attacker.ask(records, rows, seat).values.mean() for seat in (0, 1))

    solver = make_agent(network, solve=True)
    own = sum(solver.ask(records, rows, seat).values.mean() for seat in (0, 1))
    assert both_seats(solver) - own < 0.5 * (both_seats(network) - own)


def test_exact_results_tell_its_seats_apart_since_its_play_does():
    agent, cards, gaps = make_agent("champion-v1", solve=True), deck(Rules()), []
    for seed in range(20):
        deal = np.random.default_rng(seed).permutation(cards).reshape(2, -1).tolist()
        first, second = Game(seed=0, deal=deal), Game(seed=0, deal=deal[::-1])
        gaps.append(agent.probabilities(first, 0) - agent.probabilities(second, 1))
    assert np.abs(gaps).max() > 1e-5
    assert needed_detail(Rules(), agent).seats


@GAMES
def test_it_has_champion_v2s_policy_and_a_critic_of_its_own(rules):
    own, champion = make_agent("solver", rules).method.critic, make_agent("champion-v2", rules)
    obs = np.array([Game(rules, seed=seed).observe(0, "recall") for seed in range(20)])
    np.testing.assert_array_equal(own.probabilities(obs), champion.probabilities(obs))
    assert 0 < np.abs(own.value(obs) - champion.value(obs)).mean() < 0.1


def test_it_gives_probabilities_for_a_seat_of_a_game():
    game, agent = Game(seed=0), make_agent("solver")
    np.testing.assert_array_equal(agent.probabilities(game, 1), probs_of(agent, game.records, 1)[0])
    greedy = make_agent(agent, deterministic=True, solve=True).probabilities(game, 1)
    assert greedy[agent.probabilities(game, 1).argmax()] == 1
    for wrong, message in (
        ((game.observe(0),), "more than an observation"),
        ((game, 2), "seat must be"),
        ((Game(Rules.three_wars(), seed=0),), "other rules"),
    ):
        with pytest.raises(InputError, match=message):
            agent.probabilities(*wrong)


@pytest.mark.slow
def test_it_needs_no_torch(tmp_path):
    source = """
        import sys, war_env
        print(war_env.evaluate("solver", "highest", 2).games, "torch" in sys.modules)
    """
    assert run_python(source, tmp_path) == "2 False\n"


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("champion-v0", {"solve": True}, "'champion-v0' has no critic.*war-env train"),
        ("saver", {"solve": True}, "'saver' has no critic.*war-env train"),
        ("solver", {"rules": SMALL}, "'solver' was made for other rules.*war-env train.*solve="),
        ("solver", {"rules": {"hand_size": 2}, "allow_other_rules": True}, "war-env train"),
        ("champion", {"solve": "maybe"}, "solve must be"),
    ],
)
def test_what_cannot_work_is_refused_with_what_to_train(spec, options, message):
    with pytest.raises(InputError, match=message):
        make_agent(spec, **options)
