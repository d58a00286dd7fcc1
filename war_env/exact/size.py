"""How large a game's tree is, estimated from a sample so that a large one is refused at once.

A *history* is a deal and all that has happened since, at a moment when the seats are to play.
"""

import math
from collections.abc import Iterator

import numpy as np

from war_env.engine.batch import deal_games
from war_env.engine.chance import below, mix
from war_env.engine.rules import MAX_HAND, Rules
from war_env.engine.state import PLACES, PLAYING, Array, new_games
from war_env.engine.turn import play_turn
from war_env.errors import InputError
from war_env.exact.branches import deck_orders, find_actions, first_hand, first_outcome
from war_env.jit.compiled import inline, kernel

MAX_HISTORIES = 60_000_000
MAX_TURNS = 100

_SAMPLE = 8192
_FAR_TOO_MANY = 1e15


def check_size(rules: Rules, suits: bool) -> float:
    """About how many histories there are, or an error that says what to try instead."""
    fewest_deals = deck_orders(rules, suits) / math.factorial(first_hand(rules)) ** 2
    if fewest_deals > MAX_HISTORIES:
        raise too_large(f"more than {_rounded(fewest_deals)} histories", suits)
    totals = list(_running_totals(rules, suits))
    if len(totals) <= MAX_TURNS and totals[-1] <= MAX_HISTORIES:
        return totals[-1]
    whole = len(totals) <= MAX_TURNS and totals[-1] < _FAR_TOO_MANY
    size = f"{'about' if whole else 'more than'} {_rounded(totals[-1])} histories"
    if len(totals) > MAX_TURNS:
        size += f" and games of more than {MAX_TURNS} turns"
    # A war goes on past the limit, so leave room for it.
    turns = min(sum(total < MAX_HISTORIES / 4 for total in totals), MAX_TURNS // 2)
    shorter = rules.changed({"max_turns": turns}) if turns else rules
    fits = max(_running_totals(shorter, suits)) <= MAX_HISTORIES and turns > 0
    raise too_large(size, suits, f"max_turns={turns}, or " if fits else "")


def too_large(size: str, suits: bool, nearer: str = "") -> InputError:
    why = " (counting suits, on which the card memory depends)" if suits else ""
    return InputError(
        f"this game has {size}{why}, and exact results stop at {_rounded(MAX_HISTORIES)} "
        f"histories and {MAX_TURNS} turns. Try {nearer}Rules.tiny() (--game tiny)"
    )


def _rounded(count: float) -> str:
    if count >= 1e12:
        return f"10^{int(math.log10(count))}"
    unit, name = (
        (1e9, " billion") if count >= 1e9 else (1e6, " million") if count >= 1e6 else (1, "")
    )
    return f"{float(f'{count / unit:.2g}'):,g}{name}"


def _running_totals(rules: Rules, suits: bool) -> Iterator[float]:
    """The histories up to each turn.

    Knuth's estimate: a random line of play stands for the product of the branches along it. After
    each turn the sample is drawn again by those weights, which keeps the variance low.
    """
    games = new_games(_SAMPLE, rules, remember=False)
    deal_games(games, 0, 0, 1)
    weights = deck_orders(rules, suits) / _hand_orders(games, rules, suits)
    scratch = np.zeros(MAX_HAND, np.int8), np.zeros((2, PLACES), np.int8)
    total = 0.0
    for turn in range(MAX_TURNS + 1):
        histories = float(weights.mean())
        if histories == 0 or total >= _FAR_TOO_MANY:
            return
        total += histories
        yield total
        spots = (np.arange(_SAMPLE) + 0.5) * histories
        games = games.take(np.searchsorted(weights.cumsum(), spots))
        _branch(games, turn, suits, weights, *scratch)
        weights *= histories


def _hand_orders(games: Array, rules: Rules, suits: bool) -> Array:
    """In how many orders each game's two hands could have been dealt."""
    orders = np.full(len(games), float(math.factorial(first_hand(rules))) ** 2)
    for rank in range(0 if suits else rules.ranks):
        alike = np.bitwise_count(games["seats"]["hand"] >> 4 * rank & 15)
        orders /= np.array([1, 1, 2, 6, 24])[alike].prod(1)
    return orders


@kernel
def _branch(
    games: Array, key: int, suits: bool, branches: Array, actions: Array, outcome: Array
) -> None:
    """Play a random turn in each game, and count the branches that it stands for."""
    for row in range(len(games)):
        game = games[row]
        game.hidden.key = draw = mix(mix(key, 0), row)
        action_0, count_0 = _any_action(game.seats[0].hand, suits, mix(draw, 0), actions)
        action_1, count_1 = _any_action(game.seats[1].hand, suits, mix(draw, 1), actions)
        play_turn(game, action_0, action_1)
        goes_on = game.table.ending == PLAYING
        branches[row] = count_0 * count_1 * first_outcome(game, suits, outcome) if goes_on else 0


@inline
def _any_action(hand: int, suits: bool, draw: int, actions: Array) -> tuple[int, int]:
    """One of a hand's actions at random, and how many it has."""
    find_actions(hand, suits, actions)
    chosen = count = 0
    for slot in range(len(actions)):
        if actions[slot] == slot:
            count += 1
            if below(mix(draw, slot), count) == 0:
                chosen = slot
    return chosen, count
