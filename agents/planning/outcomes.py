"""The look-ahead's kernels: the hands that the other seat may hold, and where each play leads.

Deals that give the other seat one hand share its observation, and those that show this seat the
same two cards share an outcome. So the networks' work hardly grows with the number of deals.
"""

from typing import NamedTuple

import numpy as np

from war_env.engine.batch import turn_key
from war_env.engine.chance import mix
from war_env.engine.encode import write_mask
from war_env.engine.layout import observe
from war_env.engine.piles import place_in_pile
from war_env.engine.resample import GUESS, apply_guess, start_guess, stir, stir_all
from war_env.engine.reward import lead_reward
from war_env.engine.state import GAME, HIDDEN, PLAYING, Array, Record
from war_env.engine.turn import play_turn, result_for
from war_env.jit import bits
from war_env.jit.compiled import inline, kernel

_PAIRS = 64 * 64
# `listed` says where a pair of cards was last put among the outcomes, which may be out of date.
WORKSPACE = np.dtype([("guess", GUESS), ("world", GAME), ("listed", "i2", _PAIRS)], align=True)
# `hand` is the other seat's, as an index into that game's `Beliefs`.
DEAL = np.dtype([("hidden", HIDDEN), ("hand", "i4")], align=True)
# A card that the other seat may play, with one that this seat may draw, and a deal that has both.
OUTCOME = np.dtype([("cards", "i8"), ("deal", "i4"), ("slot", "i4"), ("weight", "f8")])
# A position that the critic has yet to value, and its weight in one game's value of one slot.
LEAF = np.dtype([("entry", "i8"), ("weight", "f8")])

_FLOOR = 0.001  # the probability left for a card that the target's policy would never play
_NEGLIGIBLE = 0.02  # of the likeliest outcome's weight
_STIRS = 2


class Beliefs(NamedTuple):
    """What one turn's deals say of the other hand, by game. Next turn's are weighted by it."""

    turns: Array  # the turn after the one that they are from, or 0 for none
    drawable: Array  # the cards that may be on top of the other pile
    counts: Array
    hands: Array  # [game, hand]
    likelihoods: Array  # [game, hand, slot]: of the seat's past plays, and of this slot as its next

    @classmethod
    def blank(cls, games: int, deals: int, slots: int) -> "Beliefs":
        turns, drawable, counts = np.zeros((3, games), np.int64)
        likelihoods = np.zeros((games, deals, slots), np.float32)
        return cls(turns, drawable, counts, np.zeros((games, deals), np.int64), likelihoods)


@kernel
def deal_hands(
    games: Array,
    rows: Array,
    seat: int,
    work: Array,
    deals: Array,
    beliefs: Beliefs,
    kind: int,
    obs: Array,
    masks: Array,
) -> int:
    """Fill `deals[game, deal]`, and a row of `obs` for each distinct hand. Returns their number."""
    guess, asked = work[0].guess, 0
    for index, row in enumerate(rows):
        table, own = games[row].table, games[row].seats[seat]
        key, hands, count = turn_key(table, own), beliefs.hands[row], 0
        start_guess(table, seat, own.hand, guess, key)
        stir_all(guess, table.dealt, key, 1)
        for number in range(deals.shape[1]):
            hand = _redraw_hand(table, seat, guess, mix(key, -2 - number))
            deal, found = deals[index, number], 0
            while found < count and hands[found] != hand:
                found += 1
            deal.hidden, deal.hand = guess.hidden, found
            if found == count:
                observe(table, 1 - seat, hand, obs[asked], kind)
                write_mask(table, 1 - seat, masks[asked])
                hands[count], count, asked = hand, count + 1, asked + 1
        beliefs.counts[row] = count
    return asked


@inline
def _redraw_hand(table: Record, seat: int, guess: Record, key: int) -> int:
    """Stir the places that one turn can show this seat: the other hand, and its own next card."""
    held, hand = table.held[1 - seat], 0
    for sweep in range(_STIRS):
        for position in range(held):
            stir(guess, table.hand[1 - seat, position], mix(key, 8 * sweep + position))
        if table.pile_size[seat]:
            stir(guess, place_in_pile(table, seat, 0), mix(key, 8 * sweep + 7))
    for position in range(held):
        hand |= 1 << guess.hidden.card[table.hand[1 - seat, position]]
    return hand


