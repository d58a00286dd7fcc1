"""The start of a game."""

from war_env.engine.card_memory import start_memory
from war_env.engine.chance import PICKUP, SEAT, below, mix
from war_env.engine.piles import extend_pile, put_at
from war_env.engine.state import FACE_DOWN, NOBODY, PLAYING, Array, Record
from war_env.engine.turn import draw_hands
from war_env.jit import bits
from war_env.jit.compiled import inline


@inline
def deal_shuffled(game: Record, deal_key: int, play_key: int) -> None:
    """Shuffle and halve the deck. Games that share `deal_key` start from the same piles."""
    cards = game.hidden.card
    undealt = game.table.rules.deck
    size = bits.count(undealt)
    for place in range(size):
        other = below(mix(deal_key, place), place + 1)
        cards[place] = cards[other]
        cards[other] = bits.lowest(undealt)
        undealt &= undealt - 1
    start_game(game, size // 2, size, play_key)


@inline
def deal_in_order(game: Record, cards: Array, first_pile: int, play_key: int) -> None:
    for place in range(len(cards)):
        game.hidden.card[place] = cards[place]
    start_game(game, first_pile, len(cards), play_key)


@inline
def start_game(game: Record, first_pile: int, dealt: int, play_key: int) -> None:
    """Deal the first `dealt` hidden cards in order, `first_pile` of them to seat 0."""
    table = game.table
    table.turns = table.rounds = table.ties = 0
    table.dealt = dealt
    table.at_war = False
    table.ending = PLAYING
    table.winner = table.taker = NOBODY
    game.hidden.key = mix(play_key, PICKUP)
    for seat in range(2):
        table.wars_won[seat] = table.top[seat] = table.pile_size[seat] = 0
        table.held[seat] = table.laid[seat] = table.taken[seat] = 0
        table.last[seat] = FACE_DOWN
        game.seats[seat].hand = 0
        game.seats[seat].key = mix(play_key, SEAT - seat)
    in_play = 0
    for place in range(dealt):
        seat = int(place >= first_pile)
        put_at(table, seat, extend_pile(table, seat, 1), place)
        in_play |= 1 << game.hidden.card[place]
    start_memory(table, in_play)
    draw_hands(game)
