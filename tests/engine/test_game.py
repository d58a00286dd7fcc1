"""`Game` as an object: seeds, copies and bad input."""

import copy
import pickle

import numpy as np
import pytest
from playing import hand_made, positions, random_turn, snapshot

from war_env import Game, InputError, Rules, decode


def future(game):
    rng = np.random.default_rng(0)
    return [(random_turn(game, rng), snapshot(game)) for _ in range(40) if not game.over]


def test_a_seed_decides_the_deal_and_every_shuffle():
    assert future(Game(seed=3)) == future(Game(seed=3)) != future(Game(seed=4))
    assert Game().pile(0) != Game().pile(0)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda game: pickle.loads(pickle.dumps(game))]
)
def test_a_copy_taken_in_a_war_goes_on_identically_and_independently(clone):
    game = next(game for game in positions(Rules(), 0, 500) if game.at_war and game.turns > 5)
    before, twin = snapshot(game), clone(game)
    expected = future(twin)
    assert snapshot(game) == before
    assert future(game) == expected


def test_cards_may_be_spelled_as_people_type_them():
    game = Game(Rules.classic(), deal=(["td", "10♥", "TS"], np.array(["a♠", "2c"])))
    assert (game.pile(0), game.pile(1)) == (["10D", "10H", "10S"], ["AS", "2C"])


def test_ranks_alone_get_the_suits_that_are_left():
    game = Game(Rules.classic(), deal=(["k", 13, "13", 10.0], ["KC", "T", np.int8(14)]))
    assert (game.pile(0), game.pile(1)) == (["KD", "KH", "KS", "10C"], ["KC", "10D", "AC"])


def test_a_deal_may_be_an_array_or_a_tensor():
    import torch

    ranks = torch.tensor([[2, 14], [2, 11]])
    for deal in (ranks, ranks.float(), ranks.numpy(), list(ranks), [list(pile) for pile in ranks]):
        game = Game(Rules.classic(), deal=deal)
        assert (game.pile(0), game.pile(1)) == (["2C", "AC"], ["2D", "JC"])
    with pytest.raises(InputError, match="two lists"):
        Game(deal=ranks[0])


@pytest.mark.parametrize(
    ("deal", "cause"),
    [
        ((["2C", "2c"], ["3C"]), "'2c' is repeated"),
        ((["2C"], ["2C"]), "'2C' is repeated"),
        ((["1C"], ["3C"]), "unknown card '1C'"),
        (([15], ["3C"]), "unknown card 15"),
        (([True], [2.5]), "unknown card True"),
        (([2], [2.5]), "unknown card 2.5"),
        (([7], ["3C"]), "7 is outside the deck"),
        (([2, "2"], ["2C"]), "'2' is repeated in the deal too often"),
        (np.array([2, 3]), "two lists"),
        (np.array(2), "two lists"),
        ((["2C"], ["AC"]), "'AC' is outside the deck"),
        ((["2S"], ["3C"]), "'2S' is outside the deck"),
        ((["2C"], []), "seat 1 is empty"),
        ((["2C"], ["3C"], ["4C"]), "two piles"),
        (("2C", "3C"), "two lists"),
        (5, "two lists"),
    ],
)
def test_a_bad_deal_is_refused(deal, cause):
    with pytest.raises(InputError, match=cause):
        Game(Rules(ranks=4, suits=2), deal=deal)


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize("action", [-1, 3, 2**70, 0.5, "0", None, True, [0], np.uint8(3), np.nan])
def test_a_bad_action_changes_nothing(action, seat):
    game = Game(seed=0)
    with pytest.raises(InputError, match="action"):
        game.step(*((0, action) if seat else (action, 0)))
    assert future(game) == future(Game(seed=0))


def test_a_finished_game_refuses_a_turn():
    game = hand_made(Rules(), "2C", "3C")
    game.step(0, 0)
    before = snapshot(game)
    with pytest.raises(InputError, match="over"):
        game.step(0, 0)
    assert snapshot(game) == before


@pytest.mark.parametrize("method", ["hand", "pile", "pot", "observe", "action_mask", "resample"])
@pytest.mark.parametrize("seat", [-1, 2, "left"])
def test_a_bad_seat_is_refused(method, seat):
    with pytest.raises(InputError, match="seat"):
        getattr(Game(seed=0), method)(seat)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Game(seed=-1), "seed"),
        (lambda: Game(seed=0).resample(0, 0.5), "seed"),
        (lambda: Game(seed=0).observe(0, "pixels"), "memory, recall, table"),
        (lambda: Game(Rules.classic()).step(1, 0), "from 0 to 0"),
        (lambda: decode(np.zeros(7)), "shape"),
        (lambda: decode("obs"), "numbers"),
        (lambda: decode(Game(Rules(hand_size=2)).observe(0), Rules()), "hand_size=3"),
    ],
)
def test_other_bad_arguments_are_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
