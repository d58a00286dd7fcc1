"""`decode` without rules. `test_properties.py` checks it with them."""

import pickle

import numpy as np
import pytest
from playing import positions

from war_env import Game, InputError, Rules, decode

FREE = "hand", "at_war", "last_cards", "their_hand_size"


@pytest.mark.parametrize("observation", ["table", "memory", "recall"])
@pytest.mark.parametrize("hand_size", range(6))
def test_the_fields_that_need_no_rules_are_right_in_any_game(hand_size, observation):
    rules = Rules.three_wars(hand_size=hand_size, ranks=5)
    obs = np.array([game.observe(0, observation) for game in positions(rules, 0, 30)])
    alone, whole = decode(obs), decode(obs, rules)
    for name in FREE:
        assert np.array_equal(getattr(alone, name), getattr(whole, name))
        assert np.array_equal(getattr(decode(obs[-1]), name), getattr(alone.row(-1), name))


@pytest.mark.parametrize("name", ["pile_sizes", "wars_won", "pot", "turns_left"])
def test_the_counts_ask_for_the_rules(name):
    obs = Game(Rules.three_wars(), seed=0).observe(0)
    for view in (decode(obs), decode([obs]).row(0), pickle.loads(pickle.dumps(decode(obs)))):
        with pytest.raises(InputError, match=rf"{name} depends on the rules.*decode\(obs, rules"):
            getattr(view, name)
        assert name not in repr(view)
        assert "at_war=False" in repr(view)
    assert decode(obs, "three-wars").turns_left == 300


@pytest.mark.parametrize("rules", [None, Rules()])
def test_a_normalised_observation_is_refused(rules):
    obs = Game(seed=0).observe(0)
    with pytest.raises(InputError, match="observation"):
        decode((obs - obs.mean()) / obs.std(), rules)
