"""A game as an animated GIF."""

from collections.abc import Iterable, Sized
from itertools import combinations
from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image

from war_env.drawing.account import Names, require_drawable, war_just_ended
from war_env.drawing.picture.paint import COLOURS
from war_env.drawing.picture.table import table_image
from war_env.engine.scene import Scene

_TURN_MS, _WAR_MS, _END_MS = 1000, 2200, 5000
_UNCHANGED = 255  # the transparent index, which `_palette` leaves free
_TRAILER = b";"


def write_gif(file: BinaryIO, scenes: Iterable[Scene], names: Names) -> None:
    """Write a frame for each scene as it is drawn. Pillow's `save_all` would hold them all."""
    if isinstance(scenes, Sized):
        require_drawable(len(scenes) - 1, "a GIF")
    palette = _palette()
    shown = None
    for turns, scene in enumerate(scenes):
        require_drawable(turns, "a GIF")
        frame = table_image(scene, names).quantize(palette=palette, dither=Image.Dither.NONE)
        pixels = np.asarray(frame)
        if shown is None:
            frame.putpalette(bytes(palette.getpalette() or ()).ljust(3 * 256, b"\0"))
            file.writelines(GifImagePlugin.getheader(frame, info={"loop": 0})[0])
        else:
            frame = Image.fromarray(np.where(pixels == shown, np.uint8(_UNCHANGED), pixels))
        blocks = GifImagePlugin.getdata(
            frame, duration=_duration(scene), transparency=_UNCHANGED, disposal=1
        )
        file.writelines(blocks)
        blocks.clear()  # the list belongs to a class, so it would wait for the garbage collector
        shown = pixels
    file.write(_TRAILER)


def _duration(scene: Scene) -> int:
    if scene.ending is not None:
        return _END_MS
    return _WAR_MS if scene.at_war or war_just_ended(scene) else _TURN_MS


def _palette() -> Image.Image:
    """The table's colours, and the blends of them that smooth edges have."""
    colours = np.array(COLOURS)
    blends = [
        (share * one + (3 - share) * other) // 3
        for one, other in combinations(colours, 2)
        for share in (1, 2)
    ]
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.concatenate([colours, blends]).astype(np.uint8).tobytes())
    return palette
