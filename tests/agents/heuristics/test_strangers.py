"""What the nine strangers play, and that nothing meets them unasked."""

import numpy as np
import pytest
from playing import records_along

from war_env import Rules, decode, make_agent
from war_env.agents.heuristics import STRANGERS
from war_env.agents.loading import BUILT_IN, FIELD


def nearest(hand, rank):
    return np.where(hand > 0, np.abs(hand - rank), 99).argmin(1)


IN_PEACE = {
    "sheds-pairs": lambda hand, view: hand[:, 1] == hand[:, 2],
    "sums-its-hand": lambda hand, view: hand.sum(1) >= 30,
    "cashes-aces": lambda hand, view: 2 * (hand[:, 2] == 14),
    "plays-near-eight": lambda hand, view: nearest(hand, 8),
    "copies-the-last": lambda hand, view: nearest(hand, view.last_cards[:, 1:]),
    "follows-its-pile": lambda hand, view: view.pile_sizes[:, 0] % 2,
    "minds-the-gap": lambda hand, view: hand[:, 1] - hand[:, 0] >= 6,
    "panics-when-low": lambda hand, view: 2 * (view.pile_sizes[:, 0] < 10),
    "always-middle": lambda hand, view: ((hand > 0).sum(1) - 1) // 2,
}


@pytest.mark.parametrize(("hand_size", "suits"), [(0, 4), (1, 4), (2, 4), (3, 4), (3, 2), (5, 4)])
def test_each_plays_its_rule(hand_size, suits):
    rules = Rules(hand_size=hand_size, suits=suits)
    games = records_along(rules, range(8), 150)
    rows = np.arange(len(games))
    assert list(IN_PEACE) == list(STRANGERS)
    for name, rule in IN_PEACE.items():
        agent = make_agent(name, rules)
        view = decode(obs := agent.observe(games, rows, 1).obs, rules)
        hand = np.pad(view.hand, ((0, 0), (0, 3)))
        highest = np.maximum((hand > 0).sum(1) - 1, 0)
        fights = view.at_war & (name != "always-middle")
        expected = np.where(fights, highest, np.clip(rule(hand, view), 0, highest))
        assert hand_size < 3 or len(set(expected)) > 1
        np.testing.assert_array_equal(agent.choose(games, rows, 1, None)[0], expected, name)
        np.testing.assert_array_equal(agent.predict(obs)[0], expected, name)


def test_they_are_built_in_and_outside_the_default_field():
    assert set(STRANGERS) <= set(BUILT_IN) - set(FIELD)
