"""The 95% interval covers the true score as often as it says."""

import numpy as np
import pytest

from war_env import Rules, evaluate
from war_env.arena.coverage import (
    GRADES,
    MODELS,
    coverage,
    gap_coverage,
    match_coverage,
    model_coverage,
    model_deals,
    pair_chances,
    points_coverage,
)
from war_env.arena.stats.intervals import (
    half_width,
    points_interval,
    score_interval,
    student_quantile,
)
from war_env.arena.suites import SUITES

EVEN = ["even", "even, 20% draws", "even, half the pairs alike", "even, half the pairs split"]


@pytest.mark.parametrize("games", [100, 200, 10_000])
@pytest.mark.parametrize("model", EVEN)
def test_even_matchups_are_covered_93_to_97_percent(model, games):
    assert 0.93 <= model_coverage(MODELS[model], games, 10_000) <= 0.97


@pytest.mark.parametrize("games", [20, 50, 200, 2000])
@pytest.mark.parametrize("alike", [0, 0.5])
def test_lopsided_matchups_are_covered_93_percent_or_more(games, alike):
    # Finely spaced, because coverage dips in narrow bands where a loss or two is expected.
    for score in 1 - np.geomspace(0.0002, 0.4, 30):
        assert model_coverage(pair_chances(score, alike=alike), games, 3000) >= 0.93, score


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "games", "most"), [("random", 500_000, 0.97), ("saver", 200_000, 1)]
)
def test_real_matches_are_covered(agent, games, most):
    match = evaluate(agent, "random", games, rules=Rules.three_wars(), per_game=True)
    assert 0.93 <= match_coverage(match.results, 100) <= most


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "shared", "most"),
    [("one worst at 50%, the rest 95%", 0, 0.99), ("all even", 0, 1), ("all 95%", 0.9, 1)],
)
def test_points_are_covered_although_the_worst_is_picked(model, shared, most):
    assert 0.92 <= points_coverage(model_deals(GRADES[model], shared, 20_000), 200, 1000) <= most


@pytest.mark.parametrize("model", ["one worst at 50%, the rest 95%", "five worst, 1 point apart"])
def test_points_are_known_to_a_point_and_a_half_from_2000_games(model):
    pairs, weights = model_deals(GRADES[model], 0, 1000), SUITES["v1"].weights
    scores, tallies = pairs.mean(1) / 4, [np.bincount(row, minlength=5).tolist() for row in pairs]
    low, high = points_interval(tallies, pairs / 4 - scores[:, None], weights)
    points = 50 * (weights @ scores + scores.min())
    assert points - 1.5 < low < points - 1 < points + 1 < high < points + 1.5


def test_coverage_counts_misses():
    tallies = np.array([[0, 0, 0, 0, 50], [12, 0, 26, 0, 12], [12, 0, 26, 0, 12], [50, 0, 0, 0, 0]])
    assert coverage(tallies, 0.5) == 0.5


@pytest.mark.parametrize("pairs", [1, 10, 1000, 10**9])
def test_a_clean_sweep_keeps_a_width(pairs):
    low, high = score_interval([0, 0, 0, 0, pairs])
    assert high == 1
    assert 1 - 5 / pairs < low < 1 - 0.5 / pairs
    assert score_interval([pairs, 0, 0, 0, 0]) == pytest.approx((0, 1 - low))


def test_pairs_that_split_narrow_the_interval():
    alike, split = score_interval([50, 0, 0, 0, 50]), score_interval([5, 0, 90, 0, 5])
    assert alike[0] < split[0] < 0.5 < split[1] < alike[1]


@pytest.mark.parametrize(
    ("freedom", "tabled"), [(1, 12.7062), (2, 4.3027), (2.5, 3.5747), (4, 2.7764), (10**4, 1.9602)]
)
def test_students_quantiles(freedom, tabled):
    assert student_quantile(freedom) == pytest.approx(tabled, abs=1e-4)


def test_welchs_interval():
    # With one sample, or one that varies, it is Student's. With many runs it is the normal one.
    for samples in ([np.arange(3)], [np.arange(3), np.zeros(9)]):
        assert half_width(*samples) == pytest.approx(4.3027 / 3**0.5, 1e-4)
    signs = np.resize([-1, 1], 10_000)
    assert half_width(signs, signs) == pytest.approx(0.0196 * 2**0.5, 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runs", "spread"), [((2, 2), 10), ((2, 10), 3), ((10, 2), 0.5), ((3, 10), 2), ((5, 5), 1)]
)
def test_a_difference_is_covered_with_unequal_counts_and_spreads(runs, spread):
    assert 0.94 <= gap_coverage(runs, spread, 3000) <= 0.98
