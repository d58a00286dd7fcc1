import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from playing import hand_made
from typer.testing import CliRunner

from war_env import Game, InputError, Rules, make_agent
from war_env.cli.app import app
from war_env.cli.terminal_game import hint

COMMAND = [sys.executable, "-m", "war_env", "play", "saver", "--seed", "1"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX terminal or locale")


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    for name in ("FORCE_COLOR", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)


def play(typed, *arguments):
    arguments = ["play", "--seed", "1", "--ascii", *arguments]
    done = CliRunner().invoke(app, arguments, typed, catch_exceptions=False)
    assert done.exit_code == 0
    return done.stdout


def plays_in(text):
    return re.findall(r"You played (\w+), \S+ played (\w+)\.", text)


def percentages(text):
    return [int(number) for number in re.findall(r"(\d+)%", text)]


def test_a_piped_game_is_the_engines_game():
    game, expected = Game(Rules.three_wars(), 1), []
    while not game.over:
        expected.append((game.hand(0)[0], game.hand(1)[-1]))
        game.step(0, 2)
    text = play("1\n" * 400, "highest")
    assert plays_in(text) == expected
    assert text.count("won the war") == sum(game.wars_won) > 0
    assert text.splitlines()[-1].startswith(f"{('You', 'highest')[game.winner]} won the game")
    assert "\x1b" not in text


@pytest.mark.parametrize("typed", ["12q3", "1 2\nQuit\n3\n", "1\r\n2\r\n", b"\xef\xbb\xbf1\n2"])
def test_quitting_and_the_end_of_input_leave_cleanly(typed):
    assert play(typed, "saver").endswith("You left the game after 2 turns.\n")


def test_other_keys_play_no_card():
    text = play(b"0\n4\nw\n\n-1\n\x1b[2J\n\xff\n", "saver")
    assert text.count("plays no card") == 6
    assert "\x1b" not in text
    assert not plays_in(text)


def test_the_agents_card_does_not_depend_on_the_persons():
    turns = [plays_in(play(key, "random"))[0] for key in "123"]
    assert [mine for mine, _ in turns] == Game(Rules.three_wars(), 1).hand(0)
    assert len({theirs for _, theirs in turns}) == 1


def test_a_fresh_seed_is_shown_and_gives_the_same_game_again():
    first = CliRunner().invoke(app, ["play", "random", "--ascii"], "123123").stdout
    assert play("123123", "random", "--seed", re.search(r"--seed (\d+)", first)[1]) == first


@pytest.mark.parametrize("agent", [[], ["champion"], ["saver"]])
def test_classic_needs_no_champion(agent):
    game = Game(Rules.classic(), 1)
    tops = list(zip(game.pile(0), game.pile(1), strict=True))
    text = play("\n1\nh\n", *agent, "--game", "classic")
    assert plays_in(text) == tops[:2]
    assert "nothing to choose" in text


def test_w_plays_classic_on_to_the_next_war():
    game = Game(Rules.classic(), 1)
    while not game.at_war:
        game.step()
    text = play("w", "--game", "classic")
    assert len(plays_in(text)) == game.turns > 1
    assert "A tie: war!" in text


def test_the_default_is_three_wars_against_the_champion():
    text = play("123")
    assert text.startswith("You against champion")
    assert "First to win 3 wars" in text
    assert text == play("123", "champion", "--game", "three-wars")


@pytest.mark.parametrize(
    ("name", "rules"), [("three-wars", Rules.three_wars()), ("arneson", Rules())]
)
def test_the_hint_is_the_champions_probabilities(name, rules):
    probs = make_agent("champion", rules).probabilities(Game(rules, 1).observe(0, "recall"))
    text = play("h", "saver", "--game", name)
    np.testing.assert_allclose(percentages(text), 100 * probs, atol=0.51)
    assert not plays_in(text)


def test_the_hint_for_a_short_hand_adds_up():
    game = hand_made(Rules(), "2C AS", "3C 4C 5C")
    shown = percentages(hint(make_agent("champion"), game, symbols=False))
    assert len(shown) == 2
    assert sum(shown) == pytest.approx(100, abs=1)


def test_under_other_rules_the_champion_plays_and_hints_only_if_allowed():
    text = play("h1", "--rule", "face_down=1", "--allow-other-rules")
    assert "The champion would play" in text
    assert "champion played" in text
    with pytest.raises(InputError, match="made for other rules"):
        play("", "champion", "--rule", "face_down=1")


@pytest.mark.parametrize("rule", ["hand_size=5", "face_down=1"])
def test_under_other_rules_counter_stands_in_for_the_champion(rule):
    text = play("h1", "--rule", rule)
    assert text.startswith("counter stands in for the champion")
    assert "No hint: the champion was made for other rules" in text
    assert "counter played" in text


@posix_only
def test_no_color_turns_off_every_escape_code(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[" in play("1", "saver")
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in play("1", "saver")


@pytest.mark.slow
@posix_only
def test_the_c_locale_gets_ascii():
    done = subprocess.run(
        COMMAND, input=b"1", capture_output=True, env=os.environ | {"LC_ALL": "C"}
    )
    assert done.returncode == 0
    assert done.stdout.isascii()
    assert len(plays_in(done.stdout.decode())) == 1


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize(("ending", "status"), [("q", 0), ("Ctrl-D", 0), ("Ctrl-C", 130)])
def test_a_terminal_takes_single_keys_and_is_restored(ending, status):
    import termios

    keyboard, terminal = os.openpty()
    usual = termios.tcgetattr(terminal)
    child = subprocess.Popen(COMMAND, stdin=terminal, stdout=subprocess.PIPE)

    def wait_for_prompt():
        shown = b""
        while not shown.endswith(b"q to quit: "):
            shown += (more := child.stdout.read1())
            assert more
        while termios.tcgetattr(terminal) == usual:
            assert child.poll() is None
            time.sleep(0.01)
        return shown.decode()

    with child, os.fdopen(terminal), os.fdopen(keyboard, "wb", buffering=0) as keys:
        wait_for_prompt()
        keys.write(b"\x1b[13~1\x1b[1;2A")  # F3, then 1, then Shift-Up
        assert "You played" in wait_for_prompt()
        if ending == "Ctrl-C":
            child.send_signal(signal.SIGINT)
        else:
            keys.write(b"q" if ending == "q" else b"\x04")
        assert child.wait(240) == status
        assert termios.tcgetattr(terminal) == usual
        assert b"You played" not in child.stdout.read()
