import io
import itertools

import numpy as np
import pytest
from PIL import Image, ImageSequence
from playing import positions

from war_env import Game, InputError, Rules
from war_env.drawing import account
from war_env.drawing.account import PLAYERS
from war_env.drawing.picture.gif import write_gif
from war_env.drawing.picture.table import table_image


def test_each_frame_decodes_to_its_scene_and_wars_stay_longer():
    rules = Rules(ranks=5, wars_to_win=1)
    scenes = [game.scene() for game in positions(rules, seed=1, turns=100)]
    file = io.BytesIO()
    write_gif(file, scenes, PLAYERS)
    durations = []
    with Image.open(file) as gif:
        assert gif.info["loop"] == 0
        for scene, frame in zip(scenes, ImageSequence.Iterator(gif), strict=True):
            error = np.abs(np.asarray(frame.convert("RGB"), int) - np.asarray(table_image(scene)))
            assert error.max() < 64
            assert error.mean() < 2
            durations.append(frame.info["duration"])
    assert scenes[-2].at_war
    assert durations[0] < durations[-2] < durations[-1]


def test_frames_are_written_as_they_come():
    file, sizes = io.BytesIO(), []

    def scenes():
        for game in positions(Rules(), seed=0, turns=4):
            sizes.append(file.tell())
            yield game.scene()

    write_gif(file, scenes(), PLAYERS)
    assert len(set(sizes)) == 5


def test_a_game_past_the_limit_is_refused(monkeypatch):
    file, scene = io.BytesIO(), Game(seed=0).scene()
    with pytest.raises(InputError, match="a GIF holds at most 10,000 turns"):
        write_gif(file, [scene] * 10_002, PLAYERS)
    assert file.tell() == 0
    monkeypatch.setattr(account, "MAX_DRAWN_TURNS", 2)
    with pytest.raises(InputError, match="at most 2 turns"):
        write_gif(file, itertools.repeat(scene), PLAYERS)
