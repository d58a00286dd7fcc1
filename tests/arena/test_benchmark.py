"""`benchmark` from Python."""

import itertools

import numpy as np
import pytest

import war_env
from war_env import InputError, Rules, benchmark, evaluate

SHORT = Rules.three_wars()


@pytest.fixture(scope="module")
def result():
    return benchmark(["lowest", "saver", "random"], 1101, 3, {"max_turns": 400})


def test_a_cell_is_the_evaluation_with_the_same_seed(result):
    match = evaluate("lowest", "random", 1101, 3, {"max_turns": 400})
    assert result.games == 1102
    assert result.matchups["lowest", "random"] == match
    assert result.scores[0, 2] == match.score
    assert np.array_equal(np.isnan(result.scores), np.eye(3))
    assert np.nan_to_num(result.scores + result.scores.T, nan=1) == pytest.approx(1)


def test_standings_summarise_the_matchups(result):
    best = result.standings[0]
    matches = [result.matchups["saver", other] for other in ("lowest", "random")]
    worst = min(matches, key=lambda match: match.score)
    assert best.name == "saver"
    assert (best.worst_opponent, best.worst_score) == (worst.opponent, worst.score)
    assert best.mean_turns == pytest.approx(np.mean([match.mean_turns for match in matches]))
    assert best.limit_share == pytest.approx(sum(match.at_limit for match in matches) / 2204)
    assert sum(result.ratings.values()) == pytest.approx(0, abs=0.01)


def test_two_agents_ratings_and_interval_match_their_score():
    two = benchmark(["saver", "steady"], 6000)
    match, best = two.matchups["saver", "steady"], two.standings[0]
    implied = [1 / (1 + 10 ** (-2 * elo / 400)) for elo in (best.rating, *best.rating_interval)]
    assert implied == pytest.approx([match.score, *match.interval], abs=0.002)


def test_threads_change_nothing():
    runs = [benchmark(["random", "steady"], 2100, 1, SHORT, num_threads=n) for n in (1, 3)]
    assert runs[0] == runs[1]


def test_repeated_names_are_numbered():
    second = war_env.make_agent("lowest", name="saver (2)")
    names = benchmark(["saver", "saver", second, "saver"], 2).names
    assert names == ("saver", "saver (3)", "saver (2)", "saver (4)")


def test_a_mapping_names_the_agents():
    assert benchmark({"new": "saver", "old": "saver"}, 2).names == ("new", "old")


@pytest.mark.slow
def test_a_cycle_needs_the_support_of_its_intervals():
    rules = Rules(max_turns=3, ranks=12, suits=1)

    def playing(*slots):
        return lambda obs, masks: np.take(slots, -war_env.decode(obs, rules).turns_left)

    agents = {"a": playing(0, 1, 2), "b": playing(1, 0, 2), "c": playing(0, 2, 2)}
    assert benchmark(agents, 20_000, rules=rules).cycles in [
        (tuple(cycle),) for cycle in ("abc", "bca", "cab")
    ]
    few = (benchmark(agents, 40, seed, rules) for seed in range(100))
    seeming = (run for run in few if (run.scores[[0, 1, 2], [1, 2, 0]] > 0.5).all())
    unsure = next(run for run in seeming if run.matchups["a", "c"].interval[1] > 0.5)
    assert not unsure.cycles


def test_progress_covers_every_matchup():
    seen = []
    benchmark(["saver", "random", "lowest"], 10, progress=lambda *at: seen.append(at))
    assert seen == [(10, 30), (20, 30), (30, 30)]


@pytest.mark.parametrize(
    ("agents", "options", "message"),
    [
        ("saver", {}, "must be a list"),
        (None, {}, "must be a list"),
        (["saver"], {}, "two agents or more"),
        (["saver", "nobody"], {}, "unknown agent 'nobody'"),
        (["saver", "random"], {"rules": {"max_turns": None}}, "need not end"),
        (["saver", "random"], {"games": 0}, "games must be"),
    ],
)
def test_bad_input_is_refused_before_any_game(agents, options, message):
    with pytest.raises(InputError, match=message):
        benchmark(agents, **options, progress=lambda *_: pytest.fail("a game was played"))


@pytest.mark.parametrize(
    ("agents", "games", "message"),
    [
        (["saver"] * 2, 10**23, "games must be"),
        (["saver"] * 100, 10**6, "4,950 matchups .* in all"),
        (itertools.repeat("saver"), 2, "limit of 200"),
    ],
)
def test_sizes_past_the_limits_are_refused(agents, games, message):
    with pytest.raises(InputError, match=message):
        benchmark(agents, games)
