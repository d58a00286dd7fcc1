"""Moving places between piles, hands and the pot. When they move is `turn`'s business."""

from war_env.engine.compiled import inline
from war_env.engine.state import RING, Record


@inline
def place_in_pile(table: Record, seat: int, depth: int) -> int:
    place: int = table.pile[seat, (table.top[seat] + depth) & (RING - 1)]
    return place


@inline
def take_top(table: Record, seat: int) -> int:
    place = place_in_pile(table, seat, 0)
    table.top[seat] = (table.top[seat] + 1) & (RING - 1)
    table.pile_size[seat] -= 1
    return place


@inline
def put_under(table: Record, seat: int, place: int) -> None:
    table.pile[seat, (table.top[seat] + table.pile_size[seat]) & (RING - 1)] = place
    table.pile_size[seat] += 1


@inline
def lay(table: Record, seat: int, place: int, face: int) -> None:
    position = table.laid[seat] & (RING - 1)
    table.pot[seat, position] = place
    table.faces[seat, position] = face
    table.laid[seat] += 1


@inline
def cards_of(table: Record, seat: int) -> int:
    """How many cards a seat has in its pile and hand."""
    cards: int = table.pile_size[seat] + table.held[seat]
    return cards
