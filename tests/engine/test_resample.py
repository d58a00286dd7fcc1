"""`Game.resample`, and the line between what a seat knows and what it cannot."""

import copy
from collections import Counter

import any_rules
import numpy as np
import pytest
from hypothesis import given, settings
from plain_war import Witness, in_order, world_of
from playing import hand_made, positions, random_turn, snapshot

from war_env import Game, Rules

WAR = "2C 9C AC 8C 3C 4C 5C 6C 7C 10C", "2D 9D KD 8D 3D 4D 5D 6D 7D 10D"


def guesses(game, seat, count=200):
    return [game.resample(seat, seed) for seed in range(count)]


def shape(game):
    sizes = [[len(cards) for cards in pair] for pair in world_of(game)]
    return sizes, game.turns, game.rounds, game.ties, game.wars_won, game.ending, game.winner


def all_cards(game):
    return in_order(card for pair in world_of(game) for cards in pair for card in cards)


@pytest.mark.slow
@settings(max_examples=80)
@given(any_rules.rules_and_deal(), any_rules.seeds)
def test_a_guess_looks_the_same_to_the_seat_and_forgets_the_truth(setup, seed):
    game, rng = Game(setup[0], seed, setup[1]), np.random.default_rng(seed)
    while not game.over and game.turns < 40:
        random_turn(game, rng)
        seat, before = game.turns % 2, world_of(game)
        guess = game.resample(seat, seed)
        assert world_of(game) == before
        assert (shape(guess), all_cards(guess)) == (shape(game), all_cards(game))
        assert guess.scene(seat) == game.scene(seat)
        assert guess.observe(seat).tolist() == game.observe(seat).tolist()
        assert world_of(guess.resample(seat, 1)) == world_of(game.resample(seat, 1))


@pytest.mark.slow
@settings(max_examples=60)
@given(any_rules.limited_rules, any_rules.seeds)
def test_a_guess_is_a_game_that_can_be_played_and_guessed_from_either_seat(rules, seed):
    game, rng = Game(rules, seed), np.random.default_rng(seed)
    cards = all_cards(game)
    while not game.over:
        game = game.resample(int(rng.integers(2)), game.turns)
        random_turn(game, rng)
        assert all_cards(game) == cards
        assert np.isfinite([game.observe(0), game.observe(1)]).all()


def test_games_that_differ_only_in_hidden_cards_and_keys_give_the_same_guesses():
    one = hand_made(Rules(), *WAR, seed=1)
    other = hand_made(
        Rules(), "2C 9C AC 8C KD 9D 8D 7D 6D 5D", "2D 3C 4C 5C 6C 7C 10C 10D 3D 4D", 2
    )
    for game in (one, other):
        game.step(0, 0)
    futures = []
    for guess in (one.resample(0, 5), other.resample(0, 5)):
        rng = np.random.default_rng(0)
        futures.append(
            [(random_turn(guess, rng), snapshot(guess)) for _ in range(9) if not guess.over]
        )
    assert futures[0] == futures[1]


def test_later_shuffles_are_drawn_afresh():
    game = hand_made(Rules.classic(), "AC 2C", "3C 4C")
    orders = set()
    for guess in guesses(game, 0):
        if (guess.pile(0), guess.pile(1)) == (game.pile(0), game.pile(1)):
            guess.step()
            orders.add(tuple(guess.pile(0)))
    assert orders == {("2C", "AC", "3C"), ("2C", "3C", "AC")}


def test_in_a_war_the_faces_stay_and_the_stakes_change():
    game = hand_made(Rules(), *WAR)
    game.step(0, 0)
    game.step(1, 1)
    drawn = guesses(game, 0)
    assert {(each.pot(0)[0], each.pot(0)[4]) for each in drawn} == {("2C", "9C")}
    assert {(each.pot(1)[0], each.pot(1)[4]) for each in drawn} == {("2D", "9D")}
    unseen = set(all_cards(game)) - {"2C", "2D", "9C", "9D", *game.hand(0)}
    assert {each.pot(0)[1] for each in drawn} == unseen


@pytest.mark.parametrize("seat", [0, 1])
def test_after_a_war_the_cards_seen_stay_with_their_takers(seat):
    game = hand_made(Rules(), *WAR)
    game.step(0, 0)
    game.step(2, 2)
    drawn = guesses(game, seat)
    assert all({"AC", "KD"} <= set(each.pile(0)[-8:]) for each in drawn)
    assert all(set(each.pile(1)[-2:]) == {"2C", "2D"} for each in drawn)
    assert {each.pile(0).index("AC") for each in drawn} == set(range(2, 10))


@pytest.mark.parametrize("seed", range(4))
def test_a_card_seen_since_the_last_stake_is_never_given_to_the_wrong_seat(seed):
    game, rng, seen = Game(seed=seed), np.random.default_rng(seed), set()
    while not game.over and game.turns < 150:
        seen |= set(random_turn(game, rng))
        if game.at_war:
            seen = set()
            continue
        guess = game.resample(seed % 2, game.turns)
        assert seen & {*guess.hand(0), *guess.pile(0)} == seen & {*game.hand(0), *game.pile(0)}
    assert game.ties > 1


def test_with_a_fixed_pickup_and_no_ties_one_pass_shows_every_card():
    *_, game = positions(Rules.classic(pickup="seat_order", ranks=12, suits=1), 0, 6)
    assert {world_of(guess) for guess in guesses(game, 0, 20)} == {world_of(game)}


def witnessed(rules, seed, turns):
    """Each position of a game, with all the worlds that seat 0's history allows."""
    game, rng = Game(rules, seed), np.random.default_rng(seed)
    witness = Witness(game, 0)
    while True:
        played = random_turn(game, rng)
        if game.over or game.turns > turns:
            return
        witness.see(played, game)
        assert world_of(game) in witness.worlds
        yield copy.copy(game), witness.worlds


TINY = [
    Rules(ranks=3, suits=2, hand_size=hand_size, face_down=1, pickup=pickup)
    for hand_size in (0, 1, 2)
    for pickup in ("shuffled", "taker_first")
]


@pytest.mark.slow
@pytest.mark.parametrize("rules", TINY, ids=lambda rules: f"{rules.hand_size}-{rules.pickup}")
def test_on_a_tiny_deck_no_guess_is_ruled_out_by_the_history(rules):
    allowed = [
        world_of(guess) in worlds
        for seed in range(30)
        for game, worlds in witnessed(rules, seed, 10)
        for guess in guesses(game, 0, 8)
    ]
    assert len(allowed) > 400
    assert allowed.count(False) == 0


@pytest.mark.slow
def test_on_a_tiny_deck_every_possible_world_is_guessed_about_equally_often():
    rules, checked = Rules(ranks=3, suits=2, hand_size=1, face_down=1), 0
    for seed in range(6):
        for game, worlds in witnessed(rules, seed, 2):
            seen = Counter(world_of(guess) for guess in guesses(game, 0, 200 * len(worlds)))
            assert all(125 < seen[world] < 280 for world in worlds)
            checked += len(worlds) > 1
    assert checked > 5
