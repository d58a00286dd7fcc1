import pytest
from playing import hand_made

from war_env import Rules
from war_env.drawing.account import result_account, shown_names, taker_of, turn_account

NAMES = ("Ann", "Bob")


def told(game, seat=0, symbols=False):
    return " ".join(turn_account(game.scene(seat), NAMES, symbols))


def test_a_plain_turn_is_told_from_the_seat_that_sees_it():
    game = hand_made(Rules.classic(), "AS 2C", "8D 3C")
    assert told(game) == "The cards are dealt."
    game.step()
    assert told(game) == "Ann played AS, Bob played 8D. Ann took both."
    assert told(game, 1, True) == "Bob played 8♦, Ann played A♠. Ann took both."
    assert told(game, 0, None) == "Ann played an ace, Bob played an 8. Ann took both."
    assert result_account(game.scene(), NAMES) is None


@pytest.mark.parametrize(
    ("tied_pair", "spoils", "takers"),
    [
        ("loser", "10 cards. Ann took the tied pair, 5C and 5D.", [0, 1, 1, 1, 1, 1]),
        ("winner", "12 cards.", [1, 1, 1, 1, 1, 1]),
    ],
)
def test_a_war_with_a_repeated_tie(tied_pair, spoils, takers):
    rules = Rules.classic(tied_pair=tied_pair)
    game = hand_made(rules, "5C 2C 3C 4C 9C 6C 7C", "5D 2D 3D 4D 9D KD 7D")
    game.step()
    assert told(game) == (
        "Ann played 5C, Bob played 5D. A tie: war! "
        "Each staked 3 cards face down. The pot holds 8 cards."
    )
    assert taker_of(game.scene(), 0) is None
    game.step()
    assert told(game) == (
        "Ann played 9C, Bob played 9D. Another tie: the war goes on. The pot holds 10 cards."
    )
    game.step()
    assert told(game) == f"Ann played 6C, Bob played KD. Bob won the war and took {spoils}"
    assert [taker_of(game.scene(), position) for position in range(6)] == takers


def test_uneven_stakes_are_both_told():
    game = hand_made(Rules.classic(), "5C 2C 3C", "5D 2D 3D 4D 9D")
    game.step()
    assert told(game).endswith("Ann staked 1 face down, Bob 3. The pot holds 6 cards.")


@pytest.mark.parametrize(
    ("changes", "first", "second", "result"),
    [
        ({}, "2C", "3C", "Bob won the game with all the cards."),
        ({"wars_to_win": 1}, "2C AC", "2D 3C", "Ann won the game, 1 war to 0."),
        ({}, "2C", "2D 3C", "Bob won the game: Ann ran short of cards in the war."),
        ({}, "2C", "2D", "The game is a draw: both players ran short of cards in the war."),
        (
            {"short_pile": "draw"},
            "2C",
            "2D 3C 4C 5C 6C",
            "The game is a draw: a player ran short of cards in the war.",
        ),
        ({"max_turns": 1}, "AC 2C", "3C 4C", "Ann won the game at the turn limit, 3 cards to 1."),
        (
            {"max_turns": 1, "wars_to_win": 2, "face_down": 0},
            "2C AC",
            "2D 3C 4C 5C 6C 7C 8C",
            "Ann won the game at the turn limit, 1 war to 0.",
        ),
        (
            {"max_turns": 1},
            "AC",
            "2C 3C 4C",
            "The game is a draw: the players were level at the turn limit.",
        ),
    ],
)
def test_every_ending_says_who_won_and_why(changes, first, second, result):
    game = hand_made(Rules.classic(**changes), first, second)
    while not game.over:
        game.step()
    assert result_account(game.scene(), NAMES) == result


def test_names_are_safe_short_and_distinct():
    assert shown_names(("a\x1b[2J\n", "é"), 20) == ("a\\x1b[2J\\n", "é")
    assert shown_names(("a", "é"), 20, symbols=False) == ("a", "\\xe9")
    assert shown_names(("saver", "saver"), 20) == ("saver (0)", "saver (1)")
    assert shown_names(("runs/first/agent.npz", "b"), 12) == ("...agent.npz", "b")
    assert shown_names(("one/run/agent.npz", "two/run/agent.npz"), 10) == (
        "one...npz",
        "two...npz",
    )
