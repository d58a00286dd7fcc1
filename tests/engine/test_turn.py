"""The rules of a turn, a sentence at a time, on hand-made deals."""

import itertools
from collections import Counter

import numpy as np
import pytest
from plain_war import deck
from playing import hand_made

from war_env import Game, Rules, decode

ARNESON = Rules(pickup="taker_first")
CLASSIC = Rules.classic(pickup="taker_first")

# The twos tie, three cards each are staked, and then the ace beats the king.
ARNESON_WAR = "2C 9C AC 8C 3C 4C 5C 6C 7C", "2D 9D KD 8D 3D 4D 5D 6D 7D"
CLASSIC_WAR = "2C 3C 4C 5C AC 6C", "2D 3D 4D 5D KD 6D"


def cards(text):
    return text.split()


def counts(game):
    return game.turns, game.rounds, game.ties, game.wars_won


def owned(game, seat):
    return sorted(game.hand(seat) + game.pile(seat))


def chi_square(counts):
    even = counts.total() / len(counts)
    return sum((count - even) ** 2 / even for count in counts.values())


class TestDeal:
    @pytest.mark.parametrize(("rules", "held"), [(Rules(), 3), (Rules.classic(), 0)])
    def test_each_seat_gets_half_of_the_52_cards(self, rules, held):
        game = Game(rules, seed=1)
        assert [len(game.hand(seat)) for seat in (0, 1)] == [held, held]
        assert [len(game.pile(seat)) for seat in (0, 1)] == [26 - held, 26 - held]
        assert sorted(owned(game, 0) + owned(game, 1)) == sorted(deck(rules))
        assert len(deck(rules)) == 52

    def test_a_small_deck_has_the_lowest_ranks_and_the_first_suits(self):
        game = Game(Rules(ranks=2, suits=3), seed=0)
        assert sorted(owned(game, 0) + owned(game, 1)) == cards("2C 2D 2H 3C 3D 3H")

    @pytest.mark.slow
    def test_every_order_of_the_deck_is_equally_likely(self):
        rules = Rules.classic(ranks=2, suits=2)
        games = (Game(rules, seed=seed) for seed in range(9600))
        seen = Counter(tuple(game.pile(0) + game.pile(1)) for game in games)
        assert len(seen) == 24
        assert chi_square(seen) < 63.9  # passed by chance all but once in 100,000

    def test_the_hand_is_the_top_three_sorted_by_rank_then_suit(self):
        game = hand_made(ARNESON, "10C 9S 9D 2C AS", "AH 2S 10H")
        assert (game.hand(0), game.pile(0)) == (cards("9D 9S 10C"), cards("2C AS"))
        assert (game.hand(1), game.pile(1)) == (cards("2S 10H AH"), [])


class TestPlainTurn:
    @pytest.mark.parametrize(
        ("low", "high"), list(itertools.pairwise(cards("2 3 4 5 6 7 8 9 10 J Q K A")))
    )
    def test_the_higher_rank_takes_both_whatever_the_suits(self, low, high):
        assert [self.winner(high + "C", low + "S"), self.winner(low + "S", high + "C")] == [0, 1]

    @staticmethod
    def winner(first, second):
        game = hand_made(CLASSIC, first, second)
        game.step()
        assert sorted(game.pile(game.winner)) == sorted([first, second])
        return game.winner

    def test_a_two_does_not_beat_an_ace(self):
        assert self.winner("2S", "AC") == 1

    @pytest.mark.parametrize(("first", "second"), list(itertools.permutations("CDHS", 2)))
    def test_suits_never_break_a_tie(self, first, second):
        game = hand_made(CLASSIC, f"7{first} 2C", f"7{second} 3C")
        game.step()
        assert game.at_war

    @pytest.mark.parametrize(("slot", "card"), [(0, "3C"), (1, "9C"), (2, "KC")])
    def test_an_action_plays_its_slot_and_the_hand_is_refilled(self, slot, card):
        game = hand_made(ARNESON, "KC 3C 9C 4C 5C", "2D 2H 2S 6D 7D")
        game.step(slot, 1)
        assert set(game.hand(0)) == {"KC", "3C", "9C", "4C"} - {card}
        assert game.pile(0) == ["5C", card, "2H"]
        assert (game.hand(1), game.pile(1)) == (cards("2D 2S 6D"), ["7D"])
        assert counts(game) == (1, 1, 0, (0, 0))

    def test_a_seat_with_an_empty_pile_draws_what_it_has_just_taken(self):
        game = hand_made(ARNESON, "AC", "2D 3D")
        game.step(0, 0)
        assert (game.hand(0), game.pile(0)) == (cards("2D AC"), [])

    def test_an_empty_slot_is_masked_and_plays_the_highest_card(self):
        game = hand_made(ARNESON, "3C KC", "4D 5D 6D 7D")
        assert game.action_mask(0).tolist() == [1, 1, 0]
        assert game.action_mask(1).tolist() == [1, 1, 1]
        assert game.action_mask(0).dtype == np.int8
        game.step(2, 0)
        assert decode(game.observe(0)).last_cards.tolist() == [13, 4]

    @pytest.mark.parametrize("rules", [ARNESON, CLASSIC])
    def test_a_seat_with_no_cards_loses(self, rules):
        game = hand_made(rules, "2C", "3C 4C")
        assert (game.over, game.winner) == (False, None)
        game.step(0, 0)
        assert (game.over, game.winner, game.ending) == (True, 1, "cards")


