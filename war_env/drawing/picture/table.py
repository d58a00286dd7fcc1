"""A scene as a picture of the table. The scene's own seat is at the bottom."""

import functools

from PIL import Image

from war_env.drawing import account
from war_env.drawing.account import PLAYERS, Names
from war_env.drawing.picture import paint
from war_env.drawing.picture.cards import CARD_HEIGHT, CARD_WIDTH, CORNER, card_image
from war_env.drawing.picture.paint import FELT, GOLD, INK, MINT, PAPER, RAIL, RED, SHADE, SKY
from war_env.engine.scene import Scene
from war_env.text import counted

WIDTH, HEIGHT = 768, 640  # multiples of 16, which video encoders take without rescaling
_HEADER, _FOOTER = 36, 568
_EDGE = 24
_NAME_WIDTH = 24
# Tops of the rows of cards, each as (the near seat's, the far seat's).
_HAND_TOPS, _LAID_TOPS = (444, 48), (306, 186)
_SEAT_COLOURS = (GOLD, SKY)
_CARDS_LEFT, _CARDS_RIGHT = 136, 568
_PLATE_LEFT, _PLATE_WIDTH = 584, 160
_FACE_STEP, _BACK_STEP = CARD_WIDTH + 8, 18
_MOST_WAR_MARKS = 7
_LEFT, _CENTRED, _RIGHT = 0, 0.5, 1


def table_image(scene: Scene, names: Names = PLAYERS) -> Image.Image:
    """An RGB picture of `WIDTH` by `HEIGHT`, whatever the rules."""
    return _Table(scene, account.shown_names(names, _NAME_WIDTH, symbols=False)).drawn()


