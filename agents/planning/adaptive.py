"""`adaptive`: the solver's equilibrium, until the other seat shows that another play gains more.

It mixes three candidates: the equilibrium, the prior, and a soft best response to a model of the
other seat. Both cards are shown each turn, so the solver's payoffs say what each would have gained,
and their weights follow the Prod rule (Even-Dar and others, 2008). Those payoffs assume a strong
opponent, so they undervalue the prior against a weak one. The prior therefore also gains weight
while the other seat's habits predict it better than an attack would, by Page's CUSUM test. A second
test takes that back from a seat that keeps its habits but drops them whenever much is at stake.

Only public facts move any of this, so its play gives away no more than its cards.
"""

from typing import Any

import numpy as np

from war_env.agents.planning.hands import CLASH, Ranges
from war_env.agents.planning.outcomes import Beliefs, likelihood_of, update_beliefs
from war_env.agents.planning.solver import HANDS, PRIOR_FLOOR, Adapt, Solver
from war_env.engine.encode import RANK_COUNT
from war_env.engine.rules import MAX_HAND
from war_env.engine.state import Array, Record
from war_env.errors import InputError
from war_env.jit import bits
from war_env.jit.compiled import inline, kernel

_EQUILIBRIUM, _PRIOR, _RESPONSE = range(_CANDIDATES := 3)
_FIRST_WEIGHTS, _MOST_WEIGHT = (1.0, 0.14, 0.3), 28.0
_GAIN_SCALE, _TEMPERATURE, _ATTACKERS_TEMPERATURE = 0.15, 0.003, 0.01  # in units of reward

# Models of the other seat. The first two are learnt in each game, as softmaxes over a hand's slots:
# `_HABITS` quickly and from nothing, and `_NEAR_PRIOR` slowly and with the prior as a feature.
# The others respond to this seat's play: `_ATTACKER` near the prior, `_STRIKER` near its habits.
_HABITS, _NEAR_PRIOR, _ATTACKER, _STRIKER = range(_MODELS := 4)
_FIRST_PRIOR_WEIGHTS, _PRIOR_RATES, _SLOT_RATES = (0.0, 0.5), (0.0, 0.02), (1.5, 0.1)
_SURPRISE = 0.1  # added to each of the other seat's probabilities, where they weight its hands
_MOST_EVIDENCE, _MOST_SUSPICION = 8.0, 30.0  # in nats, so trust is soon lost and slowly regained

STATE = np.dtype(
    [
        ("turn", "i8"),  # the one that it expects next
        ("at_war", "i8"),  # as of the last turn, like the other seat's hands and their play
        ("count", "i8"),
        ("hands", "i8", HANDS),
        ("odds", "f4", HANDS),
        ("log_prior", "f4", (HANDS, MAX_HAND)),
        ("expected", "f4", (_MODELS, HANDS, MAX_HAND)),
        ("gains", "f4", (_CANDIDATES, RANK_COUNT)),  # over the equilibrium, by the rank to come
        ("weights", "f4", _CANDIDATES),
        ("evidence", "f4"),  # for `_HABITS` over `_ATTACKER`
        ("suspicion", "f4"),  # for `_STRIKER` over `_HABITS`
        ("shares", "f4", _CANDIDATES),  # of this turn's play
        ("by_prior", "f4", 2),  # the terms of each learnt model's logits
        ("by_slot", "f4", (2, 2, MAX_HAND)),  # [model, at war, slot]
        ("by_rank", "f4", (2, 2, MAX_HAND, RANK_COUNT)),
    ],
    align=True,
)
_WORKSPACE = np.dtype([("shown", "f8", RANK_COUNT), ("plays", "f4", (_CANDIDATES, MAX_HAND))])


class Adaptive(Solver):
    """Its carry has a `STATE` for each game, and `Beliefs` with a row for each seat of each."""

    keeps_rows = carries_state = True
    bytes_per_game = 2 * (STATE.itemsize + 2 * HANDS * (8 + 4 * MAX_HAND))

    def adapting(self, games: Array, seat: int, carry: Any) -> tuple[Adapt, Any]:
        beliefs = Beliefs.blank(2 * len(games), HANDS, self.rules.action_count)
        states, earlier = carry or (np.zeros(len(games), STATE), beliefs)
        states = states.copy()

        def adapt(rows: Array, ranges: Ranges, payoffs: Array, probs: Array, solve: Any) -> None:
            priors, work = probs.copy(), np.zeros(1, _WORKSPACE)
            _weigh_hands(games, rows, ranges, earlier)
            solve()
            _adapt(games, rows, ranges, seat, states, priors, payoffs, probs, work)
            _note_plays(games, rows, ranges, probs, earlier, beliefs)

        return adapt, (states, beliefs)

    def probabilities(self, *_: Any, **__: Any) -> Array:
        raise InputError(
            f"agent {self.name!r} plays by the whole game so far, which one position does not "
            "show: replay a game of it, or ask 'solver'"
        )


