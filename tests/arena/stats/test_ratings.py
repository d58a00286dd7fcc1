"""Bradley-Terry ratings, their intervals, and cycles."""

import numpy as np
import pytest

from war_env.arena.stats.ratings import find_cycles, fit, rate


def expected_scores(ratings):
    ratings = np.asarray(ratings, float)
    return (1 - np.eye(len(ratings))) / (1 + 10 ** ((ratings - ratings[:, None]) / 400))


@pytest.mark.parametrize("ratings", [[200, -200], [0, 0, 0], [1500, 30, -30, -600, -900]])
def test_exact_scores_give_back_the_ratings(ratings):
    assert fit(1000 * expected_scores(ratings)) == pytest.approx(ratings, abs=1e-3)


def test_a_fit_expects_each_agents_own_points_even_from_wild_results():
    tables = 10 ** np.random.default_rng(0).uniform(-3, 6, (200, 5, 5)) * (1 - np.eye(5))
    for points, ratings in zip(tables, fit(tables), strict=True):
        expected = (points + points.T) * expected_scores(ratings)
        assert expected.sum(1) == pytest.approx(points.sum(1), rel=1e-6)


@pytest.mark.parametrize("games", [2, 200, 10**9])
@pytest.mark.parametrize("agents", [2, 10])
def test_clean_sweeps_have_finite_ratings_and_intervals(agents, games):
    points = games * np.triu(np.ones((1, agents, agents)), 1)
    ratings, low, high = rate(points, 0)
    assert np.isfinite([ratings, low, high]).all()
    assert (np.diff(ratings) < 0).all()
    assert ((low < ratings) & (ratings < high)).all()


@pytest.mark.slow
@pytest.mark.parametrize("shared_noise", [False, True])
def test_intervals_cover_the_true_ratings(shared_noise):
    truth = np.array([150, 0, -150])
    generator = np.random.default_rng(0)
    covered = []
    for trial in range(400):
        # With shared noise, a deal favours the earlier agent in every matchup at once.
        draws = generator.random((2, 100, 1, 1) if shared_noise else (2, 100, 3, 3))
        won = np.triu((draws < expected_scores(truth)).sum(0), 1)
        _, low, high = rate(won + np.triu(2 - won, 1).swapaxes(1, 2), trial)
        covered.append((low <= truth) & (truth <= high))
    assert 0.91 <= np.mean(covered) <= 0.985


@pytest.mark.parametrize(
    ("beats", "cycles"),
    [
        ({"a": "bc", "b": "c", "c": ""}, []),
        ({"a": "c", "b": "a", "c": "b", "d": "abc"}, ["acb"]),
        ({"a": "b", "b": "c", "c": "d", "d": "a"}, ["abcd"]),
        ({"a": "bc", "b": "c", "c": "d", "d": "a"}, ["acd", "abcd"]),
    ],
)
def test_cycles(beats, cycles):
    assert find_cycles(beats) == tuple(map(tuple, cycles))
