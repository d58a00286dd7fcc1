"""`evaluate`: paired deals, repeatable results, and what it refuses."""

import random
import tracemalloc

import numpy as np
import pytest

from war_env import AgentError, InputError, Rules, evaluate, make_agent
from war_env.agents.network import Network
from war_env.arena.match import CHUNK
from war_env.engine.layout import observation_size

SHORT = Rules.three_wars()


def network(rules, observation="table"):
    weights = np.random.default_rng(0).normal(0, 0.2, (observation_size(rules, observation), 3))
    return Network(((weights.astype("f4"), np.zeros(3, "f4")),), "Tanh", "softmax", rules=rules)


def test_counts_agree_with_the_games():
    match = evaluate("lowest", "random", 1101, rules={"max_turns": 300}, per_game=True)
    assert match.games == len(match.results) == len(match.turns) == 1102
    assert [match.losses, match.draws, match.wins] == np.bincount(match.results + 1).tolist()
    assert match.score == pytest.approx((match.results.mean() + 1) / 2)
    assert match.mean_turns == pytest.approx(match.turns.mean())
    assert match.pair_counts == tuple(np.bincount(match.results.reshape(-1, 2).sum(1) + 2))
    assert (match.turns > 310).sum() < match.at_limit <= (match.turns >= 300).sum()
    assert match.interval[0] < match.score < match.interval[1]


def test_each_deal_is_played_from_both_seats():
    match = evaluate("saver", "saver", 200, rules={"pickup": "taker_first"}, per_game=True)
    assert match.wins > 50
    assert np.array_equal(match.results[::2], -match.results[1::2])
    assert np.array_equal(match.turns[::2], match.turns[1::2])


def test_a_swapped_match_is_the_opponents_view():
    rules = {"pickup": "taker_first", "max_turns": 100}
    match = evaluate("saver", "steady", 200, rules=rules)
    assert match.swapped() == evaluate("steady", "saver", 200, rules=rules)


@pytest.mark.slow
@pytest.mark.parametrize(
    "agent",
    ["random", network(SHORT), lambda obs, masks: np.random.randint(3, size=len(obs))],
    ids=["heuristic", "network", "global generator"],
)
def test_the_seed_alone_decides_for_agents_that_sample(agent):
    def results(seed, threads):
        np.random.seed(threads)
        random.seed(threads)
        options = {"per_game": True, "num_threads": threads}
        return evaluate(agent, "random", 4 * CHUNK + 2, seed, SHORT, **options).results

    assert np.array_equal(results(1, 1), results(1, 3))
    assert not np.array_equal(results(1, 1), results(2, 1))


def test_a_policy_samples_unless_deterministic():
    policy = network(SHORT)

    def likeliest(obs, masks):
        return make_agent(policy).probabilities(obs).argmax(1)

    def turns(agent, **options):
        return evaluate(agent, "saver", 100, rules=SHORT, per_game=True, **options).turns.tolist()

    assert turns(policy, deterministic=True) == turns(likeliest) != turns(policy)


def test_other_rules_need_permission_and_other_spaces_are_refused():
    with pytest.raises(InputError, match=r"other rules \(wars_to_win=3"):
        evaluate(network(SHORT), "saver", 2, rules=Rules())
    assert evaluate(network(SHORT), "saver", 2, 0, Rules(), allow_other_rules=True).rules == Rules()
    with pytest.raises(InputError, match="do not fit"):
        evaluate(network(SHORT), "saver", 2, rules={"hand_size": 4}, allow_other_rules=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": {"max_turns": None}}, "need not end"),
        ({"games": 0}, "games must be"),
        ({"games": 2.5}, "games must be"),
        ({"games": 10**23}, "games must be a whole number from 1 to 1000000000"),
        ({"games": 10**9, "per_game": True}, "per_game keeps at most 100,000,000"),
        ({"seed": -1}, "seed must be"),
        ({"num_threads": 0}, "num_threads must be"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        evaluate("saver", "random", **options)


def test_a_failing_agent_is_named():
    def wild(obs, masks):
        return np.full(len(obs), 7)

    with pytest.raises(AgentError, match=r"'wild'.*not 7"):
        evaluate(wild, "saver", 2)


def test_progress_rises_to_the_total():
    seen = []
    evaluate("saver", "random", 2 * CHUNK + 1, rules=SHORT, progress=lambda *at: seen.append(at))
    assert seen == [(2 * CHUNK, 2 * CHUNK + 2), (2 * CHUNK + 2, 2 * CHUNK + 2)]


def test_memory_does_not_grow_with_games():
    def peak(games):
        tracemalloc.start()
        evaluate("saver", "random", games, rules={"max_turns": 1}, num_threads=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)
    assert peak(200_000) < peak(10_000) + 100_000