class TestWar:
    def test_a_tie_draws_first_and_then_stakes_from_the_pile(self):
        game = hand_made(ARNESON, *ARNESON_WAR)
        game.step(0, 0)
        assert game.at_war
        assert game.hand(0) == cards("8C 9C AC")
        assert (game.pot(0), game.pile(0)) == (cards("2C 3C 4C 5C"), cards("6C 7C"))
        assert counts(game) == (1, 0, 1, (0, 0))

    @pytest.mark.parametrize("winner", [0, 1])
    def test_arneson_gives_the_winner_eight_cards_and_the_loser_the_tied_pair(self, winner):
        game = hand_made(ARNESON, *(ARNESON_WAR[::-1] if winner else ARNESON_WAR))
        game.step(0, 0)
        game.step(2, 2)
        assert game.pile(winner) == cards("7C 3C 4C 5C AC 3D 4D 5D KD")
        assert game.pile(1 - winner) == cards("7D 2D 2C")
        assert not game.at_war
        assert counts(game) == (2, 1, 1, (1 - winner, winner))

    def test_classic_gives_the_winner_all_ten(self):
        game = hand_made(CLASSIC, *CLASSIC_WAR)
        game.step()
        game.step()
        assert game.pile(0) == cards("6C 2C 3C 4C 5C AC 2D 3D 4D 5D KD")
        assert game.pile(1) == ["6D"]
        assert counts(game) == (2, 1, 1, (1, 0))

    def test_who_takes_the_pair_is_a_rule_apart_from_the_hand(self):
        game = hand_made(ARNESON.changed({"tied_pair": "winner"}), *ARNESON_WAR)
        game.step(0, 0)
        game.step(2, 2)
        assert game.pile(1) == ["7D"]
        game = hand_made(CLASSIC.changed({"tied_pair": "loser"}), *CLASSIC_WAR)
        game.step()
        game.step()
        assert game.pile(1) == cards("6D 2D 2C")

    def test_a_repeated_tie_stakes_nothing_and_the_loser_gets_only_the_first_pair(self):
        game = hand_made(ARNESON, *ARNESON_WAR)
        game.step(0, 0)
        game.step(1, 1)  # the nines, chosen from the hands
        assert game.at_war
        assert game.pot(0) == cards("2C 3C 4C 5C 9C")
        game.step(2, 2)
        assert game.pile(0) == cards("3C 4C 5C 9C AC 3D 4D 5D 9D KD")
        assert game.pile(1) == cards("2D 2C")
        assert counts(game) == (3, 1, 2, (1, 0))

    @pytest.mark.parametrize(
        ("repeat_tie", "pot"), [("one_card", "2C 3C 4C"), ("full_war", "2C 3C 4C 5C")]
    )
    def test_full_war_stakes_again_at_every_tie(self, repeat_tie, pot):
        game = hand_made(Rules.classic(face_down=1, repeat_tie=repeat_tie), *CLASSIC_WAR)
        game.step()
        game.step()
        assert game.pot(0) == cards(pot)

    @pytest.mark.parametrize("face_down", range(6))
    def test_face_down_sets_the_stake(self, face_down):
        game = hand_made(Rules(face_down=face_down), *ARNESON_WAR)
        game.step(0, 0)
        assert game.pot(1) == cards("2D 3D 4D 5D 6D 7D")[: 1 + face_down]

    @pytest.mark.parametrize("rules", [ARNESON, CLASSIC])
    def test_the_last_war_wins_at_once_before_any_draw(self, rules):
        rules = rules.changed({"wars_to_win": 1})
        deal = ARNESON_WAR if rules.hand_size else CLASSIC_WAR
        game = hand_made(rules, *deal[::-1])
        game.step(0, 0)
        game.step(*[rules.action_count - 1] * 2)
        assert (game.winner, game.ending, game.wars_won) == (1, "wars", (0, 1))
        assert len(game.hand(1)) == max(rules.hand_size - 1, 0)

    def test_the_short_game_takes_three_wars(self):
        rules = Rules.classic(wars_to_win=3, face_down=0)
        game = hand_made(rules, "2C AC 3C AD 4C AH 5C", "2D KC 3D KD 4D KH 5D")
        for _ in range(5):
            game.step()
        assert (game.over, game.wars_won) == (False, (2, 0))
        game.step()
        assert (game.winner, game.wars_won) == (0, (3, 0))

    @pytest.mark.parametrize("seat", [0, 1])
    def test_nobody_sees_a_face_down_card_not_even_its_taker(self, seat):
        other_stakes = ARNESON_WAR[0].replace("3C", "QC"), ARNESON_WAR[1].replace("4D", "JD")
        # The swapped cards lie at the bottoms, so that the same cards are in play.
        one = hand_made(ARNESON, ARNESON_WAR[0] + " QC", ARNESON_WAR[1] + " JD")
        other = hand_made(ARNESON, other_stakes[0] + " 3C", other_stakes[1] + " 4D")
        for slot in (0, 2):
            one.step(slot, slot)
            other.step(slot, slot)
            assert one.pile(0) != other.pile(0)
            assert one.observe(seat).tolist() == other.observe(seat).tolist()
            assert one.scene(seat) == other.scene(seat)


