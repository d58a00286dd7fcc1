"""The shapes of the four suits."""

import math

import numpy as np

from war_env.drawing.picture.paint import INK, RED, Colour, Point, Sketch

_ANGLES = [math.tau * step / 72 for step in range(72)]


def suit_colour(suit: str) -> Colour:
    return RED if suit in "DH" else INK


def draw_pip(
    sketch: Sketch, suit: str, x: float, y: float, height: float, colour: Colour | None = None
) -> None:
    for outline in _OUTLINES[suit]:
        points = [(x + across * height, y + down * height) for across, down in outline]
        sketch.polygon(points, colour or suit_colour(suit))


def _circle(x: float, y: float, radius: float) -> list[Point]:
    return [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in _ANGLES]


def _mirrored(right_half: list[Point]) -> list[Point]:
    return right_half + [(-x, y) for x, y in reversed(right_half)]


def _curve(*points: Point) -> list[Point]:
    """The Bezier curve with these control points."""
    t = np.linspace(0, 1, 17)[:, None]
    controls = np.array(points)[:, None]
    while len(controls) > 1:  # de Casteljau's algorithm
        controls = (1 - t) * controls[:-1] + t * controls[1:]
    return list(map(tuple, controls[0]))


# Each suit is one unit high and centred on the origin.
_HEART = _mirrored(
    _curve((0, -0.26), (0.08, -0.58), (0.47, -0.56), (0.47, -0.21))
    + _curve((0.47, -0.21), (0.47, 0.04), (0.14, 0.24), (0, 0.5))
)
_STEM = _mirrored(_curve((0.03, 0), (0.03, 0.38), (0.18, 0.5)))
_DIAMOND = _mirrored(
    _curve((0, -0.53), (0.17, -0.23), (0.4, 0)) + _curve((0.4, 0), (0.17, 0.23), (0, 0.53))
)
_OUTLINES = {
    "C": [
        _circle(0, -0.27, 0.225),
        _circle(-0.255, 0.1, 0.225),
        _circle(0.255, 0.1, 0.225),
        _circle(0, 0, 0.12),
        _STEM,
    ],
    "D": [_DIAMOND],
    "H": [_HEART],
    "S": [[(0.93 * x, -0.85 * y - 0.09) for x, y in _HEART], _STEM],
}