class _Table:
    def __init__(self, scene: Scene, names: Names) -> None:
        self.scene, self.names = scene, names
        self.image = Image.new("RGB", (WIDTH, HEIGHT), RAIL)

    def drawn(self) -> Image.Image:
        self.image.paste(FELT, (0, _HEADER, WIDTH, _FOOTER))
        self._write(_EDGE, 18, account.goal(self.scene), 16, MINT)
        self._write(WIDTH - _EDGE, 18, account.clock(self.scene), 16, PAPER, _RIGHT)
        self._put(_panel(WIDTH - 24, 256, 14, SHADE), 12, 174)
        for seat in range(2):
            self._pile(seat)
            self._hand(seat)
            self._plate(seat)
            self._laid(seat)
            self._takings(seat)
        self._sign()
        self._account()
        return self.image

    def _side(self, seat: int) -> int:
        return int(seat != self.scene.seat)

    def _pile(self, seat: int) -> None:
        size, top = self.scene.pile_sizes[seat], _HAND_TOPS[self._side(seat)]
        self._put(_panel(CARD_WIDTH, CARD_HEIGHT, CORNER, SHADE), _EDGE, top)
        left = _EDGE
        for layer in range((size + 5) // 6):
            left = _EDGE + 2 * layer
            self._put(card_image(None), left, top)
        self._put(_panel(36, 24, 12, RAIL), left + 22, top + 82)
        self._write(left + 40, top + 94, str(size), 16, PAPER, _CENTRED)

    def _hand(self, seat: int) -> None:
        slots, top = self.scene.rules.hand_size, _HAND_TOPS[self._side(seat)]
        cards = self.scene.hands[seat]
        first = (_CARDS_LEFT + _CARDS_RIGHT - CARD_WIDTH - _FACE_STEP * (slots - 1)) // 2
        empty = _panel(CARD_WIDTH, CARD_HEIGHT, CORNER, SHADE)
        for slot in range(slots):
            picture = card_image(cards[slot]) if slot < len(cards) else empty
            self._put(picture, first + slot * _FACE_STEP, top)

    def _plate(self, seat: int) -> None:
        scene, side = self.scene, self._side(seat)
        top, colour, left = _HAND_TOPS[side], _SEAT_COLOURS[side], _PLATE_LEFT + 14
        if scene.winner == seat:
            self._put(_panel(_PLATE_WIDTH + 6, CARD_HEIGHT + 6, 13, colour), left - 17, top - 3)
        self._put(_panel(_PLATE_WIDTH, CARD_HEIGHT, 10, RAIL), _PLATE_LEFT, top)
        self._write(left, top + 22, self.names[seat], 20, colour, room=_PLATE_WIDTH - 24)
        cards = counted(account.cards_owned(scene, seat), "card")
        self._write(left, top + 48, cards, 16, PAPER)
        wars, goal = scene.wars_won[seat], scene.rules.wars_to_win or 0
        self._write(left, top + 70, f"{counted(wars, 'war')} won", 16, PAPER)
        for mark in range(goal if goal <= _MOST_WAR_MARKS else 0):
            dot = _panel(14, 14, 7, colour if mark < wars else FELT)
            self._put(dot, left + 19 * mark, top + 86)

    def _laid(self, seat: int) -> None:
        top = _LAID_TOPS[self._side(seat)]
        placed = list(zip(self.scene.laid[seat], _lefts(self.scene, seat), strict=True))
        for position, (_, left) in enumerate(placed):
            if (taker := account.taker_of(self.scene, position)) is not None:
                colour = _SEAT_COLOURS[self._side(taker)]
                rim = _panel(CARD_WIDTH + 6, CARD_HEIGHT + 6, CORNER + 3, colour)
                self._put(rim, left - 3, top - 3)
        for card, left in placed:
            self._put(card_image(card), left, top)

    def _takings(self, seat: int) -> None:
        """A tag in the colour of the rims of the cards that this seat took."""
        if not (count := self.scene.taken[seat]):
            return
        side = self._side(seat)
        middle = _LAID_TOPS[side] + CARD_HEIGHT // 2
        self._put(_panel(_PLATE_WIDTH, 36, 18, _SEAT_COLOURS[side]), _PLATE_LEFT, middle - 18)
        self._put(_arrow(up=bool(side)), _PLATE_LEFT + 14, middle - 8)
        self._write(_PLATE_LEFT + 40, middle, f"took {count} cards", 16, INK)

    def _sign(self) -> None:
        """The sign beside the pot, for an open war or the end of the game."""
        scene = self.scene
        if scene.ending is not None and scene.winner is None:
            colour, ink, word, below = PAPER, INK, "DRAW", "game over"
        elif scene.winner == scene.seat:
            colour, ink, word, below = GOLD, INK, "WON", "game over"
        elif scene.winner is not None:
            colour, ink, word, below = RAIL, GOLD, "LOST", "game over"
        elif scene.at_war:
            colour, ink, word, below = RED, PAPER, "WAR", f"pot {account.pot_size(scene)}"
        else:
            return
        self._put(_panel(96, 68, 10, colour), _EDGE, 268)
        self._write(_EDGE + 48, 291, word, 26, ink, _CENTRED)
        self._write(_EDGE + 48, 319, below, 16, ink, _CENTRED)

    def _account(self) -> None:
        lines = [(line, MINT) for line in account.turn_account(self.scene, self.names, None)]
        if result := account.result_account(self.scene, self.names):
            lines.append((result, GOLD))
        first = (_FOOTER + HEIGHT) // 2 - 11 * (len(lines) - 1)
        for row, (line, colour) in enumerate(lines):
            self._write(WIDTH // 2, first + 22 * row, line, 16, colour, _CENTRED)

    def _put(self, picture: Image.Image, left: int, top: int) -> None:
        self.image.paste(picture, (left, top), picture)

    def _write(
        self,
        x: int,
        y: int,
        text: str,
        size: int,
        colour: paint.Colour,
        align: float = _LEFT,
        room: int = WIDTH - 2 * _EDGE,
    ) -> None:
        mask = paint.lettering(text, size, room)
        self.image.paste(colour, (x - int(align * mask.width), y - mask.height // 2), mask)


def _lefts(scene: Scene, seat: int) -> list[int]:
    """Where a seat's laid cards lie. Cards played together line up, and a long war closes up."""
    stakes = [_stake_sizes(scene, owner) for owner in range(2)]
    fans = [max(pair) for pair in zip(*stakes, strict=True)]
    # Side by side if there is room. Else the cards overlap, and a face keeps its corner in view.
    for face_step, fan_end in ((_FACE_STEP, _FACE_STEP), (2 * _BACK_STEP, _BACK_STEP)):
        starts = [0]
        for fan in fans:
            starts.append(starts[-1] + face_step + (fan and (fan - 1) * _BACK_STEP + fan_end))
        span = starts[-1] - (fan_end if fans and fans[-1] else face_step)
        room = _CARDS_RIGHT - _CARDS_LEFT - CARD_WIDTH
        if span <= room:
            break
    offsets = []
    for start, stake in zip(starts, stakes[seat], strict=False):
        offsets += [start, *(start + face_step + _BACK_STEP * card for card in range(stake))]
    scale = min(room / max(span, 1), 1)
    return [_CARDS_LEFT + round((room - span * scale) / 2 + offset * scale) for offset in offsets]


def _stake_sizes(scene: Scene, seat: int) -> list[int]:
    """How many face-down cards follow each card that a seat has played."""
    sizes: list[int] = []
    for card in scene.laid[seat]:
        if card:
            sizes.append(0)
        else:
            sizes[-1] += 1
    return sizes


@functools.cache
def _panel(width: int, height: int, radius: int, colour: paint.Colour) -> Image.Image:
    sketch = paint.Sketch(width, height)
    sketch.box((0, 0, width, height), radius, colour)
    return sketch.finished()


@functools.cache
def _arrow(up: bool) -> Image.Image:
    sketch = paint.Sketch(16, 16)
    sketch.polygon([(5, 0), (11, 0), (11, 7), (16, 7), (8, 16), (0, 7), (5, 7)], INK)
    if up:
        sketch.turn()
    return sketch.finished()
