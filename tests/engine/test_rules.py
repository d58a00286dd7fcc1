"""`Rules`: its defaults, and what it refuses."""

import dataclasses
import json

import numpy as np
import pytest

from war_env import Game, InputError, Rules

ARNESON = {
    "hand_size": 3,
    "tied_pair": "loser",
    "face_down": 3,
    "repeat_tie": "one_card",
    "wars_to_win": None,
    "pickup": "shuffled",
    "short_pile": "stake_remaining",
    "max_turns": 1000,
    "ranks": 13,
    "suits": 4,
}


@pytest.mark.parametrize(
    ("rules", "changes"),
    [
        (Rules(), {}),
        (Rules.classic(), {"hand_size": 0, "tied_pair": "winner", "max_turns": 100_000}),
        (Rules.three_wars(), {"wars_to_win": 3, "max_turns": 300}),
        (Rules.tiny(), {"ranks": 4, "suits": 2, "face_down": 1, "max_turns": 3}),
    ],
)
def test_the_named_games(rules, changes):
    assert dataclasses.asdict(rules) == ARNESON | changes
    assert rules.differences(Rules()) == changes


def test_rules_are_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Rules().face_down = 1


def test_numpy_values_are_stored_as_plain_ones():
    rules = Rules(face_down=np.int8(2), pickup=np.str_("seat_order"))
    assert Rules(**json.loads(json.dumps(dataclasses.asdict(rules)))) == rules


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("hand_size", [-1, 6, 2.5, "three", None, True]),
        ("face_down", [-1, 6]),
        ("wars_to_win", [0, -1, 1.5]),
        ("max_turns", [0, float("inf"), False]),
        ("ranks", [1, 14]),
        ("suits", [0, 5]),
        ("tied_pair", ["nobody", None]),
        ("repeat_tie", ["twice"]),
        ("pickup", ["Shuffled", 0]),
        ("short_pile", ["win", ["lose"]]),
    ],
)
def test_a_value_out_of_range_is_refused_by_name(field, values):
    for value in values:
        for make in (Rules, Rules.classic, Rules.three_wars):
            with pytest.raises(InputError, match=field):
                make(**{field: value})


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"ranks": 13, "suits": 3}, "even"),
        ({"ranks": 12, "suits": 1, "wars_to_win": 1}, "nothing can tie"),
        ({"facedown": 1}, "face_down.*'facedown'"),
        ("chess", "mapping"),
    ],
)
def test_rules_that_make_no_game_are_refused(rules, cause):
    with pytest.raises(InputError, match=cause):
        Game(rules)


def test_limits_too_large_for_the_engine_are_never_reached():
    game = Game(Rules(max_turns=10**30, wars_to_win=10**30), seed=0)
    game.step(0, 0)
    assert not game.over
