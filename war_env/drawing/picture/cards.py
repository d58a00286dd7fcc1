"""The picture of one playing card."""

import functools

from PIL import Image

from war_env.drawing.picture.courts import draw_court
from war_env.drawing.picture.paint import BLUE, GOLD, INK, PAPER, Point, Sketch
from war_env.drawing.picture.suits import draw_pip, suit_colour

CARD_WIDTH, CARD_HEIGHT = 80, 112
CORNER = 7

_LEFT, _CENTRE, _RIGHT, _MIDDLE = 27, 40, 53, 56
_TOP: list[Point] = [(_LEFT, 23), (_RIGHT, 23)]
_SIDES: list[Point] = [(_LEFT, _MIDDLE), (_RIGHT, _MIDDLE)]
_SECOND_ROW = [(_LEFT, 45), (_RIGHT, 45)]
# For each rank: the pips repeated at both ends of the card, and those drawn once.
_PIPS: dict[str, tuple[list[Point], list[Point]]] = {
    "2": ([(_CENTRE, 23)], []),
    "3": ([(_CENTRE, 23)], [(_CENTRE, _MIDDLE)]),
    "4": (_TOP, []),
    "5": (_TOP, [(_CENTRE, _MIDDLE)]),
    "6": (_TOP, _SIDES),
    "7": (_TOP, [*_SIDES, (_CENTRE, 39.5)]),
    "8": ([*_TOP, (_CENTRE, 39.5)], _SIDES),
    "9": ([*_TOP, *_SECOND_ROW], [(_CENTRE, _MIDDLE)]),
    "10": ([*_TOP, *_SECOND_ROW, (_CENTRE, 34)], []),
}
_PIP_HEIGHT = 15


@functools.cache
def card_image(card: str | None) -> Image.Image:
    """A card's face, or its back for None. The picture is shared, so it must not be changed."""
    sketch = Sketch(CARD_WIDTH, CARD_HEIGHT)
    sketch.box((0, 0, CARD_WIDTH, CARD_HEIGHT), CORNER, INK)
    sketch.box((0.5, 0.5, CARD_WIDTH - 0.5, CARD_HEIGHT - 0.5), CORNER - 0.5, PAPER)
    if card is None:
        _draw_back(sketch)
    else:
        _draw_face(sketch, card[:-1], card[-1])
    return sketch.finished()


def _draw_face(sketch: Sketch, rank: str, suit: str) -> None:
    at_both_ends, once = _PIPS.get(rank, ([], []))
    is_court = rank in ("J", "Q", "K")
    if is_court:
        sketch.box((18, 9, 62, 103), 2, GOLD)
        sketch.box((19, 10, 61, 102), 1, PAPER)
    for _ in range(2):
        sketch.turn()
        _draw_index(sketch, rank, suit)
        for x, y in at_both_ends:
            draw_pip(sketch, suit, x, y, _PIP_HEIGHT)
        if is_court:
            draw_court(sketch, rank, suit)
            draw_pip(sketch, suit, 24.5, 16.5, 9)
    for x, y in once:
        draw_pip(sketch, suit, x, y, _PIP_HEIGHT)
    if is_court:
        sketch.box((19, _MIDDLE - 1, 61, _MIDDLE + 1), 0, GOLD)
    if rank == "A":
        draw_pip(sketch, suit, _CENTRE, _MIDDLE, 44 if suit == "S" else 34)


def _draw_index(sketch: Sketch, rank: str, suit: str) -> None:
    # The digits of a ten are set close, to fit the margin.
    for x, character in zip((6, 13.5) if rank == "10" else (10,), rank, strict=True):
        sketch.text(x, 12, character, 16, suit_colour(suit))
    draw_pip(sketch, suit, 10, 27, 11)


def _draw_back(sketch: Sketch) -> None:
    sketch.box((5, 5, CARD_WIDTH - 5, CARD_HEIGHT - 5), 3, BLUE)
    for x in range(15, CARD_WIDTH - 10, 10):
        for y in range(14, CARD_HEIGHT - 10, 12):
            sketch.line([(x, y - 6), (x + 5, y), (x, y + 6), (x - 5, y), (x, y - 6)], PAPER, 0.4)
    for radius, colour in ((16, BLUE), (14, GOLD), (12.7, BLUE)):
        sketch.dot(_CENTRE, _MIDDLE, radius, colour)
    draw_pip(sketch, "S", _CENTRE, _MIDDLE - 0.5, 15, GOLD)