def after_a_tie(rules, short_pile, first, second):
    """Both seats tie with a two, holding these many other cards."""
    piles = [
        ["2" + suit, *(name + suit for name in "3456789"[:count])]
        for suit, count in (("C", first), ("D", second))
    ]
    game = Game(rules.changed({"short_pile": short_pile}), seed=0, deal=piles)
    game.step(0, 0)
    return game


class TestRunningShort:
    @pytest.mark.parametrize("short_pile", ["stake_remaining", "lose", "draw"])
    @pytest.mark.parametrize(("rules", "enough"), [(ARNESON, 6), (CLASSIC, 4)])
    def test_a_seat_with_just_enough_is_not_short(self, rules, enough, short_pile):
        game = after_a_tie(rules, short_pile, enough, enough)
        assert not game.over
        assert len(game.pot(0)) == len(game.pot(1)) == 4

    @pytest.mark.parametrize(
        ("rules", "left", "staked"),
        [(ARNESON, 5, 2), (ARNESON, 3, 0), (ARNESON, 1, 0), (CLASSIC, 3, 2), (CLASSIC, 1, 0)],
    )
    def test_stake_remaining_stakes_what_it_can_and_plays_on(self, rules, left, staked):
        game = after_a_tie(rules, "stake_remaining", left, 7)
        assert not game.over
        assert (len(game.pot(0)), len(game.pot(1))) == (1 + staked, 4)
        assert len(game.pile(0)) == (0 if rules.hand_size else 1)

    @pytest.mark.parametrize("swapped", [False, True])
    @pytest.mark.parametrize(("rules", "few"), [(ARNESON, 5), (CLASSIC, 3)])
    @pytest.mark.parametrize(
        ("short_pile", "first", "second", "winner"),
        [
            ("stake_remaining", "none", "plenty", 1),
            ("stake_remaining", "none", "few", 1),
            ("stake_remaining", "none", "none", None),
            ("lose", "few", "plenty", 1),
            ("lose", "none", "plenty", 1),
            ("lose", "few", "few", None),
            ("lose", "none", "few", None),
            ("draw", "few", "plenty", None),
            ("draw", "none", "plenty", None),
            ("draw", "few", "few", None),
        ],
    )
    def test_the_game_ends_with_nothing_staked(
        self, rules, few, short_pile, first, second, winner, swapped
    ):
        sizes = [{"none": 0, "few": few, "plenty": 7}[each] for each in (first, second)]
        if swapped:
            sizes, winner = sizes[::-1], winner and 0
        game = after_a_tie(rules, short_pile, *sizes)
        assert (game.ending, game.winner) == ("short", winner)
        assert (game.pot(0), game.pot(1)) == (["2C"], ["2D"])
        assert [len(owned(game, seat)) for seat in (0, 1)] == sizes
        assert counts(game) == (1, 0, 1, (0, 0))

    @pytest.mark.parametrize(
        ("short_pile", "winner"), [("stake_remaining", 1), ("lose", 1), ("draw", None)]
    )
    @pytest.mark.parametrize("rules", [ARNESON, CLASSIC])
    def test_a_repeated_tie_can_use_up_the_last_card(self, rules, short_pile, winner):
        game = after_a_tie(rules.changed({"face_down": 0}), short_pile, 1, 7)
        game.step(0, 0)
        assert (game.ending, game.winner) == ("short", winner)
        assert counts(game) == (2, 0, 2, (0, 0))

    @pytest.mark.parametrize(("repeat_tie", "over"), [("one_card", False), ("full_war", True)])
    def test_a_repeated_tie_is_short_only_of_the_stake_that_it_needs(self, repeat_tie, over):
        game = after_a_tie(CLASSIC.changed({"repeat_tie": repeat_tie}), "lose", 5, 7)
        game.step()
        assert game.over == over

    def test_a_seat_that_loses_a_war_with_its_last_card_lives_on_the_tied_pair(self):
        game = hand_made(ARNESON, "2C 3C", "2D AD")
        game.step(0, 0)
        game.step(0, 0)
        assert not game.over
        assert game.hand(0) == cards("2C 2D")


