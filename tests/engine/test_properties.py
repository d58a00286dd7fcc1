"""What holds in every game, under any rules."""

import math

import any_rules
import numpy as np
import plain_war
import pytest
from hypothesis import given, settings
from plain_war import in_order, rank, world_of
from playing import random_turn

from war_env import Game, decode
from war_env.engine import layout as spec
from war_env.engine.cards import NAMES

pytestmark = pytest.mark.slow

TURNS = 120


def turns_of(setup, seed):
    """The game at its start and after each turn, with the cards just played."""
    rules, deal = setup
    game, rng = Game(rules, seed=seed, deal=deal), np.random.default_rng(seed)
    yield game, None
    while not game.over and game.turns < TURNS:
        yield game, random_turn(game, rng)


def all_cards(world):
    return in_order(card for pair in world for cards in pair for card in cards)


@settings(max_examples=200)
@given(any_rules.rules_and_deal(), any_rules.seeds)
def test_no_card_is_made_or_lost(setup, seed):
    rules, deal = setup
    dealt = in_order(deal[0] + deal[1] if deal else plain_war.deck(rules))
    for game, _ in turns_of(setup, seed):
        assert all_cards(world_of(game)) == dealt


@settings(max_examples=200)
@given(any_rules.rules_and_deal(any_rules.limited_rules), any_rules.seeds)
def test_a_limited_game_ends_with_its_last_war(setup, seed):
    *_, (game, _) = turns_of(setup, seed)
    assert game.over
    assert game.turns <= game.rules.max_turns + game.rules.deck_size // 2
    assert game.turns == game.rounds + game.ties


@settings(max_examples=300)
@given(any_rules.rules_and_deal(), any_rules.seeds)
def test_the_engine_agrees_with_the_rules_written_plainly(setup, seed):
    rules, wars, before = setup[0], [0, 0], None
    for game, played in turns_of(setup, seed):
        now = world_of(game)
        if played:
            winner = int(rank(played[1]) > rank(played[0]))
            wars[winner] += bool(before.pots[0]) and rank(played[0]) != rank(played[1])
            expected, short = next(plain_war.after_turn(before, played, rules, lambda same: [same]))
            assert game.wars_won == tuple(wars)
            assert (game.ending, game.winner) == verdict(expected, short, wars, game.turns, rules)
            if rules.pickup == "shuffled" or game.ending == "wars":
                assert (sides(now), now.pots) == (sides(expected), expected.pots)
            else:
                assert now == expected
        before = now


def sides(world):
    return [in_order(world.hands[seat] + world.piles[seat]) for seat in (0, 1)]


def verdict(world, short, wars, turns, rules):
    cards = [len(side) for side in sides(world)]
    if rules.wars_to_win in wars:
        return "wars", wars.index(rules.wars_to_win)
    if short:
        return "short", None if len(short) == 2 or rules.short_pile == "draw" else 1 - short[0]
    if world.pots[0]:
        return None, None
    if 0 in cards:
        return "cards", 1 - cards.index(0)
    if turns >= (rules.max_turns or math.inf):
        first, second = ((wars[seat] * bool(rules.wars_to_win), cards[seat]) for seat in (0, 1))
        return "limit", None if first == second else int(second > first)
    return None, None


@settings(max_examples=120)
@given(any_rules.rules_and_deal(), any_rules.seeds)
def test_observations_stay_in_their_space_and_shorter_kinds_are_prefixes(setup, seed):
    low = spec.lower_bounds(setup[0], "recall")
    for game, _ in turns_of(setup, seed):
        for seat in (0, 1):
            obs, table = game.observe(seat, "recall"), game.observe(seat, "table")
            assert obs.dtype == table.dtype == np.float32
            assert ((low <= obs) & (obs <= 1)).all()
            for shorter in (table, game.observe(seat)):
                assert np.array_equal(obs[: len(shorter)], shorter)


@pytest.mark.filterwarnings("error")
@settings(max_examples=120)
@given(any_rules.rules_and_deal(), any_rules.seeds)
def test_decode_is_exact(setup, seed):
    rules, seat = setup[0], seed % 2
    observations, expected = [], []
    for game, played in turns_of(setup, seed):
        hand, both = [rank(card) for card in game.hand(seat)], (seat, 1 - seat)
        observations.append(game.observe(seat))
        expected.append(
            {
                "hand": hand + [0] * (rules.hand_size - len(hand)),
                "at_war": game.at_war,
                "last_cards": [rank(played[who]) if played else 0 for who in both],
                "pile_sizes": [len(game.pile(who)) for who in both],
                "wars_won": [game.wars_won[who] for who in both],
                "pot": len(game.pot(0) + game.pot(1)),
                "turns_left": max((rules.max_turns or math.inf) - game.turns, 0),
                "their_hand_size": len(game.hand(1 - seat)),
            }
        )
    batch, last = decode(observations, rules), decode(game.observe(seat, "table"), rules)
    for name in expected[0]:
        assert getattr(batch, name).tolist() == [each[name] for each in expected], name
        assert np.asarray(getattr(last, name)).tolist() == expected[-1][name], name


@settings(max_examples=200)
@given(any_rules.rules_and_deal(), any_rules.seeds)
def test_the_card_memory_never_rules_out_the_truth(setup, seed):
    for game, _ in turns_of(setup, seed):
        table = game.records[0]["table"]
        candidates = table["memory"]["candidates"]
        hands = [table["hand"][seat, : table["held"][seat]].tolist() for seat in (0, 1)]
        for place in set(range(table["dealt"])) - {*hands[0], *hands[1]}:
            assert int(candidates[place]) >> int(game.records["hidden"]["card"][0, place]) & 1
        for seat in (0, 1):
            cards = [NAMES.index(card) for card in game.hand(seat)]
            assert can_match([int(candidates[place]) for place in hands[seat]], cards)


def can_match(places, cards):
    """A hand's places are in no order, so some way of giving each a card must fit."""
    return not places or any(
        places[0] >> card & 1 and can_match(places[1:], [each for each in cards if each != card])
        for card in cards
    )
