"""The fields of an observation that `decode` does not read, where their values are known."""

import numpy as np
import pytest
from plain_war import rank
from playing import hand_made, positions, rearranged, records_along

from war_env import Game, Rules
from war_env.engine import layout as spec
from war_env.engine.batch import observe_rows

RANKS = np.arange(2, 15)


def field(game, name, seat=0):
    return game.observe(seat, "recall")[spec.fields(game.rules, "recall")[name]]


def height(cards):
    return np.mean([(rank(card) - 1) / 13 for card in cards]) if cards else 0


def padded(values, size):
    return np.pad(np.array(values, float), (0, size - len(values)))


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
        for name, seat in (("own_cards", 0), ("their_cards", 1)):
            cards = [(height([card]), height([card]), 1, 0) for card in game.hand(seat)]
            assert field(game, name) == pytest.approx(padded(np.ravel(cards), 12), abs=1e-6)
        depths = [padded([height([card]) for card in pile[:8]], 8) for pile in piles]
        assert field(game, "pile_ranks") == pytest.approx(np.ravel(depths))
        for name, wanted in (("pile_aces", 14), ("pile_kings", 13)):
            depths = [padded([rank(card) == wanted for card in pile[:8]], 8) for pile in piles]
            assert field(game, name).tolist() == np.ravel(depths).tolist()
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
    assert field(game, "own_cards") == pytest.approx([7 / 13, 1 / 13, 0, 1] * 3, abs=1e-6)
    assert field(game, "their_cards") == pytest.approx([height(unseen), 1 / 13, 0, 1] * 3, abs=1e-6)
    assert field(game, "pile_ranks") == pytest.approx([height(unseen)] * 16)
    assert field(game, "pile_kings") == pytest.approx([reach[-2] - reach[-1]] * 16)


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


def test_without_suits_a_seats_own_habits_are_those_that_the_other_is_shown():
    for game in positions(Rules(suits=1, ranks=12), 0, 40):
        assert field(game, "own_habits") == pytest.approx(field(game, "habits", 1), abs=1e-6)


def test_a_card_of_the_same_rank_counts_as_half_below_and_half_above():
    rules = Rules(ranks=3, suits=2, pickup="taker_first")
    shown = set()
    for slot in (0, 1):
        game = Game(rules, deal=(["3C", "3D", "4C"], ["2C", "2D", "4D"]))
        game.step(slot, 0)
        shown.add(tuple(field(game, "habits", 1)[6:]))
        assert field(game, "own_habits")[6:] == pytest.approx([0.25, 0.5, 0.25])
    assert len(shown) == 2


@pytest.mark.parametrize("rules", [Rules(), Rules(ranks=5, hand_size=2), Rules.tiny(max_turns=30)])
def test_what_recall_adds_is_the_same_with_the_suits_renamed(rules):
    suits, rng, memories_differ = "CDHS"[: rules.suits], np.random.default_rng(0), False
    for seed in range(4):
        first = Game(rules, seed=seed)
        piles = [first.hand(seat) + first.pile(seat) for seat in (0, 1)]
        renamed = {card: card[:-1] + suits[~suits.index(card[-1])] for card in piles[0] + piles[1]}
        game = Game(rules, seed=seed, deal=piles)
        twin = Game(rules, seed=seed, deal=[[renamed[card] for card in pile] for pile in piles])
        while not game.over and game.turns < 150:
            slots = [int(rng.integers(len(game.hand(seat)))) for seat in (0, 1)]
            cards = [renamed[game.hand(seat)[slot]] for seat, slot in enumerate(slots)]
            game.step(*slots)
            twin.step(*(twin.hand(seat).index(card) for seat, card in enumerate(cards)))
            one, other = (each.observe(0, "recall") for each in (game, twin))
            added = spec.observation_size(rules)
            np.testing.assert_allclose(one[added:], other[added:], atol=1e-6)
            memories_differ |= np.abs(one - other).max() > 0.01
    assert memories_differ


@pytest.mark.parametrize("rules", [Rules(), Rules.three_wars(hand_size=5), Rules.classic()])
@pytest.mark.parametrize("seat", [0, 1])
def test_rearranging_hidden_cards_changes_nothing_in_recall(rules, seat):
    records = records_along(rules, [1], 120)
    assert records["table"]["at_war"].any()
    one, other = (
        observe_rows(games, np.arange(len(games)), seat, spec.RECALL, rules)[0]
        for games in (records, rearranged(rules, records, seat))
    )
    np.testing.assert_array_equal(one, other)
    assert 0 <= one[:, spec.observation_size(rules) :].min() < one.max() == 1
