"""What each card of each possible hand is worth against each rank that the other seat may show.

That is the turn's reward plus the critic's value of what the seat then sees. Playing every entry
would cost several times as much and gain little. So in peace each hand is played against two ranks
only: a tie, and one usual rank. For any other rank it borrows the difference from the usual rank,
as measured on the first hand that played the same card.
"""

import numpy as np

from war_env.agents.planning.hands import Ranges
from war_env.engine.encode import RANK_COUNT
from war_env.engine.layout import observe
from war_env.engine.piles import place_in_pile
from war_env.engine.reward import lead_reward
from war_env.engine.state import PLAYING, Array, Record
from war_env.engine.turn import play_turn, result_for
from war_env.jit import bits
from war_env.jit.compiled import inline, kernel

MOST_DRAWS = 4

_FEW_HANDS = 3  # these borrow nothing
_NO_LENDER = -1

# Payoffs are [game, seat, hand, slot, their rank]. `entry` is a flat index into them.
LEAF = np.dtype(
    [
        ("entry", "i8"),
        ("hand", "i8"),
        ("row", "i4"),
        *((name, "i1") for name in ("seat", "slot", "their_card", "draw", "draws")),
    ],
    align=True,
)
# An entry that is not played is the sum of three that are: `own + other - other_usual`.
LOAN = np.dtype([(name, "i4") for name in ("entry", "own", "other", "other_usual")])


@kernel
def list_leaves(
    games: Array,
    rows: Array,
    ranges: Ranges,
    slots: int,
    lenders: Array,
    leaves: Array,
    loans: Array,
) -> tuple[int, int]:
    """Returns how many leaves and how many loans. `lenders` is by [own rank, their rank]."""
    leaf_count = loan_count = 0
    for at in range(2 * len(rows)):
        index, seat = divmod(at, 2)
        table, listed = games[rows[index]].table, ranges.listed[index, seat]
        shown, first, second = _their_cards(table, 1 - seat)
        lenders[:] = _NO_LENDER
        for action in range(ranges.counts[index, seat] * table.held[seat]):
            number, slot = divmod(action, table.held[seat])
            hand = ranges.hands[index, seat, number]
            rank, theirs = bits.nth(hand, slot) >> 2, shown & ~hand
            start = ((at * ranges.hands.shape[2] + number) * slots + slot) * RANK_COUNT
            usual = second if rank == first else first
            borrows = listed > _FEW_HANDS and not table.at_war and theirs >> 4 * usual & 15 != 0
            while theirs:
                card = bits.lowest(theirs)
                other, theirs = card >> 2, theirs & ~(15 << (card & 60))
                if borrows & (other != rank) & (other != usual):
                    lender = lenders[rank, other]
                    if lender != _NO_LENDER:
                        loan, loan_count = loans[loan_count], loan_count + 1
                        loan.entry, loan.own = start + other, start + usual
                        loan.other, loan.other_usual = lender + other, lender + usual
                        continue
                    if number < listed:  # so that asking about a hand changes no other's payoffs
                        lenders[rank, other] = start
                draws = _draws(table, seat, hand | 1 << card, other == rank, listed)
                for draw in range(draws):
                    leaf, leaf_count = leaves[leaf_count], leaf_count + 1
                    leaf.entry, leaf.hand, leaf.row = start + other, hand, rows[index]
                    leaf.seat, leaf.slot, leaf.their_card = seat, slot, card
                    leaf.draw, leaf.draws = draw, draws
    return leaf_count, loan_count


@inline
def _their_cards(table: Record, other: int) -> tuple[int, int, int]:
    """The cards that a seat may hold, and two of their ranks: from its best known places."""
    shown, first, second, fewest, next_fewest = 0, RANK_COUNT, RANK_COUNT, 64, 64
    for position in range(table.held[other]):
        cards = table.memory.candidates[table.hand[other, position]]
        count, shown = bits.count(cards), shown | cards
        for rank in (bits.lowest(cards) >> 2, bits.nth(cards, count // 2) >> 2):
            if rank != first and count < fewest:
                first, second, fewest, next_fewest = rank, first, count, fewest
            elif rank != first and count < next_fewest:
                second, next_fewest = rank, count
    return shown, first, second


@inline
def _draws(table: Record, seat: int, seen: int, is_tie: bool, listed: int) -> int:
    """Over how many of its own next cards a seat's value is averaged."""
    if not table.pile_size[seat]:
        return 1 if is_tie else MOST_DRAWS
    drawable = bits.count(table.memory.candidates[place_in_pile(table, seat, 0)] & ~seen)
    # After a tie the card that is not drawn is staked, so there the draw matters most.
    return max(min(drawable, 3 if is_tie else 2 if listed <= _FEW_HANDS else 1), 1)


@kernel
def play_leaves(
    games: Array,
    leaves: Array,
    kind: int,
    pays_lead: bool,
    worlds: Array,
    obs: Array,
    rewards: Array,
    goes_on: Array,
) -> None:
    """The world has nothing of the real game but its table."""
    world = worlds[0]
    for index in range(len(leaves)):
        leaf = leaves[index]
        table, seat = games[leaf.row].table, leaf.seat
        world.table, world.hidden.key = table, leaf.draw
        # Of the other hand, this seat will see only the card that is played.
        world.seats[seat].hand, world.seats[1 - seat].hand = leaf.hand, 1 << leaf.their_card
        _hide_draws(world, leaf)
        play_turn(world, 0 if seat else leaf.slot, leaf.slot if seat else 0)
        after = world.table
        rewards[index] = lead_reward(table, after, seat) if pays_lead else result_for(after, seat)
        goes_on[index] = after.ending == PLAYING
        observe(after, seat, world.seats[seat].hand, obs[index], kind)


@inline
def _hide_draws(world: Record, leaf: Record) -> None:
    """Say which cards the seat may draw: its next, or with no pile, those that it may take."""
    table, used = world.table, leaf.hand | 1 << leaf.their_card
    if table.pile_size[leaf.seat]:
        _hide(world, place_in_pile(table, leaf.seat, 0), used, leaf)
    elif table.at_war:
        for seat in range(2):
            for position in range(table.laid[seat]):
                used |= _hide(world, table.pot[seat, position], used, leaf)


@inline
def _hide(world: Record, place: int, used: int, leaf: Record) -> int:
    """The draws are spread evenly over the ranks that a place may be."""
    candidates = world.table.memory.candidates[place]
    cards = candidates & ~used or candidates
    card = bits.nth(cards, bits.count(cards) * (2 * leaf.draw + 1) // (2 * leaf.draws))
    world.hidden.card[place] = card
    return 1 << card
