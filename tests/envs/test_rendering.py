import copy
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from playing import IDS

from war_env import InputError
from war_env.envs import pettingzoo
from war_env.envs.rendering import RENDER_MODES
from war_env.envs.single import WarEnv

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def _no_display(monkeypatch):
    """SDL's dummy driver stands in for a display, and a driver that it lacks for none."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "absent")


@pytest.fixture
def pygame(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    import pygame

    yield pygame
    pygame.display.quit()


def started(mode):
    env = gym.make(IDS[1], render_mode=mode)
    env.reset(seed=0)
    return env


def test_no_mode_draws_nothing_and_an_unknown_mode_is_refused(capsys):
    assert started(None).unwrapped.render() is None
    assert capsys.readouterr().out == ""
    with pytest.raises(InputError, match="render_mode must be one of"):
        WarEnv(render_mode="svg")


def test_rgb_frames_are_fresh_arrays_of_one_even_size():
    env = started("rgb_array")
    first = env.render()
    kept = first.copy()
    env.step(0)
    second = env.render()
    assert first.shape == second.shape == (640, 768, 3)
    assert first.dtype == np.uint8
    assert first.flags.writeable
    assert np.array_equal(first, kept)
    assert not np.array_equal(first, second)


def test_ansi_returns_the_learners_hand_and_prints_nothing(capsys):
    env = started("ansi")
    text = env.render().translate(str.maketrans("♣♦♥♠", "CDHS"))
    game = env.unwrapped.game
    assert all(card in text for card in game.hand(0))
    assert not any(card in text for card in game.hand(1))
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("lacking", ["display", "pygame"])
def test_human_falls_back_on_text(lacking, monkeypatch, capsys):
    if lacking == "pygame":
        monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
        monkeypatch.setitem(sys.modules, "pygame", None)
    env = started("human")
    env.step(0)
    shown = capsys.readouterr().out
    assert "Turn 0 of 300" in shown
    assert "Turn 1 of 300" in shown
    assert env.render() is None


def test_human_shows_the_rgb_frame_in_a_window(pygame, capsys):
    env = started("human")
    env.step(0)
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    twin = started("rgb_array")
    twin.step(0)
    assert np.array_equal(shown, twin.render())
    assert "Turn" not in capsys.readouterr().out
    env.close()
    assert pygame.display.get_surface() is None


def test_a_window_that_the_person_shuts_stays_shut(pygame):
    env = started("human")
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    env.step(0)
    env.step(0)
    assert pygame.display.get_surface() is None


@pytest.mark.usefixtures("pygame")
@pytest.mark.parametrize("mode", RENDER_MODES)
def test_an_env_copies_and_pickles_after_rendering(mode):
    env = started(mode)
    env.render()
    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    obs = env.step(1)[0]
    for twin in twins:
        assert np.array_equal(twin.step(1)[0], obs)
        assert np.array_equal(twin.render(), env.render())


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
def test_the_aec_frame_does_not_show_the_first_movers_card(mode):
    env = pettingzoo.env(render_mode=mode)
    env.reset(seed=0)
    before = env.render()
    env.step(2)
    assert np.array_equal(env.render(), before)
    env.step(0)
    assert not np.array_equal(env.render(), before)


@pytest.mark.slow
@pytest.mark.filterwarnings("default")
def test_record_video_writes_the_game(tmp_path):
    from moviepy.config import FFMPEG_BINARY

    env = gym.make(IDS[0], render_mode="rgb_array", rules={"max_turns": 3})
    env = gym.wrappers.RecordVideo(env, str(tmp_path / "videos"))
    env.reset(seed=0)
    while not env.step(0)[2]:
        pass
    turns, last = env.unwrapped.game.turns, env.unwrapped.render()
    env.close()
    (video,) = (tmp_path / "videos").glob("*.mp4")
    # Not moviepy's reader, which leaves its pipes open if ffmpeg ends first.
    command = [FFMPEG_BINARY, "-i", video, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    pixels = subprocess.run(command, capture_output=True, check=True).stdout
    frames = np.frombuffer(pixels, np.uint8).reshape(-1, *last.shape)
    assert len(frames) == turns + 1
    assert np.abs(frames[-1].astype(int) - last).mean() < 4
