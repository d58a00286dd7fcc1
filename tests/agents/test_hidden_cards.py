"""What `counter` and `search` may not know, and may not touch."""

import itertools

import numpy as np
import pytest
from plain_war import world_of
from playing import positions

from war_env import Rules, make_agent


def choice(agent, game, seat):
    return int(agent.choose(game.records, np.arange(1), seat, None)[0][0])


@pytest.mark.parametrize("rules", [Rules(), Rules.three_wars()], ids=["deck", "three-wars"])
@pytest.mark.parametrize("name", ["counter", "search"])
def test_rearranging_hidden_cards_changes_no_choice(name, rules):
    agent, slots, in_wars = make_agent(name, rules), set(), 0
    for seed, seat in itertools.product(range(4), (0, 1)):
        for game in positions(rules, seed, 80):
            twin = game.resample(seat, game.turns)
            if not game.over and world_of(twin) != world_of(game):
                slot = choice(agent, game, seat)
                assert choice(agent, twin, seat) == slot
                slots.add(slot)
                in_wars += game.at_war
    assert len(slots) > 1
    assert in_wars > 5


@pytest.mark.parametrize("hand_size", range(6))
@pytest.mark.parametrize("name", ["counter", "search"])
def test_the_strong_heuristics_choose_a_card_held_and_move_nothing(name, hand_size):
    rules = Rules(hand_size=hand_size, ranks=5, max_turns=40)
    agent = make_agent(name, rules)
    for seed in range(5):
        for game in positions(rules, seed, 40):
            before = game.records.tobytes()
            assert game.over or game.action_mask(1)[choice(agent, game, 1)]
            assert game.records.tobytes() == before
