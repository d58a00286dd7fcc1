"""Handing a turn the outcome of its shuffle."""

import copy
import itertools

import numpy as np
from plain_war import after_turn, world_of

from war_env import Game, Rules
from war_env.engine import batch


def test_the_outcomes_lead_to_exactly_the_worlds_that_the_rules_allow():
    rules = Rules(hand_size=2, face_down=1)
    game = Game(rules, 0, (["2C", "9C", "AC", "4C"], ["2D", "9D", "KD", "4D", "5D"]))
    game.step(0, 0)
    tried, outcome = copy.copy(game), np.zeros((2, 52), np.int8)
    tried.step(1, 1)
    batch.last_outcome(tried.records, outcome)

    def handed(pot, pair):
        again, outcome[0, :4], outcome[1, :2] = copy.copy(game), pot, pair
        batch.step_game(again.records, 1, 1, outcome)
        return world_of(again)

    pot, pair = outcome[0, :4].tolist(), outcome[1, :2].tolist()
    assert handed(pot, pair) == world_of(tried)
    orders = itertools.product(itertools.permutations(pot), itertools.permutations(pair))
    allowed = [world for world, _ in after_turn(world_of(game), ("AC", "KD"), rules)]
    assert sorted(itertools.starmap(handed, orders)) == sorted(allowed)
