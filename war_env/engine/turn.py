"""The rules of a turn. Every game in the project is played by `play_turn`."""

from war_env.engine.card_memory import note_draw, note_faces, note_play, note_take, note_war_end
from war_env.engine.piles import cards_of, extend_pile, lay, put_at, take_top
from war_env.engine.shuffle import shuffle
from war_env.engine.state import (
    BY_CARDS,
    BY_LIMIT,
    BY_SHORTAGE,
    BY_WARS,
    FACE_DOWN,
    LOSER_FIRST,
    NO_LIMIT,
    NOBODY,
    SHORT_DRAWS,
    SHUFFLED,
    STAKE_REMAINING,
    TAKER_FIRST,
    USUAL_HAND,
    Array,
    Record,
)
from war_env.jit import bits
from war_env.jit.compiled import inline, unroll_in_caller


@inline
def play_turn(game: Record, action_0: int, action_1: int, outcome: Array | None = None) -> None:
    """Play one turn of an unfinished game. Actions must be 0 or more. `outcome`: see `shuffle`."""
    table = game.table
    was_at_war = table.at_war
    if not was_at_war:
        table.laid[0] = table.laid[1] = 0
    table.taken[0] = table.taken[1] = 0
    place_0, place_1 = _play_card(game, 0, action_0), _play_card(game, 1, action_1)
    if table.rules.remember:
        note_faces(table, place_0, place_1)
    table.turns += 1

    margin = (table.last[0] >> 2) - (table.last[1] >> 2)
    if margin == 0:
        table.ties += 1
        table.at_war = True
        table.taker = NOBODY
    else:
        taker = int(margin < 0)
        _finish_round(game, taker, outcome)
        if was_at_war and table.wars_won[taker] >= table.rules.wars_to_win:
            _end(table, BY_WARS, -margin)
            return

    draw_hands(game)
    if table.at_war:
        _stake(table, table.rules.face_down if table.rules.full_war or not was_at_war else 0)
    else:
        _check_end(table)


@inline
def draw_hands(game: Record) -> None:
    table = game.table
    for seat in range(2):
        while table.held[seat] < table.rules.hand_size and table.pile_size[seat] > 0:
            held, place = table.held[seat], take_top(table, seat)
            game.seats[seat].hand |= 1 << (game.hidden.card[place] & 63)
            table.hand[seat, held & 7] = place
            table.held[seat] = held + 1
            if table.rules.remember:
                if held == USUAL_HAND - 1:
                    note_draw(table, seat, place, USUAL_HAND - 1)
                else:
                    note_draw(table, seat, place, held & 7)


@inline
def _play_card(game: Record, seat: int, action: int) -> int:
    """Lay a seat's card face up, and return its place."""
    table = game.table
    if table.held[seat] == USUAL_HAND:
        place, card = _from_hand(game, seat, action, USUAL_HAND - 1)
    elif table.rules.hand_size:
        place, card = _from_hand(game, seat, action, (table.held[seat] - 1) & 7)
    else:
        place = take_top(table, seat)
        card = game.hidden.card[place]
    table.last[seat] = card
    lay(table, seat, place, card)
    return place


@inline
def _from_hand(game: Record, seat: int, slot: int, last: int) -> tuple[int, int]:
    """A slot past `last` is empty, and gives the highest card held."""
    unroll_in_caller()
    table = game.table
    card = bits.nth_of_few(game.seats[seat].hand, slot, last) & 63
    game.seats[seat].hand ^= 1 << card
    position = note_play(table, seat, card, last) & 7 if table.rules.remember else last
    place = table.hand[seat, position]
    table.hand[seat, position] = table.hand[seat, last]
    table.held[seat] = last
    game.hidden.card[place] = card
    return place, card


@inline
def _finish_round(game: Record, taker: int, outcome: Array | None) -> None:
    table = game.table
    table.taker = taker
    table.rounds += 1
    if not table.at_war:
        _take(game, taker, 0, 1, 1, outcome)
        return
    pair = int(table.rules.loser_takes_pair)
    _take(game, taker, pair, table.laid[0], table.laid[1], outcome)
    if pair:
        _take(game, 1 - taker, 0, 1, 1, outcome)
    table.wars_won[taker] += 1
    table.at_war = False
    if table.rules.remember:
        note_war_end(table)


@inline
def _take(
    game: Record, taker: int, start: int, stop_0: int, stop_1: int, outcome: Array | None
) -> None:
    """Put the cards that each seat laid, from `start` to its stop, under the taker's pile."""
    unroll_in_caller()
    table = game.table
    count = table.taken[taker] = stop_0 + stop_1 - 2 * start
    bottom = extend_pile(table, taker, count)
    seat_1_first = table.rules.pickup == (TAKER_FIRST if taker else LOSER_FIRST)
    for index in range(start, stop_0):
        offset = index - start + bits.either(seat_1_first, stop_1 - start, 0)
        put_at(table, taker, bottom + offset, table.pot[0, index])
    for index in range(start, stop_1):
        offset = index - start + bits.either(seat_1_first, 0, stop_0 - start)
        put_at(table, taker, bottom + offset, table.pot[1, index])
    shuffled = table.rules.pickup == SHUFFLED
    if shuffled:
        shuffle(game, taker, bottom, count, outcome)
    if table.rules.remember:
        note_take(table, taker, bottom, count, shuffled)


@inline
def _stake(table: Record, stake: int) -> None:
    kept_to_play = int(table.rules.hand_size == 0)
    needed = 0 if table.rules.short_pile == STAKE_REMAINING else stake
    out_0, out_1 = _cannot_go_on(table, 0, needed), _cannot_go_on(table, 1, needed)
    if out_0 or out_1:
        _end(table, BY_SHORTAGE, 0 if table.rules.short_pile == SHORT_DRAWS else out_0 - out_1)
        return
    for seat in range(2):
        for _ in range(min(stake, table.pile_size[seat] - kept_to_play)):
            lay(table, seat, take_top(table, seat), FACE_DOWN)


@inline
def _cannot_go_on(table: Record, seat: int, stake: int) -> int:
    """1 if a seat cannot stake this many cards and then play one."""
    if table.rules.hand_size == 0:
        return int(table.pile_size[seat] < stake + 1)
    return int(table.pile_size[seat] < stake or table.held[seat] == 0)


@inline
def _check_end(table: Record) -> None:
    cards_0, cards_1 = cards_of(table, 0), cards_of(table, 1)
    if cards_0 == 0 or cards_1 == 0:
        _end(table, BY_CARDS, cards_1 - cards_0)
    elif table.turns >= table.rules.max_turns:
        wars = table.wars_won[1] - table.wars_won[0] if table.rules.wars_to_win < NO_LIMIT else 0
        _end(table, BY_LIMIT, wars if wars else cards_1 - cards_0)


@inline
def _end(table: Record, ending: int, lead_of_seat_1: int) -> None:
    table.ending = ending
    table.winner = NOBODY if lead_of_seat_1 == 0 else int(lead_of_seat_1 > 0)


@inline
def result_for(table: Record, seat: int) -> int:
    """+1 for a win, -1 for a loss, and 0 for a draw or an unfinished game."""
    return 0 if table.winner == NOBODY else 1 - 2 * (table.winner ^ seat)
