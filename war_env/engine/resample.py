"""Guessing the hidden cards: a random matching of places to the cards that they may be."""

import numpy as np

from war_env.engine.chance import PICKUP, SEAT, below, mix
from war_env.engine.state import HIDDEN, PLACES, Record
from war_env.jit import bits
from war_env.jit.compiled import inline

GUESS = np.dtype(
    [
        ("allowed", "i8", PLACES),  # for each place, the cards that it may be
        ("hidden", HIDDEN),
        ("place", "i1", PLACES),  # the inverse of `hidden.card`
        ("queue", "i1", PLACES),
        ("wanted_by", "i1", PLACES),
    ],
    align=True,
)


@inline
def start_guess(table: Record, seat: int, hand: int, guess: Record, key: int) -> None:
    """Find one arrangement that agrees with a seat's knowledge. `stir` then evens out the odds."""
    for place in range(table.dealt):
        guess.allowed[place] = table.memory.candidates[place] & ~hand
    for position in range(table.held[seat]):
        place = table.hand[seat, position]
        guess.allowed[place] = table.memory.candidates[place] & hand
    taken = 0
    for place in range(table.dealt):
        taken |= 1 << _match(guess, place, taken, mix(key, place))


@inline
def _match(guess: Record, newcomer: int, taken: int, draw: int) -> int:
    """Give a place a card, moving others along the shortest chain. Returns the card used up."""
    guess.queue[0] = newcomer
    head, tail, visited = 0, 1, 0
    place = newcomer
    # The true deal is a matching, so a chain always exists.
    while not guess.allowed[place] & ~taken:
        rivals = guess.allowed[place] & ~visited
        visited |= rivals
        while rivals:
            card = bits.lowest(rivals)
            rivals &= rivals - 1
            guess.wanted_by[card] = place
            guess.queue[tail] = guess.place[card]
            tail += 1
        head += 1
        place = guess.queue[head]
    free = guess.allowed[place] & ~taken
    used = card = bits.nth(free, below(draw, bits.count(free)))
    while True:
        released = guess.hidden.card[place]
        guess.hidden.card[place], guess.place[card] = card, place
        if place == newcomer:
            return used
        card, place = released, guess.wanted_by[released]


@inline
def stir(guess: Record, place: int, draw: int) -> None:
    """One Metropolis step, under which all arrangements are equally likely."""
    allowed = guess.allowed[place]
    card = bits.nth(allowed, below(draw, bits.count(allowed)))
    other, own = guess.place[card], guess.hidden.card[place]
    fits = guess.allowed[other] >> own & 1 != 0  # if not, the place swaps with itself
    card, other = bits.either(fits, card, own), bits.either(fits, other, place)
    guess.hidden.card[place], guess.place[card] = card, place
    guess.hidden.card[other], guess.place[own] = own, other


@inline
def stir_all(guess: Record, places: int, key: int, sweeps: int) -> None:
    for sweep in range(sweeps):
        for place in range(places):
            stir(guess, place, mix(key, 64 * (sweep + 1) + place))


@inline
def apply_guess(guess: Record, game: Record, seat: int, key: int) -> None:
    """Replace all that a seat cannot know: the cards, later shuffles and the other's key."""
    table = game.table
    game.hidden = guess.hidden
    hand = 0
    for position in range(table.held[1 - seat]):
        hand |= 1 << guess.hidden.card[table.hand[1 - seat, position]]
    game.seats[1 - seat].hand = hand
    game.seats[1 - seat].key = mix(key, SEAT)
    game.hidden.key = mix(key, PICKUP)
