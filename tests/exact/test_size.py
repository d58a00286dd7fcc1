"""The estimate of a tree's size, and the refusal of one that is too large."""

import pytest

from war_env import InputError, Rules, best_response, exact_score, solve
from war_env.agents.history_keys import Detail
from war_env.exact import walk as walking
from war_env.exact.size import check_size

TEN = Rules.tiny(ranks=5, pickup="taker_first")
LOOPING = Rules.classic(ranks=4, suits=2, pickup="seat_order")


@pytest.mark.parametrize(
    ("rules", "suits"),
    [
        (Rules.tiny(), False),
        (Rules.tiny(max_turns=2), True),
        (Rules.tiny(ranks=2, suits=4, hand_size=2, max_turns=7), False),
        (Rules.tiny(hand_size=0, face_down=2), False),
    ],
)
def test_the_estimate_is_near_the_count(rules, suits):
    counted = walking.walk(rules, Detail(suits, False)).histories
    assert check_size(rules, suits) == pytest.approx(counted, rel=0.15)


def test_forty_million_histories_are_let_through():
    assert check_size(TEN.changed({"max_turns": 5}), False) == pytest.approx(40e6, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (Rules(), r"more than 10\^48 histories.*Try Rules.tiny"),
        (Rules.classic(), r"more than 10\^49 histories"),
        (TEN.changed({"ranks": 6, "max_turns": 6}), r"about [\d.]+ .illion.*Try max_turns=\d"),
        (Rules.tiny(max_turns=None), r"more than 10\^15 histories.*Try max_turns=\d"),
        (LOOPING, "games of more than 100 turns"),
    ],
)
def test_a_large_game_is_refused_with_its_size_and_a_smaller_one(rules, message):
    for call in (
        solve,
        lambda r: best_response("saver", r),
        lambda r: exact_score("saver", "saver", r),
    ):
        with pytest.raises(InputError, match=message):
            call(rules)


def test_a_refusal_says_when_suits_are_the_cause():
    with pytest.raises(InputError, match="counting suits"):
        best_response("counter", TEN.changed({"max_turns": 4}))


def test_the_walk_stops_by_itself_where_the_estimate_misses(monkeypatch):
    monkeypatch.setattr(walking, "check_size", lambda rules, suits: 1)
    with pytest.raises(InputError, match="games of more than 100 turns"):
        solve(LOOPING)
    monkeypatch.setattr(walking, "MAX_HISTORIES", 1000)
    with pytest.raises(InputError, match=r"more than [\d,]+ histories"):
        solve(Rules.tiny())
