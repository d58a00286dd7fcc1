"""`adaptive`: the solver's equilibrium, until the other seat shows that another play gains more.

It mixes four candidates: the equilibrium, the prior, and a soft best response to each of two models
of the other seat. Both cards are shown each turn, so the solver's payoffs say what each candidate
would have gained. Their weights follow the Prod rule (Even-Dar and others, 2008), whose loss to the
equilibrium is bounded. Only public facts move them, so its play gives away no more than its cards.
"""

from typing import Any, NamedTuple

import numpy as np

from war_env.agents.planning.hands import Ranges
from war_env.agents.planning.solver import HANDS, Adapt, Solver
from war_env.engine.encode import RANK_COUNT
from war_env.engine.rules import MAX_HAND
from war_env.engine.state import Array, Record
from war_env.errors import InputError
from war_env.jit import bits
from war_env.jit.compiled import inline, kernel

# The models of the other seat are one that is learnt in each game, and the prior.
_EQUILIBRIUM, _PRIOR, _AGAINST_LEARNT, _AGAINST_PRIOR = range(_CANDIDATES := 4)
_CLASH = 1e-4  # the odds left to hands that share a card, as in the equilibrium

# All that it keeps of a game. The learnt model is a softmax over the slots of a hand, whose logits
# are by [at war, slot] and by [at war, slot, rank].
STATE = np.dtype(
    [
        ("turn", "i8"),  # the one that it expects next
        ("at_war", "i8"),  # as of the last turn, like the other seat's hands and their play
        ("count", "i8"),
        ("hands", "i8", HANDS),
        ("odds", "f4", HANDS),
        ("expected", "f4", (HANDS, MAX_HAND)),
        ("gains", "f4", (_CANDIDATES, RANK_COUNT)),  # over the equilibrium, by the rank to come
        ("weights", "f4", _CANDIDATES),
        ("by_slot", "f4", (2, MAX_HAND)),
        ("by_rank", "f4", (2, MAX_HAND, RANK_COUNT)),
    ],
    align=True,
)
_WORKSPACE = np.dtype([("shown", "f8", RANK_COUNT), ("plays", "f8", (_CANDIDATES, MAX_HAND))])


class Tuning(NamedTuple):
    first_weight: float = 0.14  # of each other candidate, where the equilibrium's is 1
    most_weight: float = 28.0
    gain_scale: float = 0.15  # in units of reward, like the temperature
    temperature: float = 0.003
    slot_rate: float = 1.5
    rank_rate: float = 3.0


class Adaptive(Solver):
    """Its carry has a `STATE` for each game."""

    keeps_rows = carries_state = True
    bytes_per_game = 2 * STATE.itemsize
    tuning = Tuning()

    def adapting(self, games: Array, seat: int, carry: Any) -> tuple[Adapt, Array]:
        states = np.zeros(len(games), STATE) if carry is None else carry.copy()

        def adapt(*turn: Any) -> None:
            _adapt(games, seat, states, self.tuning, np.zeros(1, _WORKSPACE), *turn)

        return adapt, states

    def probabilities(self, *_: Any, **__: Any) -> Array:
        raise InputError(
            f"agent {self.name!r} plays by the whole game so far, which one position does not "
            "show: replay a game of it, or ask 'solver'"
        )


@kernel
def _adapt(
    games: Array,
    seat: int,
    states: Array,
    tuning: Tuning,
    work: Array,
    rows: Array,
    ranges: Ranges,
    priors: Array,
    payoffs: Array,
    probs: Array,
) -> None:
    """Turn the equilibrium in `probs[game, seat]` into the candidates' mixture."""
    for game, row in enumerate(rows):
        table, state, plays = games[row].table, states[row], work[0].plays
        if 0 < table.turns == state.turn:
            _learn(state, table.last[1 - seat] >> 2, tuning)
        else:
            state.weights[:], state.by_slot[:], state.by_rank[:] = tuning.first_weight, 0, 0
            state.weights[_EQUILIBRIUM] = 1
        _predict(state, table, ranges, game, 1 - seat)
        state.gains[:], held, total = 0, table.held[seat], state.weights.sum()
        for number in range(ranges.counts[game, seat]):
            hand, prior = ranges.hands[game, seat, number], priors[game, seat, number]
            payoff, mixed = payoffs[game, seat, number], probs[game, seat, number]
            for slot in range(held):
                plays[_EQUILIBRIUM, slot], plays[_PRIOR, slot] = mixed[slot], prior[slot]
                mixed[slot] = 0
            _ranks_to_come(state, state.expected, hand, work[0].shown)
            _respond(work[0].shown, payoff, prior[:held], tuning, plays[_AGAINST_LEARNT])
            _ranks_to_come(state, priors[game, 1 - seat], hand, work[0].shown)
            _respond(work[0].shown, payoff, prior[:held], tuning, plays[_AGAINST_PRIOR])
            for candidate in range(_CANDIDATES):
                for slot in range(held):
                    mixed[slot] += state.weights[candidate] / total * plays[candidate, slot]
                    change = plays[candidate, slot] - plays[_EQUILIBRIUM, slot]
                    change *= ranges.weights[game, seat, number]  # 0 for a hand that is not listed
                    for rank in range(RANK_COUNT):
                        state.gains[candidate, rank] += change * payoff[slot, rank]