@kernel
def _weigh_hands(games: Array, rows: Array, ranges: Ranges, earlier: Beliefs) -> None:
    """By how likely each seat was to play as it has with each hand, as an attacker would."""
    for at in range(2 * len(rows)):
        game, seat = divmod(at, 2)
        table, row = games[rows[game]].table, 2 * rows[game] + seat
        if 0 < table.turns == earlier.turns[row]:
            weights = ranges.weights[game, seat][: ranges.listed[game, seat]]
            for number, hand in enumerate(ranges.hands[game, seat][: len(weights)]):
                weights[number] *= likelihood_of(hand, 1 << table.last[seat], earlier, row)
            _normalize(weights)


@kernel
def _note_plays(
    games: Array, rows: Array, ranges: Ranges, probs: Array, earlier: Beliefs, beliefs: Beliefs
) -> None:
    for at in range(2 * len(rows)):
        game, seat = divmod(at, 2)
        row = 2 * rows[game] + seat
        beliefs.counts[row] = ranges.listed[game, seat]
        for number in range(beliefs.counts[row]):
            beliefs.hands[row, number] = ranges.hands[game, seat, number]
        update_beliefs(games[rows[game]].table, seat, probs[game, seat], earlier, beliefs, row)


@kernel
def _adapt(
    games: Array,
    rows: Array,
    ranges: Ranges,
    seat: int,
    states: Array,
    priors: Array,
    payoffs: Array,
    probs: Array,
    work: Array,
) -> None:
    """Turn the equilibrium in `probs` into this seat's mixture, and its forecast of the other."""
    other, plays, shown = 1 - seat, work[0].plays, work[0].shown
    for game, row in enumerate(rows):
        table, state = games[row].table, states[row]
        if 0 < table.turns == state.turn:
            _learn(state, table.last[other] >> 2)
        else:
            state.weights[:], state.by_prior[:] = _FIRST_WEIGHTS, _FIRST_PRIOR_WEIGHTS
            state.by_slot[:], state.by_rank[:], state.evidence, state.suspicion = 0, 0, 0, 0
        _predict(state, table, ranges, game, other, priors[game, other])
        shares, expected, state.gains[:] = state.shares, state.expected, 0
        for candidate in range(_CANDIDATES):
            shares[candidate] = state.weights[candidate] / state.weights.sum()
        trust = max(state.evidence - state.suspicion - 1, 0)
        shares[_PRIOR] += 0.05 * np.expm1(trust)  # as much as all the rest at 3 nats
        _normalize(shares)

        for number in range(ranges.counts[game, seat]):
            at, held = (game, seat, number), table.held[seat]
            _ranks_to_come(ranges, game, other, expected[_NEAR_PRIOR], ranges.hands[at], shown)
            _respond(shown, payoffs[at], priors[at], _TEMPERATURE, plays[_RESPONSE][:held])
            for slot in range(held):
                plays[_EQUILIBRIUM, slot], plays[_PRIOR, slot] = probs[at][slot], priors[at][slot]
                for candidate in range(_PRIOR, _CANDIDATES):
                    change = plays[candidate, slot] - plays[_EQUILIBRIUM, slot]
                    probs[at][slot] += shares[candidate] * change
                    change *= ranges.weights[at]  # 0 for a hand that is not listed
                    for rank in range(RANK_COUNT):
                        state.gains[candidate, rank] += change * payoffs[at][slot, rank]

        for number in range(state.count):
            at, held, habits = (game, other, number), table.held[other], plays[0]
            for slot in range(held):  # each candidate's share goes to the play that it suits
                forecast = shares[_EQUILIBRIUM] * probs[at][slot] + _SURPRISE
                forecast += shares[_PRIOR] * expected[_HABITS, number, slot]
                probs[at][slot] = forecast + shares[_RESPONSE] * expected[_NEAR_PRIOR, number, slot]
                habits[slot] = expected[_HABITS, number, slot] + PRIOR_FLOOR
            _ranks_to_come(ranges, game, seat, probs[game, seat], ranges.hands[at], shown)
            for model, near in ((_ATTACKER, priors[at]), (_STRIKER, habits)):
                attack = expected[model, number][:held]
                _respond(shown, payoffs[at], near, _ATTACKERS_TEMPERATURE, attack)


