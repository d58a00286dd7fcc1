"""`solve`."""

import pytest

from war_env import SIMPLE, InputError, Rules, best_response, exact_score, solve


@pytest.mark.slow
@pytest.mark.parametrize(
    "rules",
    [
        Rules.tiny(),
        Rules.tiny(hand_size=2, pickup="seat_order", max_turns=4),
        Rules.tiny(ranks=3, hand_size=2, wars_to_win=1, max_turns=5),
    ],
)
def test_nobody_beats_a_solution_by_more_than_it_says(rules):
    solution = solve(rules)
    assert 0.5 <= solution.best_response_score < 0.501
    found = best_response(solution.agent, rules).score
    assert found == pytest.approx(solution.best_response_score, abs=1e-7)
    for name in (*SIMPLE, "counter"):
        assert exact_score(name, solution.agent, rules) <= found + 1e-9


def test_each_iteration_is_reported_with_its_true_score():
    told = []
    solution = solve(Rules.tiny(), target=0.5, iterations=8, progress=lambda *now: told.append(now))
    assert told == list(enumerate(solution.scores, 1))
    assert len(told) == 8
    early = solve(Rules.tiny(), iterations=2)
    assert best_response(early.agent, Rules.tiny()).score == pytest.approx(told[1][1], abs=1e-7)
    assert told[1][1] > told[-1][1] + 0.01


@pytest.mark.parametrize(
    "options", [{"target": 0.4}, {"target": float("nan")}, {"target": "low"}, {"iterations": 0}]
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(InputError, match=next(iter(options))):
        solve(Rules.tiny(), **options)