@inline
def _learn(state: Record, shown: int, tuning: Tuning) -> None:
    """From the rank just shown: the Prod rule, and a step up the learnt model's likelihood."""
    for candidate in range(_CANDIDATES):
        gain = min(max(state.gains[candidate, shown] / tuning.gain_scale, -0.5), 0.5)
        state.weights[candidate] = min(state.weights[candidate] * (1 + gain), tuning.most_weight)
    likelihood = 1e-9
    for number in range(state.count):
        likelihood += state.odds[number] * _chance_of(shown, state, number)
    for number in range(state.count):
        cards, chance = state.hands[number], _chance_of(shown, state, number)
        for slot in range(bits.count(cards)):
            rank, cards = bits.lowest(cards) >> 2, cards & (cards - 1)
            step = state.odds[number] * state.expected[number, slot] * ((rank == shown) - chance)
            state.by_slot[state.at_war, slot] += tuning.slot_rate * step / likelihood
            state.by_rank[state.at_war, slot, rank] += tuning.rank_rate * step / likelihood


@inline
def _chance_of(shown: int, state: Record, number: int) -> float:
    cards, chance = state.hands[number], 0.0
    for slot in range(bits.count(cards)):
        chance += state.expected[number, slot] * (bits.lowest(cards) >> 2 == shown)
        cards &= cards - 1
    return chance


@inline
def _predict(state: Record, table: Record, ranges: Ranges, game: int, other: int) -> None:
    """Note the other seat's hands, and how the learnt model expects each to be played."""
    war = state.at_war = int(table.at_war)
    state.turn, state.count = table.turns + 1, ranges.listed[game, other]
    for number in range(state.count):
        cards = state.hands[number] = ranges.hands[game, other, number]
        state.odds[number] = ranges.weights[game, other, number]
        expected, total = state.expected, 0.0
        for slot in range(table.held[other]):
            rank, cards = bits.lowest(cards) >> 2, cards & (cards - 1)
            logit = state.by_slot[war, slot] + state.by_rank[war, slot, rank]
            expected[number, slot] = np.exp(min(max(logit, -30), 30))
            total += expected[number, slot]
        for slot in range(table.held[other]):
            expected[number, slot] /= total


@inline
def _ranks_to_come(state: Record, model: Array, hand: int, shown: Array) -> None:
    """The odds of each rank that the other seat may show to this hand, if it plays by `model`."""
    shown[:] = 0
    for number in range(state.count):
        cards = state.hands[number]
        odds = state.odds[number] * (_CLASH if cards & hand else 1)
        for slot in range(bits.count(cards)):
            shown[bits.lowest(cards) >> 2] += odds * model[number, slot]
            cards &= cards - 1


@inline
def _respond(shown: Array, payoff: Array, prior: Array, tuning: Tuning, play: Array) -> None:
    """In proportion to the prior, times the exponential of each slot's value."""
    best, total, scale = -np.inf, 0.0, 1 / (shown.sum() * tuning.temperature)
    for slot in range(len(prior)):
        play[slot] = 0
        for rank in range(RANK_COUNT):
            play[slot] += scale * shown[rank] * payoff[slot, rank]
        best = max(best, play[slot])
    for slot in range(len(prior)):
        play[slot] = prior[slot] * np.exp(play[slot] - best)
        total += play[slot]
    for slot in range(len(prior)):
        play[slot] /= total
