"""The one place where chance enters a turn: the order in which taken cards go under a pile.

The game's key decides it, unless a solver hands over an outcome. That is an array [seat, depth]
of the cards that each seat takes. To learn which those are, play the turn on a copy first and
call `read_outcome`. Each of their orders is as likely as any other.
"""

from war_env.engine.chance import below, mix
from war_env.engine.piles import place_at, place_in_pile
from war_env.engine.state import Array, Record
from war_env.jit.compiled import inline, unroll_in_caller


@inline
def shuffle(game: Record, taker: int, bottom: int, count: int, outcome: Array | None) -> None:
    """Rearrange the `count` cards that a seat has put at ring position `bottom` of its pile."""
    unroll_in_caller()
    table, cards = game.table, game.hidden.card
    if outcome is None:
        for index in range(1, count):
            draw = mix(game.hidden.key, 128 * table.turns + 2 * index + taker)
            one = place_at(table, taker, bottom + index)
            other = place_at(table, taker, bottom + below(draw, index + 1))
            cards[one], cards[other] = cards[other], cards[one]
    else:
        for index in range(count):
            cards[place_at(table, taker, bottom + index)] = outcome[taker, index]


@inline
def read_outcome(game: Record, outcome: Array) -> None:
    """Fill in the outcome of the turn just played: `table.taken[seat]` cards for each seat."""
    table = game.table
    for seat in range(2):
        # Below 0 where the seat has drawn some already. The ring still lists their places.
        first = table.pile_size[seat] - table.taken[seat]
        for index in range(table.taken[seat]):
            outcome[seat, index] = game.hidden.card[place_in_pile(table, seat, first + index)]
