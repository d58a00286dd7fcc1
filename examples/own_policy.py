"""Write a policy in a few lines, and score it against the simple heuristics.

From this folder, `war-env evaluate own_policy:poacher --game three-wars` does the same.
"""

import war_env


@war_env.heuristic
def poacher(view):
    """Fight wars with the best card. Otherwise, just beat the card that they played last."""
    ranks = [rank for rank in view.hand if rank]
    if view.at_war:
        return len(ranks) - 1
    their_last = view.last_cards[1]
    return next((slot for slot, rank in enumerate(ranks) if their_last < rank <= 10), 0)


if __name__ == "__main__":
    for opponent in war_env.SIMPLE:
        print(war_env.evaluate(poacher, opponent, games=100, rules=war_env.Rules.three_wars()))
