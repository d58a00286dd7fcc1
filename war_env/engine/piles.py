"""Moving places between piles, hands and the pot. When they move is `turn`'s business."""

from war_env.engine.state import RING, Record
from war_env.jit.compiled import inline


@inline
def place_at(table: Record, seat: int, position: int) -> int:
    """The place at a position of a pile's ring buffer."""
    place: int = table.pile[seat, position & (RING - 1)]
    return place


@inline
def place_in_pile(table: Record, seat: int, depth: int) -> int:
    return place_at(table, seat, table.top[seat] + depth)


@inline
def take_top(table: Record, seat: int) -> int:
    place = place_in_pile(table, seat, 0)
    table.top[seat] = (table.top[seat] + 1) & (RING - 1)
    table.pile_size[seat] -= 1
    return place


@inline
def extend_pile(table: Record, seat: int, count: int) -> int:
    """Make room under a pile. Returns the ring position of the first new place."""
    bottom: int = table.top[seat] + table.pile_size[seat]
    table.pile_size[seat] += count
    return bottom


@inline
def put_at(table: Record, seat: int, position: int, place: int) -> None:
    table.pile[seat, position & (RING - 1)] = place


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