@kernel
def play_outcomes(
    games: Array,
    rows: Array,
    seat: int,
    work: Array,
    deals: Array,
    beliefs: Beliefs,
    earlier: Beliefs,
    probs: Array,
    kind: int,
    pays_lead: bool,
    outcomes: Array,
    rewards: Array,
    leaves: Array,
    obs: Array,
) -> int:
    """Add up each slot's expected reward, and observe the leaves. Returns their number."""
    world, asked, observed = work[0].world, 0, 0
    for index, row in enumerate(rows):
        table, own = games[row].table, games[row].seats[seat]
        update_beliefs(table, 1 - seat, probs[asked:], earlier, beliefs, row)
        asked += beliefs.counts[row]
        count = _list_outcomes(table, seat, deals[index], beliefs, row, work[0].listed, outcomes)
        for outcome in outcomes[:count]:
            key = mix(turn_key(table, own), -2 - outcome.deal)
            for slot in range(table.held[seat]):
                world.table, world.seats[seat].hand = table, own.hand
                apply_guess(deals[index, outcome.deal], world, seat, key)
                play_turn(world, outcome.slot if seat else slot, slot if seat else outcome.slot)
                after = world.table
                reward = lead_reward(table, after, seat) if pays_lead else result_for(after, seat)
                rewards[index, slot] += outcome.weight * reward
                if after.ending == PLAYING:
                    observe(after, seat, world.seats[seat].hand, obs[observed], kind)
                    leaves[observed].entry = index * rewards.shape[1] + slot
                    leaves[observed].weight = outcome.weight
                    observed += 1
    return observed


@kernel
def back_up(leaves: Array, values: Array, gamma: float, q_values: Array) -> None:
    for index, value in enumerate(values):
        q_values[leaves[index].entry] += gamma * leaves[index].weight * value


@inline
def update_beliefs(
    table: Record, other: int, probs: Array, earlier: Beliefs, beliefs: Beliefs, row: int
) -> None:
    """Bayes' rule, from last turn's hands to this turn's."""
    likelihoods, held, highest = beliefs.likelihoods[row], table.held[other], 0.0
    is_followed = 0 < table.turns == earlier.turns[row]
    for index in range(beliefs.counts[row]):
        hand = beliefs.hands[row, index]
        past = likelihood_of(hand, 1 << table.last[other], earlier, row) if is_followed else 1.0
        highest = max(highest, past)
        for slot in range(probs.shape[1]):
            likelihoods[index, slot] = 0
        for slot in range(probs.shape[1]):  # an empty slot plays the highest card held
            likelihoods[index, min(slot, held - 1)] += past * probs[index, slot]
        for slot in range(held):
            likelihoods[index, slot] += past * _FLOOR
    for index in range(beliefs.counts[row]):
        for slot in range(held):
            likelihoods[index, slot] = max(likelihoods[index, slot] / highest, 1e-20)
    top = table.memory.candidates[place_in_pile(table, other, 0)]
    beliefs.drawable[row] = top if table.pile_size[other] else -1
    beliefs.turns[row] = table.turns + 1


@inline
def likelihood_of(hand: int, played: int, earlier: Beliefs, row: int) -> float:
    """The mean over last turn's hands that lead to this one, or else over all that fit the play."""
    leading = holding = leading_sum = holding_sum = 0.0
    for index in range(earlier.counts[row]):
        before = earlier.hands[row, index]
        # As sums and not as branches, which the processor could not predict.
        holds, kept = before & played != 0, before ^ played
        leads = holds & (kept & ~hand | hand & ~kept & ~earlier.drawable[row] == 0)
        likelihood = earlier.likelihoods[row, index, holds * bits.count(before & (played - 1))]
        holding, holding_sum = holding + holds, holding_sum + holds * likelihood
        leading, leading_sum = leading + leads, leading_sum + leads * likelihood
    return leading_sum / leading if leading else holding_sum / holding if holding else 1.0


@inline
def _list_outcomes(
    table: Record,
    seat: int,
    deals: Array,
    beliefs: Beliefs,
    row: int,
    listed: Array,
    outcomes: Array,
) -> int:
    """Those that are not negligible, with weights that add up to 1. Returns their number."""
    count, heaviest, top = 0, 0.0, place_in_pile(table, seat, 0)
    for number in range(len(deals)):
        hand = beliefs.hands[row, deals[number].hand]
        # With no pile a seat draws from the cards that it takes, so each deal stands alone.
        drawn = deals[number].hidden.card[top] if table.pile_size[seat] else number
        for slot in range(table.held[1 - seat]):
            cards, hand = 64 * drawn + bits.lowest(hand), hand & (hand - 1)
            found = listed[cards % _PAIRS]
            if found >= count or outcomes[found].cards != cards:
                found = listed[cards % _PAIRS] = count
            outcome = outcomes[found]
            if found == count:
                outcome.cards, outcome.deal, outcome.slot, outcome.weight = cards, number, slot, 0
                count += 1
            outcome.weight += beliefs.likelihoods[row, deals[number].hand, slot]
            heaviest = max(heaviest, outcome.weight)
    kept, total = 0, 0.0
    for found in range(count):
        matters = outcomes[found].weight >= _NEGLIGIBLE * heaviest
        outcomes[kept] = outcomes[found]
        kept, total = kept + matters, total + matters * outcomes[found].weight
    for found in range(kept):
        outcomes[found].weight /= total
    return kept
