"""`counter`: a formula on the card memory, as the observation gives it."""

from typing import Any, NamedTuple

import numpy as np

from war_env.agents.base import PolicyInput, RuleAgent
from war_env.engine import encode
from war_env.engine.encode import RANK_COUNT
from war_env.engine.rules import Rules
from war_env.engine.state import IN_WAR, USUALLY, Array
from war_env.jit.compiled import inline, kernel


class CounterWeights(NamedTuple):
    """In units of one low card. `python -m war_env.train.tune counter` finds them."""

    rank: float  # what a card gains in value from two to ace, in a straight line
    court: float  # and with the fourth power of its rank
    ace: float  # and for being an ace
    keep_highest: float  # for the rank of the best card kept, which would fight the next war
    keep_all: float  # for the mean rank of the cards kept
    war: float  # what a war is worth besides its cards
    war_edge: float  # how far the probability of keeping the better card decides a war
    stake: float  # how much the face-down cards count
    tie: float  # for opening a war at all
    noise: float  # how much of the other's play is taken to be random


WHOLE_DECK = CounterWeights(
    rank=-3.26,
    court=16.95,
    ace=3.1,
    keep_highest=6.1,
    keep_all=2.12,
    war=-2.72,
    war_edge=0.69,
    stake=1.32,
    tie=-3.16,
    noise=0.04,
)
WAR_COUNT = CounterWeights(
    rank=-2.86,
    court=-0.02,
    ace=-0.12,
    keep_highest=0.03,
    keep_all=12.4,
    war=17.35,
    war_edge=0.48,
    stake=-0.41,
    tie=-2.28,
    noise=0.07,
)


@inline
def card_value(weights: Any, rank: float) -> float:
    """Convex in rank, since only the best cards are safe once won."""
    height = rank / (RANK_COUNT - 1)
    value: float = 1 + weights.rank * height + weights.court * height**4
    return value + (weights.ace if rank == RANK_COUNT - 1 else 0)


@kernel
def _best_slots(
    obs: Array, hand_size: int, face_down: int, weights: CounterWeights, slots: Array
) -> None:
    for index in range(len(obs)):
        row = obs[index]
        best = -np.inf
        for slot in range(hand_size):
            if row[RANK_COUNT * slot] > 0:
                value = _gain(row, slot, hand_size, face_down, weights)
                if value > best:
                    best, slots[index] = value, slot


@inline
def _rank_in(row: Array, slot: int) -> int:
    """From 0 for a two, and -1 for an empty slot."""
    rank = -1
    for step in range(RANK_COUNT):
        rank += int(row[RANK_COUNT * slot + step])
    return rank


@inline
def _at_least(memory: Array, field: int, rank: int) -> float:
    """The probability that one of the other's cards has this rank or a higher one."""
    return float(memory[field + rank]) if rank < RANK_COUNT else 0.0


@inline
def _gain(row: Array, slot: int, hand_size: int, face_down: int, weights: CounterWeights) -> float:
    """The expected value won by playing a slot, and a bonus for what it leaves in the hand."""
    memory = row[RANK_COUNT * hand_size + encode.AFTER_TABLE :]
    own = _rank_in(row, slot)
    best_kept = all_kept = 0
    for other in range(hand_size):
        if other != slot:
            rank = max(_rank_in(row, other), 0)
            best_kept, all_kept = max(best_kept, rank), all_kept + rank

    at_war = row[RANK_COUNT * hand_size + encode.AT_WAR] > 0
    my_stake = _stake_value(memory, 0, face_down, weights)
    their_stake = _stake_value(memory, 1, face_down, weights)
    fighter = max(best_kept, round(memory[encode.NEXT_CARDS] * RANK_COUNT) - 1)
    their_next = memory[encode.NEXT_CARDS + 1] * RANK_COUNT - 1
    # Both sides draw before the next card is played.
    beats_next = min(max(0.5 + (fighter - their_next) / 4, 0.0), 1.0)
    best = encode.THEIR_HIGHEST
    beats_kept = 1 - 0.5 * (_at_least(memory, best, fighter) + _at_least(memory, best, fighter + 1))
    wins_war = 0.5 + weights.war_edge * (beats_kept * beats_next - 0.5)
    after_tie = wins_war * their_stake - (1 - wins_war) * my_stake
    if not at_war:
        my_stake = their_stake = 0.0
        after_tie += weights.tie

    value = 0.0
    habits = encode.HABITS + 3 * (IN_WAR if at_war else USUALLY)
    for choice in range(3):
        share = memory[habits + choice] + weights.noise * (1 / 3 - memory[habits + choice])
        field = encode.THEIR_LOWEST + RANK_COUNT * choice
        for rank in range(RANK_COUNT):
            prob = share * (_at_least(memory, field, rank) - _at_least(memory, field, rank + 1))
            if rank < own:
                value += prob * (card_value(weights, rank) + their_stake)
            elif rank > own:
                value -= prob * (card_value(weights, own) + my_stake)
            else:
                value += prob * after_tie
    kept = weights.keep_highest * best_kept + weights.keep_all * all_kept / max(hand_size - 1, 1)
    return value + kept / (RANK_COUNT - 1)


@inline
def _stake_value(memory: Array, side: int, face_down: int, weights: CounterWeights) -> float:
    mean_rank = max(memory[encode.STAKE_RANKS + side] * RANK_COUNT - 1, 0.0)
    aces = memory[encode.STAKE_ACES + side]
    each = card_value(weights, min(mean_rank, 11.0)) + weights.ace * aces
    return float(weights.war + weights.stake * face_down * each)


class Counter(RuleAgent):
    depends_on_rules = True

    def __init__(self, name: str, rules: Rules, weights: CounterWeights | None = None) -> None:
        super().__init__(name, rules, "memory")
        self.weights = weights or (WHOLE_DECK if rules.wars_to_win is None else WAR_COUNT)

    def act(self, batch: PolicyInput, state: Any, deterministic: bool) -> tuple[Any, Any]:
        slots = np.zeros(len(batch.obs), np.int64)
        _best_slots(batch.obs, self.rules.hand_size, self.rules.face_down, self.weights, slots)
        return slots, state
