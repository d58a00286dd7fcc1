"""A game as one page that loads nothing. Its script only shows what is worded here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from war_env.drawing import account
from war_env.drawing.account import Names
from war_env.drawing.names import short_names
from war_env.drawing.picture import paint
from war_env.drawing.templates import render
from war_env.engine.cards import RANKS
from war_env.engine.scene import Cards, Scene
from war_env.engine.state import Array
from war_env.formats import REPLAY_PAGE
from war_env.text import counted
from war_env.version import VERSION

_NAME_WIDTH, _HEADING_WIDTH = 16, 29
_COLOURS = ("FELT", "SHADE", "RAIL", "MINT", "PAPER", "INK", "RED", "BLUE", "GOLD", "SKY")


class Mark(NamedTuple):
    """A choice that the coach would have made otherwise."""

    row: int  # the scene in which it was made
    advised: int  # the coach's slot
    gap: float  # in the coach's probabilities, between that rank and the one played
    cost: float | None = None  # in its critic's value


class Commentary(NamedTuple):
    """What the page shows beside the table. Mappings are by seat, and arrays by turn."""

    slots: Mapping[int, Array]  # those played, for each seat whose hand is shown
    probs: Mapping[int, Array | None]
    coach: str | None
    advice: Array | None
    values: Array | None  # the coach's, for each scene
    marks: Sequence[Mark]  # worst first
    top_cards: Iterable[int] | None  # for each scene, the aces of its own seat


class Source(NamedTuple):
    """Which game this is, for a reader who has only the page."""

    title: str  # of its rules
    seed: int
    game: int
    command: str
    objects: Sequence[str] = ()  # the names in `command` that stand for Python objects
    versions: Sequence[str] = ()  # sentences such as "champion is champion-v2."
    notes: Sequence[str] = ()  # on the probabilities


def replay_page(
    scenes: Sequence[Scene], names: Names, commentary: Commentary, source: Source
) -> str:
    """In the page's data each pair is (near, far): the scenes' own seat comes first."""
    account.require_drawable(len(scenes) - 1, "a page")
    first, values = scenes[0], commentary.values
    seats, top_rank = (first.seat, 1 - first.seat), RANKS[first.rules.ranks - 1]
    full_names = [names[seat] for seat in seats]
    players = full_names if names[0] != names[1] else [f"{names[at]} ({at})" for at in seats]
    shown, headings = (
        short_names([*players, commentary.coach or players[0]], width)
        for width in (_NAME_WIDTH, _HEADING_WIDTH)
    )
    game = {
        "format": REPLAY_PAGE.version,
        "version": VERSION,
        "names": shown[:2],
        "coach": commentary.coach and shown[2],
        "marks": [mark._asdict() for mark in commentary.marks],
        "values": None if values is None else [round(value, 3) for value in values.tolist()],
        "deck": first.rules.deck_size,
        "suits": first.rules.suits,
        "handSize": first.rules.hand_size,
        "warsToWin": first.rules.wars_to_win,
        "aces": commentary.top_cards and list(commentary.top_cards),
        "frames": [_frame(scene) | _choices(scene, commentary) for scene in scenes],
    }
    return render(
        Path(__file__).with_suffix(".html"),
        game=game,
        source=source,
        seats=seats,
        rules=asdict(first.rules),
        headings=headings,
        full_names=[*full_names, commentary.coach],
        goal=account.goal(first),
        aces="aces" if top_rank == "A" else f"cards of rank {top_rank}",
        colours={name.lower(): bytes(getattr(paint, name)).hex() for name in _COLOURS},
    )


def _frame(scene: Scene) -> dict[str, object]:
    seats = scene.seat, 1 - scene.seat
    # The script puts the names in, so that their length does not count once a turn.
    names = ("{1}", "{0}") if scene.seat else ("{0}", "{1}")
    takers = (account.taker_of(scene, position) for position in (0, 1))
    frame: dict[str, object] = {
        "clock": _clock(scene),
        "hands": [_card_text(scene.hands[seat]) for seat in seats],
        "laid": [_card_text(scene.laid[seat]) for seat in seats],
        "piles": [scene.pile_sizes[seat] for seat in seats],
        "cards": [account.cards_owned(scene, seat) for seat in seats],
        "wars": [scene.wars_won[seat] for seat in seats],
        "taken": [scene.taken[seat] for seat in seats],
        # Who took the first cards laid, and who the rest.
        "takers": [seats.index(taker) for taker in takers if taker is not None],
        "told": " ".join(account.turn_account(scene, names)),
    }
    if scene.at_war:
        frame["pot"] = account.pot_size(scene)
    if result := account.result_account(scene, names):
        frame["result"] = result
        frame["winner"] = None if scene.winner is None else seats.index(scene.winner)
    return frame


def _clock(scene: Scene) -> str:
    """The turn that is being chosen, by which the marks and the address go too."""
    if scene.ending is None:
        return f"Turn {scene.turns + 1:,}"
    return f"Over after {counted(scene.turns, 'turn')}"


def _choices(scene: Scene, commentary: Commentary) -> dict[str, object]:
    """What is played from this position, and with what probabilities."""
    if scene.ending is not None or not scene.rules.hand_size:
        return {}
    turn, seats = scene.turns, (scene.seat, 1 - scene.seat)

    def shares(probs: Array | None) -> list[float] | None:
        return None if probs is None else [round(share, 3) for share in probs[turn].tolist()]

    return {
        "plays": [int(commentary.slots[seat][turn]) for seat in seats if seat in commentary.slots],
        "chances": [shares(commentary.probs.get(seat)) for seat in seats],
        "advice": shares(commentary.advice),
    }


def _card_text(cards: Cards) -> str:
    return " ".join(card or "?" for card in cards)
