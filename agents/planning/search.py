"""`search`: each card is tried on deals drawn from what its seat knows."""

from typing import Any, NamedTuple

import numpy as np

from war_env.agents.base import Agent
from war_env.agents.heuristics.counter import card_value
from war_env.engine.batch import turn_key
from war_env.engine.chance import fraction, mix
from war_env.engine.encode import RANK_COUNT, rank_sum
from war_env.engine.piles import place_in_pile
from war_env.engine.resample import GUESS, apply_guess, start_guess, stir
from war_env.engine.rules import MAX_HAND, Rules
from war_env.engine.state import BY_CARD, GAME, IN_WAR, PLACES, PLAYING, USUALLY, Array, Record
from war_env.engine.turn import play_turn, result_for
from war_env.jit import bits
from war_env.jit.compiled import inline, kernel

DEALS = 16
_NEAR_THE_TOP = 5  # as deep into a pile as one turn and its war usually reach
_WIN = 100.0

_FIELDS = [("guess", GUESS), ("deal", GAME), ("rollout", GAME), ("scores", "f8", MAX_HAND)]
_WORKSPACE = np.dtype([*_FIELDS, ("card_values", "f8", PLACES)], align=True)


class SearchWeights(NamedTuple):
    """In units of one low card. `python -m war_env.train.tune search` finds them."""

    rank: float  # these three give a card's value, as for `counter`
    court: float
    ace: float
    keep_highest: float  # for the rank of the best card in the hand afterwards
    keep_all: float  # for the mean rank of that hand
    war: float  # what a war won is worth besides its cards
    tie: float  # for any tie, since only wars move the aces
    noise: float  # how much of the other's play is taken to be random


WHOLE_DECK = SearchWeights(
    rank=-0.72,
    court=12.23,
    ace=3.87,
    keep_highest=4.59,
    keep_all=2.49,
    war=-1.43,
    tie=-0.97,
    noise=0.23,
)
WAR_COUNT = SearchWeights(
    rank=-1.27,
    court=11.81,
    ace=-0.3,
    keep_highest=10.28,
    keep_all=1.73,
    war=4.97,
    tie=-1.19,
    noise=0.05,
)


@kernel
def _search_rows(
    games: Array, rows: Array, seat: int, weights: SearchWeights, workspaces: Array, slots: Array
) -> None:
    for index in range(len(rows)):
        game = games[rows[index]]
        slots[index] = _best_slot(game.table, game.seats[seat], seat, weights, workspaces[0])


@inline
def _best_slot(table: Record, own: Record, seat: int, weights: SearchWeights, work: Record) -> int:
    held = table.held[seat]
    if held < 2:
        return 0
    key = turn_key(table, own)
    start_guess(table, seat, own.hand, work.guess, key)
    work.deal.table = table
    work.deal.table.rules.remember = False
    work.deal.seats[seat].hand = own.hand
    for slot in range(held):
        work.scores[slot] = 0
    for sample in range(DEALS):
        sample_key = mix(key, PLACES + sample)
        _stir_what_matters(table, seat, work.guess, sample_key)
        apply_guess(work.guess, work.deal, seat, sample_key)
        # Spread evenly, so that the other's choices come up in proportion to its habits.
        theirs = _their_slot(table, 1 - seat, weights.noise, (sample + fraction(key)) / DEALS)
        for slot in range(held):
            work.rollout = work.deal
            _play_round(work.rollout, seat, slot, theirs)
            work.scores[slot] += _position_value(work.rollout, seat, weights, work.card_values)
    best = 0
    for slot in range(1, held):
        if work.scores[slot] > work.scores[best]:
            best = slot
    return best


@inline
def _stir_what_matters(table: Record, seat: int, guess: Record, key: int) -> None:
    for position in range(table.held[1 - seat]):
        place = table.hand[1 - seat, position]
        stir(guess, place, mix(key, place))
    for who in range(2):
        for depth in range(min(table.pile_size[who], _NEAR_THE_TOP)):
            place = place_in_pile(table, who, depth)
            stir(guess, place, mix(key, place))
        for position in range(table.laid[who] if table.at_war else 0):
            stir(guess, table.pot[who, position], mix(key, table.pot[who, position]))


@inline
def _their_slot(table: Record, seat: int, noise: float, quantile: float) -> int:
    row = IN_WAR if table.at_war else USUALLY
    lowest = table.memory.habits[seat, row, BY_CARD] * (1 - noise) + noise / 3
    highest = table.memory.habits[seat, row, BY_CARD + 2] * (1 - noise) + noise / 3
    if quantile < lowest:
        return 0
    return MAX_HAND if quantile >= 1 - highest else int(table.held[seat]) // 2


@inline
def _play_round(game: Record, seat: int, mine: int, theirs: int) -> None:
    """One turn, and any war that follows, fought with the highest cards."""
    while True:
        play_turn(game, theirs if seat else mine, mine if seat else theirs)
        if game.table.ending != PLAYING or not game.table.at_war:
            return
        mine = theirs = MAX_HAND


@inline
def _position_value(game: Record, seat: int, weights: SearchWeights, values: Array) -> float:
    """What a seat's cards and wars are worth."""
    table = game.table
    value = _WIN * result_for(table, seat) + weights.tie * table.ties
    value += weights.war * (table.wars_won[seat] - table.wars_won[1 - seat])
    for depth in range(table.pile_size[seat]):
        value += values[game.hidden.card[place_in_pile(table, seat, depth)] & 63]
    hand = game.seats[seat].hand
    mean_rank = rank_sum(hand) / max(table.held[seat], 1)
    card = 0
    while hand:
        card = bits.lowest(hand)
        value += values[card]
        hand &= hand - 1
    kept = weights.keep_highest * (card >> 2) + weights.keep_all * mean_rank
    return float(value + kept / (RANK_COUNT - 1))


class Search(Agent):
    """It needs its seat's whole knowledge, not an observation, so it has no `predict`."""

    def __init__(self, name: str, rules: Rules, weights: SearchWeights | None = None) -> None:
        super().__init__(name, rules)
        self.weights = weights or (WHOLE_DECK if rules.wars_to_win is None else WAR_COUNT)
        self._values = np.array([card_value(self.weights, card >> 2) for card in range(PLACES)])

    def choose(self, games: Array, rows: Array, seat: int, carry: Any) -> tuple[Array, Any]:
        slots, workspace = np.empty(len(rows), np.int64), np.zeros(1, _WORKSPACE)
        workspace["card_values"] = self._values
        _search_rows(games, rows, seat, self.weights, workspace, slots)
        return slots, None