@inline
def _learn(state: Record, shown: int) -> None:
    """From the rank just shown: the Prod rule, the tests, and a step up each model's likelihood."""
    for candidate in range(_CANDIDATES):
        gain = _within(state.gains[candidate, shown] / _GAIN_SCALE, -0.5, 0.5)
        state.weights[candidate] = min(state.weights[candidate] * (1 + gain), _MOST_WEIGHT)
    by_habit = _likelihood(state, _HABITS, shown)  # one card can lose more trust than it can win
    step = _within(np.log(by_habit / _likelihood(state, _ATTACKER, shown)), -4, 1.5) - 0.05
    state.evidence = _within(state.evidence + step, 0, _MOST_EVIDENCE)
    step = _within(np.log(_likelihood(state, _STRIKER, shown) / by_habit), -1, 4)
    state.suspicion = _within(state.suspicion + step, 0, _MOST_SUSPICION)
    for model in range(_ATTACKER):
        likelihood, rate = _likelihood(state, model, shown), _SLOT_RATES[model]
        for number in range(state.count):
            cards, chance = state.hands[number], _chance_with(number, state, model, shown)
            for slot in range(bits.count(cards)):
                rank, cards = bits.lowest(cards) >> 2, cards & (cards - 1)
                step = state.expected[model, number, slot] * ((rank == shown) - chance)
                step *= state.odds[number] / likelihood
                state.by_prior[model] += _PRIOR_RATES[model] * step * state.log_prior[number, slot]
                state.by_slot[model, state.at_war, slot] += rate * step
                state.by_rank[model, state.at_war, slot, rank] += 2 * rate * step


@inline
def _likelihood(state: Record, model: int, shown: int) -> float:
    likelihood = 1e-9
    for number in range(state.count):
        likelihood += state.odds[number] * _chance_with(number, state, model, shown)
    return likelihood


@inline
def _chance_with(number: int, state: Record, model: int, shown: int) -> float:
    cards, chance = state.hands[number], 0.0
    for slot in range(bits.count(cards)):
        chance += state.expected[model, number, slot] * (bits.lowest(cards) >> 2 == shown)
        cards &= cards - 1
    return chance


@inline
def _predict(
    state: Record, table: Record, ranges: Ranges, game: int, other: int, priors: Array
) -> None:
    """Note the other seat's hands, and how each learnt model expects them to be played."""
    war = state.at_war = int(table.at_war)
    state.turn, state.count = table.turns + 1, ranges.listed[game, other]
    for number in range(state.count):
        cards = state.hands[number] = ranges.hands[game, other, number]
        state.odds[number] = ranges.weights[game, other, number]
        for slot in range(table.held[other]):
            rank, cards = bits.lowest(cards) >> 2, cards & (cards - 1)
            log_prior = state.log_prior[number, slot] = np.log(priors[number, slot])
            for model in range(_ATTACKER):
                logit = state.by_slot[model, war, slot] + state.by_rank[model, war, slot, rank]
                logit += state.by_prior[model] * log_prior
                state.expected[model, number, slot] = np.exp(_within(logit, -30, 30))
        for model in range(_ATTACKER):
            _normalize(state.expected[model, number][: table.held[other]])


@inline
def _ranks_to_come(
    ranges: Ranges, game: int, seat: int, probs: Array, facing: int, shown: Array
) -> None:
    """The odds of each rank that a seat may show to the hand `facing`, if it plays by `probs`."""
    shown[:] = 0
    for number in range(ranges.listed[game, seat]):
        cards = ranges.hands[game, seat, number]
        odds = ranges.weights[game, seat, number] * (CLASH if cards & facing else 1)
        for slot in range(bits.count(cards)):
            shown[bits.lowest(cards) >> 2] += odds * probs[number, slot]
            cards &= cards - 1


@inline
def _respond(shown: Array, payoffs: Array, prior: Array, temperature: float, play: Array) -> None:
    """In proportion to the prior, times the exponential of each slot's value."""
    best, scale = -np.inf, 1 / (shown.sum() * temperature)
    for slot in range(len(play)):
        value = 0.0
        for rank in range(RANK_COUNT):
            value += scale * shown[rank] * payoffs[slot, rank]
        play[slot], best = value, max(best, value)
    for slot in range(len(play)):
        play[slot] = prior[slot] * np.exp(play[slot] - best)
    _normalize(play)


@inline
def _normalize(weights: Array) -> None:
    total = weights.sum()
    for index in range(len(weights)):
        weights[index] /= total


@inline
def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