class TestPickup:
    @pytest.mark.parametrize(
        ("pickup", "pile"),
        [("taker_first", "AD 2C"), ("loser_first", "2C AD"), ("seat_order", "2C AD")],
    )
    def test_fixed_orders_in_a_plain_turn(self, pickup, pile):
        game = hand_made(Rules.classic(pickup=pickup), "2C", "AD")
        game.step()
        assert game.pile(1) == cards(pile)

    def test_seat_order_holds_for_the_pot_and_for_the_pair(self):
        game = hand_made(Rules(pickup="seat_order"), *ARNESON_WAR[::-1])
        game.step(0, 0)
        game.step(2, 2)
        assert game.pile(1) == cards("7C 3D 4D 5D KD 3C 4C 5C AC")
        assert game.pile(0) == cards("7D 2D 2C")

    @pytest.mark.slow
    def test_the_pot_and_the_pair_are_shuffled_evenly_and_separately(self):
        seen, views = Counter(), set()
        rules = Rules.classic(face_down=1, tied_pair="loser")
        for seed in range(9600):
            game = hand_made(rules, "2C 3C AC", "2D 3D KD", seed)
            game.step()
            game.step()
            seen[*game.pile(0), *game.pile(1)] += 1
            views.add(game.observe(0).tobytes() + game.observe(1).tobytes())
        assert {frozenset(order[4:]) for order in seen} == {frozenset(["2C", "2D"])}
        assert len(seen) == 24 * 2
        assert chi_square(seen) < 100.2  # passed by chance all but once in 100,000
        assert len(views) == 1, "nobody sees the order"


class TestLimit:
    @pytest.mark.parametrize(
        ("first", "second", "winner"),
        [("AC 2C", "3D 4D", 0), ("AC", "3D 4D 5D 6D", 1), ("AC", "3D 4D 5D", None)],
    )
    @pytest.mark.parametrize("hand_size", [0, 3])
    def test_more_cards_win_and_equal_is_a_draw(self, hand_size, first, second, winner):
        game = hand_made(Rules(hand_size=hand_size, max_turns=1), first, second)
        game.step(game.rules.action_count - 1, 0)
        assert (game.ending, game.winner) == ("limit", winner)

    def test_an_open_war_is_played_out_past_the_limit(self):
        game = hand_made(Rules(max_turns=1), *ARNESON_WAR)
        for slot in (0, 1):
            game.step(slot, slot)
            assert not game.over
            assert decode(game.observe(0), game.rules).turns_left == 0
        game.step(2, 2)
        assert (game.ending, game.winner, game.turns) == ("limit", 0, 3)

    @pytest.mark.parametrize(("wars_to_win", "winner"), [(3, 0), (None, 1)])
    def test_wars_decide_first_only_where_they_are_counted(self, wars_to_win, winner):
        rules = Rules.classic(max_turns=2, face_down=0, wars_to_win=wars_to_win)
        game = hand_made(rules, "2C AC", "2D KD 3D 4D 5D 6D 7D")
        game.step()
        game.step()
        assert (game.ending, game.winner) == ("limit", winner)

    def test_cards_break_a_tie_in_wars(self):
        game = hand_made(Rules.three_wars(max_turns=1), "2C 3C", "4D 5D")
        game.step(0, 0)
        assert (game.ending, game.winner) == ("limit", 1)

    def test_losing_the_last_card_on_the_last_turn_is_not_the_limit(self):
        game = hand_made(Rules(max_turns=1), "2C", "3C")
        game.step(0, 0)
        assert game.ending == "cards"

    @pytest.mark.parametrize(("max_turns", "turns"), [(1000, 1000), (None, 1500)])
    def test_without_a_limit_a_game_need_not_end(self, max_turns, turns):
        # Each seat wins a turn and gives the next away.
        game = hand_made(Rules(max_turns=max_turns), "2C 5C", "3C 4C")
        while not game.over and game.turns < 1500:
            game.step(*((2, 0) if "5C" in game.hand(0) and len(game.hand(0)) < 3 else (0, 2)))
        assert (game.turns, game.over) == (turns, max_turns is not None)
