"""The one rule for values, and the ways in that share it."""

import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import typer
from commands import war_env_prints
from typer.testing import CliRunner

from war_env import Game, InputError, Rules, evaluate, simulate
from war_env.cli.app import app
from war_env.engine.rules import resolve_rules
from war_env.envs.vector import WarVectorEnv
from war_env.errors import items_of, real_number, true_or_false, whole_number

THOUSANDS = [1e3, "1e3", " 1000 ", "1_000", "1,000", "1000.0", np.array(1e3), Decimal("1E3")]
NOT_NUMBERS = [True, np.True_, None, "", "many", "nan", float("inf"), [1], np.ones(1), np.ndarray]


@pytest.mark.parametrize("value", THOUSANDS)
def test_a_whole_number_is_taken_in_any_type(value):
    assert repr(whole_number("games", value, 1)) == "1000"


@pytest.mark.parametrize("value", [*NOT_NUMBERS, 1.5, "1e-3", "128,256", "1.0000000000000000001"])
def test_what_is_not_exactly_one_whole_number_is_refused(value):
    with pytest.raises(InputError, match="games must be a whole number of 0 or more"):
        whole_number("games", value, 0)


def test_a_long_seed_is_never_rounded():
    assert whole_number("seed", str(2**64 + 1), 0) == 2**64 + 1
    assert whole_number("seed", 1e23, 0) == 10**23 != int(1e23)
    with pytest.raises(InputError, match="seed must be"):
        whole_number("seed", float(2**64 + 1), 0)
    for endless in (10**5000, -(10**5000), "1e999999999"):
        with pytest.raises(InputError, match="seed has too many digits"):
            whole_number("seed", endless, 0)


def test_a_real_number_is_taken_in_any_type():
    for value in ("2.5e-1", " .25", np.float32(0.25), Fraction(1, 4), Decimal("0.25")):
        assert repr(real_number("rate", value, 0, 1)) == "0.25"
    for value in (*NOT_NUMBERS, "0,25", -1, 10**400):
        with pytest.raises(InputError, match="rate must be a number of 0 or more"):
            real_number("rate", value, 0)


def test_truth_is_read_from_words():
    assert all(true_or_false("league", each) is False for each in ("False", "off", 0, np.False_))
    for value in (2, "maybe", "", None):
        with pytest.raises(InputError, match="league must be true or false"):
            true_or_false("league", value)


@pytest.mark.parametrize(
    ("text", "items"),
    [("(64,)", ["64"]), ("[]", []), ("[a]/b.npz", ["[a]/b.npz"]), ("[64,64", ["[64", "64"])],
)
def test_only_a_pair_of_brackets_around_a_list_is_dropped(text, items):
    assert items_of(text) == items


def test_rules_follow_the_rule():
    typed = Rules(hand_size="2", face_down=1.0, max_turns="1e2", wars_to_win="None")
    assert repr(typed) == repr(Rules(hand_size=2, face_down=1, max_turns=100))
    assert resolve_rules("three-wars") == Rules.three_wars()


def test_arguments_follow_the_rule():
    typed = evaluate("saver", "random", 1e2, "3", per_game="false", num_threads=1.0)
    assert typed == evaluate("saver", "random", 100, 3)
    assert typed.results is None
    with pytest.raises(InputError, match="games must be at most"):
        simulate(Rules.tiny(), 1e30, per_game=False)


def test_flags_follow_the_rule():
    command = "evaluate saver --against random --games {} --seed {} --rule max_turns={}"
    typed, clean = command.format("1e2", "3.0", "2e1"), command.format(100, 3, 20)
    assert war_env_prints(*typed.split()) == war_env_prints(*clean.split())
    for games, reason in (("1.5", "a whole number of 1 or more"), ("1e30", "at most")):
        done = CliRunner().invoke(app, ["simulate", "--games", games])
        assert done.exit_code == 2
        assert "'--games'" in done.output
        assert f": it must be {reason}" in done.output


def test_no_command_leaves_a_whole_number_to_typer():
    commands = typer.main.get_command(app).commands.values()
    names = {"games", "steps", "seed", "seeds", "workers", "threads", "index", "iterations"}
    flags = [flag for command in commands for flag in command.params if flag.name in names]
    assert {flag.metavar for flag in flags} == {"N"}


def test_the_word_false_reveals_nothing():
    game = Game(seed=0)
    assert game.scene(reveal="false") == game.scene() != game.scene(reveal="true")


def test_a_time_limit_too_far_to_reach_is_no_limit():
    env = WarVectorEnv(1, max_episode_steps=10**30)
    env.reset(seed=0)
    assert not env.step(np.zeros(1, int))[3].any()


@pytest.mark.slow
def test_plain_values_do_not_import_pydantic():
    code = "import sys, war_env; war_env.Rules(ranks=4); sys.exit('pydantic' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
