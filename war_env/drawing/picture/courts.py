"""The jack, queen and king: the upper half of each figure, on a card of 80 by 112."""

from war_env.drawing.picture.paint import BLUE, GOLD, INK, MINT, PAPER, RED, SKIN, Colour, Sketch


def draw_court(sketch: Sketch, rank: str, suit: str) -> None:
    robe, trim = (RED, BLUE) if suit in "DH" else (BLUE, RED)
    _robe(sketch, robe, trim)
    {"J": _jack, "Q": _queen, "K": _king}[rank](sketch, robe, trim)


def _robe(sketch: Sketch, robe: Colour, trim: Colour) -> None:
    sketch.polygon([(20, 56), (21, 47), (26, 42), (40, 38), (54, 42), (59, 47), (60, 56)], robe)
    sketch.polygon([(29, 41), (40, 38), (51, 41), (45, 56), (35, 56)], GOLD)
    sketch.polygon([(33, 40), (47, 40), (42, 56), (38, 56)], trim)
    for x, y in ((26, 47), (29, 52), (24, 53), (54, 47), (51, 52), (56, 53), (40, 49), (40, 53)):
        sketch.dot(x, y, 0.9, PAPER)


def _face(sketch: Sketch) -> None:
    sketch.oval((33, 21, 47, 39), SKIN, INK)
    for x in (37, 43):
        sketch.dot(x, 29, 0.9, INK)
        sketch.line([(x - 1.6, 27), (x + 1.6, 27)], INK, 0.4)
    sketch.line([(40, 29.5), (39.2, 32.6), (40.5, 32.6)], INK, 0.4)
    sketch.oval((38, 34.6, 42, 36), RED)


def _jack(sketch: Sketch, robe: Colour, trim: Colour) -> None:
    sketch.line([(56, 20), (56, 50)], INK, 1.2)
    sketch.polygon([(56, 11), (58.5, 18), (56, 23), (53.5, 18)], MINT, INK)
    for left in (29.5, 43.5):
        sketch.oval((left, 23, left + 7, 37), GOLD, INK)
    sketch.polygon([(33, 37), (47, 37), (49, 42), (40, 44), (31, 42)], PAPER, INK)
    _face(sketch)
    sketch.polygon([(42, 18), (45, 12.5), (52, 11.5), (49, 16.5)], trim)
    sketch.polygon([(32, 24), (29.5, 18.5), (38, 15.5), (50, 18), (48, 24)], robe)
    sketch.box((31.5, 22, 48.5, 24.8), 1, GOLD)


def _queen(sketch: Sketch, robe: Colour, trim: Colour) -> None:
    sketch.line([(55.5, 33), (54, 48)], INK, 0.8)
    for x, y in ((55.5, 28.4), (58, 30.3), (57.1, 33.2), (53.9, 33.2), (53, 30.3)):
        sketch.dot(x, y, 1.8, trim)
    sketch.dot(55.5, 31.1, 1.4, GOLD)
    hair = [(33, 22), (47, 22), (50, 30), (50.5, 40), (52, 44), (28, 44), (29.5, 40), (30, 30)]
    sketch.polygon(hair, INK if robe == RED else GOLD, INK)
    sketch.polygon([(37.5, 37), (42.5, 37), (43, 41), (46, 43), (40, 47), (34, 43), (37, 41)], SKIN)
    _face(sketch)
    crown = [(33, 24), (31, 17), (36.5, 20), (40, 14.5), (43.5, 20), (49, 17), (47, 24)]
    sketch.polygon(crown, GOLD, INK)
    for x, y in ((31, 16.5), (40, 14), (49, 16.5), (40, 21.3)):
        sketch.dot(x, y, 1.3, robe)


def _king(sketch: Sketch, robe: Colour, trim: Colour) -> None:
    sketch.polygon([(56, 12), (57.6, 16), (57.6, 39), (54.4, 39), (54.4, 16)], MINT, INK)
    sketch.box((52, 38.5, 60, 40.7), 1, GOLD)
    sketch.line([(56, 40.7), (56, 46)], INK, 1.8)
    for left in (29.5, 43.5):
        sketch.oval((left, 22, left + 7, 39), PAPER, INK)
    _face(sketch)
    beard = [(33, 31), (36, 34.5), (40, 33.4), (44, 34.5), (47, 31), (46, 40), (40, 47), (34, 40)]
    sketch.polygon(beard, PAPER, INK)
    sketch.oval((38, 35.6, 42, 36.9), RED)
    sketch.oval((33, 13.5, 47, 24), robe)
    peaks = [(30, 13.5), (35.5, 19), (40, 12), (44.5, 19), (50, 13.5)]
    sketch.polygon([(32, 24.5), *peaks, (48, 24.5)], GOLD, INK)
    for x in (35.5, 40, 44.5):
        sketch.dot(x, 22, 1.1, trim)
