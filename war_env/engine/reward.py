"""The `lead` reward: each change in a seat's lead, and at the end the rest of its result."""

from war_env.engine.piles import cards_of
from war_env.engine.state import NO_LIMIT, PLAYING, Record
from war_env.engine.turn import result_for
from war_env.jit.compiled import inline

REWARDS = ("lead", "outcome")


@inline
def gain_in_lead(table: Record) -> float:
    """What the last turn added to seat 0's lead. An open war adds nothing yet."""
    if table.at_war:
        return 0.0
    if table.rules.wars_to_win < NO_LIMIT:
        was_war = table.laid[0] > 1
        return float((1 - 2 * table.taker) * was_war / table.rules.wars_to_win)
    return float(2 * (table.taken[0] - table.laid[0]) / table.dealt)


@inline
def lead_reward(before: Record, after: Record, seat: int) -> float:
    """A seat's reward for the turn between two tables, in a game that began with even piles."""
    if after.ending == PLAYING:
        return gain_in_lead(after) * (1 - 2 * seat)
    if before.rules.wars_to_win < NO_LIMIT:
        lead = (before.wars_won[seat] - before.wars_won[1 - seat]) / before.rules.wars_to_win
    else:
        at_stake = before.at_war * (before.laid[seat] - before.laid[1 - seat])
        lead = (cards_of(before, seat) - cards_of(before, 1 - seat) + at_stake) / before.dealt
    return float(result_for(after, seat) - lead)
