import html
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from war_env import AgentError, InputError, Rules, evaluate, make_agent, replay
from war_env.agents.network import Network
from war_env.cli.app import app
from war_env.engine.layout import observation_size

SHORT = ["--game", "three-wars", "--rule", "max_turns=6"]


def watch(*arguments):
    return CliRunner().invoke(app, ["watch", *map(str, arguments)], catch_exceptions=False).stdout


def turns_in(text):
    return len(re.findall(r"^Turn \d+$", text, re.MULTILINE))


def save_agent(path):
    weights = np.random.default_rng(0).normal(0, 0.2, (observation_size(Rules()), 3))
    layer = weights.astype("f4"), np.zeros(3, "f4")
    Network((layer,), "ReLU", "masked", rules=Rules()).save(path)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)


@pytest.mark.slow
@pytest.mark.parametrize("deterministic", [False, True])
def test_it_shows_the_evaluations_game(deterministic):
    save_agent("mine.npz")
    options = {"per_game": True, "allow_other_rules": True, "deterministic": deterministic}
    report = evaluate("mine.npz", "random", 4, 7, Rules.three_wars(), **options)
    flags = ["--seed", 7, "--game", "three-wars", "--allow-other-rules"]
    flags += ["--deterministic"] * deterministic
    for index, result in enumerate(report.results):
        text = watch("mine.npz", "random", "--index", index, *flags)
        assert turns_in(text) == report.turns[index]
        assert f"{'mine.npz' if result > 0 else 'random'} won the game" in text


@pytest.mark.slow
def test_a_users_agent_is_replayed_with_its_games_and_observation(tmp_path, monkeypatch):
    (tmp_path / "watched.py").write_text(
        "import numpy as np\n"
        "def policy(obs, masks):\n"
        f"    assert obs.shape[1] == {observation_size(Rules(), 'table')}\n"
        "    return np.random.randint(3, size=len(obs))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    agent = make_agent("watched:policy", observation="table")
    report = evaluate(agent, "saver", 6, 0, Rules.three_wars(), per_game=True)
    flags = ["--games", 6, "--observation", "table", "--game", "three-wars"]
    shown = [watch("watched:policy", "saver", "--index", index, *flags) for index in range(6)]
    assert [turns_in(text) for text in shown] == report.turns.tolist()


def test_only_reveal_shows_the_opponents_hand():
    hidden = watch("saver", "random", "--ascii", *SHORT)
    assert hidden.isascii()
    assert len(re.findall(r"random .* hand ### ### ###", hidden)) == turns_in(hidden) > 0
    assert "###" not in watch("saver", "random", "--ascii", "--reveal", *SHORT)


def test_a_gif_has_the_deal_and_a_frame_for_each_turn(tmp_path):
    assert "game.gif" in watch("saver", "random", "--gif", "game.gif", *SHORT)
    with Image.open("game.gif") as gif:
        assert gif.n_frames == turns_in(watch("saver", "random", *SHORT)) + 1
    assert [path.name for path in tmp_path.iterdir()] == ["game.gif"]


def test_the_page_is_the_replays(tmp_path):
    text = watch("saver", "random", "--html", "a.html", "--coach", "highest", "--reveal", *SHORT)
    game = replay(
        "saver", "random", rules=Rules.three_wars(max_turns=6), reveal=True, coach="highest"
    )
    assert (tmp_path / "a.html").read_text("utf-8") == game.to_html()
    assert f"Wrote {game.turns} turns to a.html" in text


@pytest.mark.slow
def test_the_command_in_a_page_makes_that_page(tmp_path):
    save_agent("-my agent.npz")
    flags = shlex.split("--seed 4 --index 3 --games 8 --reveal --deterministic --allow-other-rules")
    flags += ["--coach", "champion-v1", "--observation", "memory", *SHORT]
    watch("--html", "a.html", *flags, "--", "-my agent.npz", "random")
    page = (tmp_path / "a.html").read_text("utf-8")
    marked_up = re.search(r'<pre id="command">(.*)</pre>', page)[1]
    program, command, *arguments = shlex.split(html.unescape(re.sub("<.*?>", "", marked_up)))
    assert (program, command) == ("war-env", "watch")
    assert set(flags) <= set(arguments)
    watch(*arguments)
    assert (tmp_path / "replay.html").read_text("utf-8") == page


@pytest.mark.parametrize("flag", ["--gif", "--html"])
def test_a_looping_game_is_refused_before_anything_is_drawn(flag, tmp_path):
    rules = Rules.classic(pickup="seat_order")
    index = evaluate("random", "random", 40, rules=rules, per_game=True).turns.argmax()
    looping = "--game", "classic", "--rule", "pickup=seat_order", "--index", index
    with pytest.raises(InputError, match="at most 10,000 turns, and this game reaches 100,00"):
        watch("random", "random", flag, "game", *looping)
    assert not list(tmp_path.iterdir())


def test_a_failing_agent_leaves_the_old_gif(tmp_path):
    (tmp_path / "game.gif").write_text("old")
    with pytest.raises(AgentError):
        watch("operator:neg", "random", "--gif", "game.gif")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.slow
def test_an_unwritable_gif_is_reported_before_any_agent_is_loaded():
    command = [sys.executable, "-m", "war_env", "watch", "nobody", "saver", "--gif", "no/game.gif"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(r"Error: cannot write no.game\.gif: .*\n", done.stderr)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows refuses such a file name")
def test_names_stay_text():
    save_agent("[red]\x1b[2J.npz")
    text = watch("[red]\x1b[2J.npz", "saver", "--allow-other-rules", *SHORT)
    assert "\x1b" not in text
    assert "[red]\\x1b[2J.npz played" in text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["saver", "nobody"], "unknown agent 'nobody'"),
        (["saver", "random", "--games", 2, "--index", 2], "past the last of 2 games"),
        (["saver", "random", "--normalize", "stats.pkl"], "for an agent of your own"),
        (["saver", "random", "--coach", "counter"], "add --html FILE"),
        (["saver", "random", "--html", "a", "--coach", "nobody"], "unknown agent 'nobody'"),
        (["saver", "random", "--html", "a", "--gif", "a"], "already uses that file"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        watch(*arguments)
