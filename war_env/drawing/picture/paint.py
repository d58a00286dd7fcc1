"""The colours, the font and the smooth-edged shapes that every picture is made of."""

import functools
import math
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]
Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, right, bottom

FELT: Colour = (24, 104, 72)
SHADE: Colour = (16, 80, 56)
RAIL: Colour = (12, 40, 32)
MINT: Colour = (168, 208, 188)
PAPER: Colour = (252, 252, 244)
INK: Colour = (28, 28, 40)
RED: Colour = (200, 32, 44)
BLUE: Colour = (36, 68, 148)
GOLD: Colour = (248, 196, 64)
SKY: Colour = (124, 208, 252)
SKIN: Colour = (248, 216, 180)
COLOURS = (FELT, SHADE, RAIL, MINT, PAPER, INK, RED, BLUE, GOLD, SKY, SKIN)

_FINE = 6  # Pillow does not smooth edges, so shapes are drawn this much larger and then reduced


@functools.cache
def _font(size: float) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """The font inside Pillow, so that no system font is needed. It has no suit symbols."""
    return ImageFont.load_default(size)


@functools.lru_cache(maxsize=512)
def lettering(text: str, size: int, room: int) -> Image.Image:
    """A mask of one line, in smaller type if it is wider than `room`. Its middle is mid-line."""
    # Set large and reduced, because at small sizes the font's spaces all but vanish.
    scale = 3
    while (width := math.ceil(_font(size * scale).getlength(text) / scale)) > room and size > 1:
        size -= 1
    mask = Image.new("L", ((width + 1) * scale, 2 * size * scale))
    ImageDraw.Draw(mask).text((0, size * scale), text, 255, _font(size * scale), "lm")
    return mask.reduce(scale)


class Sketch:
    """A small transparent picture, drawn in the coordinates of the finished one."""

    def __init__(self, width: int, height: int) -> None:
        self._image = Image.new("RGBA", (width * _FINE, height * _FINE))
        self._draw = ImageDraw.Draw(self._image)

    def box(self, box: Box, radius: float, fill: Colour) -> None:
        self._draw.rounded_rectangle(_fine_box(box), round(radius * _FINE), fill)

    def oval(self, box: Box, fill: Colour, outline: Colour | None = None) -> None:
        self._draw.ellipse(_fine_box(box), fill, outline, _FINE // 2)

    def dot(self, x: float, y: float, radius: float, fill: Colour) -> None:
        self.oval((x - radius, y - radius, x + radius, y + radius), fill)

    def polygon(self, points: Sequence[Point], fill: Colour, outline: Colour | None = None) -> None:
        self._draw.polygon(_fine_points(points), fill)
        if outline:
            self.line([*points, points[0]], outline, 0.5)

    def line(self, points: Sequence[Point], fill: Colour, width: float) -> None:
        self._draw.line(_fine_points(points), fill, round(width * _FINE), joint="curve")

    def text(self, x: float, y: float, text: str, size: float, fill: Colour) -> None:
        """Bold text, centred on a point."""
        weight = round(size * _FINE / 32)
        at = (x * _FINE, y * _FINE)
        self._draw.text(at, text, fill, _font(size * _FINE), "mm", stroke_width=weight)

    def turn(self) -> None:
        """Turn the sketch upside down, to draw the other end of a card."""
        self._image.paste(self._image.transpose(Image.Transpose.ROTATE_180))

    def finished(self) -> Image.Image:
        return self._image.reduce(_FINE)


def _fine_box(box: Box) -> tuple[int, int, int, int]:
    left, top, right, bottom = (round(edge * _FINE) for edge in box)
    return left, top, right - 1, bottom - 1


def _fine_points(points: Sequence[Point]) -> list[Point]:
    return [(x * _FINE, y * _FINE) for x, y in points]
