"""The fields of an observation that `decode` does not read, where their values are known."""

import numpy as np
import pytest
from plain_war import rank
from playing import hand_made, positions

from war_env import Game, Rules
from war_env.engine.observation import spec

RANKS = np.arange(2, 15)


def field(game, name, seat=0):
    return game.observe(seat)[spec.fields(game.rules)[name]]


def height(cards):
    return np.mean([(rank(card) - 1) / 13 for card in cards]) if cards else 0


def open_positions():
    """With one suit and a fixed pickup, a seat soon knows where every card is."""
    rules = Rules(ranks=12, suits=1, pickup="taker_first")
    for seed in range(10):
        played = set()
        for game in positions(rules, seed, 60):
            played |= set(game.scene().laid[0] + game.scene().laid[1])
            owners = {frozenset(game.resample(0, draw).hand(1)) for draw in range(12)}
            if len(played) == 12 and len(game.hand(1)) == 3 and len(owners) == 1 and not game.over:
                yield game


@pytest.mark.slow
def test_once_every_card_is_known_the_memory_is_the_truth():
    checked = 0
    for game in open_positions():
        mine, theirs = ([rank(card) for card in game.hand(seat)] for seat in (0, 1))
        for name, known in zip(("lowest", "middle", "highest"), theirs, strict=True):
            assert field(game, f"their_{name}") == pytest.approx(1.0 * (known >= RANKS), abs=1e-6)
        odds = [[(known >= own, known > own) for known in theirs] for own in mine]
        odds += [[(0, 0)] * 3] * (3 - len(mine))
        assert field(game, "odds") == pytest.approx(np.ravel(odds) * 1.0, abs=1e-6)
        piles = game.pile(0), game.pile(1)
        assert field(game, "next_cards") == pytest.approx([height(pile[:1]) for pile in piles])
        assert field(game, "stake_ranks") == pytest.approx([height(pile[1:4]) for pile in piles])
        sides = [[rank(card) for card in game.hand(seat) + piles[seat]] for seat in (0, 1)]
        balance = [(sides[0].count(each) - sides[1].count(each)) / 4 for each in RANKS]
        assert field(game, "balance").tolist() == balance
        checked += 1
    assert checked > 100


def test_at_the_start_every_unseen_card_is_equally_likely():
    game = Game(seed=0)
    unseen = game.pile(0) + game.hand(1) + game.pile(1)
    reach = np.array([np.mean([rank(card) >= each for card in unseen]) for each in RANKS])
    assert field(game, "their_lowest") == pytest.approx(reach**3, abs=1e-6)
    assert field(game, "their_highest") == pytest.approx(1 - (1 - reach) ** 3, abs=1e-6)
    assert field(game, "next_cards") == pytest.approx([height(unseen)] * 2)
    assert field(game, "stake_aces") == pytest.approx([reach[-1]] * 2)


def test_in_a_war_the_stakes_are_the_cards_laid_face_down():
    rules = Rules.classic(face_down=2, pickup="taker_first")
    game = hand_made(rules, "9C AC 3C 3D", "2C 4D 9D AD")
    for _ in range(5):
        game.step()
    assert game.pot(0) == ["9C", "2C", "AC"]
    assert field(game, "stake_ranks") == pytest.approx([height(game.pot(s)[1:]) for s in (0, 1)])
    assert field(game, "stake_aces").tolist() == [0.5, 0.5]


@pytest.mark.parametrize("slot", range(3))
def test_the_habits_find_the_slot_that_the_other_seat_plays(slot):
    game = Game(seed=0)
    while game.turns < 60 and not game.over:
        game.step(slot, slot)
    assert field(game, "habits")[:3].argmax() == slot


def test_the_endgame_rises_over_the_last_fifty_turns():
    values = [
        field(game, "endgame")[0]
        for game in positions(Rules(ranks=12, suits=1, max_turns=52), 1, 7)
    ]
    assert values == pytest.approx([0, 0, 0, 0.02, 0.04, 0.06, 0.08, 0.1])
