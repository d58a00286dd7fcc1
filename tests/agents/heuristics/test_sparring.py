"""Sparring partners play cards that they hold, by what their seat knows."""

import copy

import numpy as np
import pytest
from playing import positions

from war_env import Rules
from war_env.agents.heuristics.sparring import FAMILIES, SparringPartner


def slots(family, rules, games, seat):
    records = np.concatenate([game.records for game in games])
    return SparringPartner(family, rules).choose(records, np.arange(len(games)), seat, None)[0]


def unfinished(rules, seeds, turns):
    games = (game for seed in range(seeds) for game in positions(rules, seed, turns))
    return [copy.copy(game) for game in games if not game.over]


@pytest.mark.slow
@pytest.mark.parametrize("hand_size", range(1, 6))
def test_they_choose_a_card_that_they_hold(hand_size):
    rules = Rules(hand_size=hand_size, ranks=4, face_down=1)  # so that hands run short
    games = unfinished(rules, seeds=40, turns=30)
    for seat in (0, 1):
        held = np.array([len(game.hand(seat)) for game in games])
        assert set(held) == set(range(1, hand_size + 1))
        for family in FAMILIES:
            chosen = slots(family, rules, games, seat)
            assert ((chosen >= 0) & (chosen < held)).all(), family
            assert set(chosen) == set(range(hand_size)), family


@pytest.mark.parametrize("seat", [0, 1])
def test_they_are_blind_to_hidden_cards(seat):
    rules = Rules()
    games = unfinished(rules, seeds=30, turns=15)
    guesses = [game.resample(seat, seed) for seed, game in enumerate(games)]
    moved = [a.hand(1 - seat) != b.hand(1 - seat) for a, b in zip(games, guesses, strict=True)]
    assert np.mean(moved) > 0.9
    assert any(game.at_war for game in games)
    for family in FAMILIES:
        assert (slots(family, rules, games, seat) == slots(family, rules, guesses, seat)).all()


def test_the_families_differ():
    games = unfinished(Rules(), seeds=10, turns=15)
    assert len({tuple(slots(family, Rules(), games, 1)) for family in FAMILIES}) == len(FAMILIES)
