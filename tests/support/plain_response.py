"""A best response by rank again, slowly and without the engine, to check `war_env.exact` by."""

import itertools
from collections import Counter, defaultdict

from plain_war import after_turn, dealt, deck, rank

# Each gives the cards that it plays, all as likely, from its hand and whether a war is open.
STYLES = {
    "random": lambda hand, at_war: hand,
    "highest": lambda hand, at_war: hand[-1:],
    "saver": lambda hand, at_war: hand[-1:] if at_war else hand[:1],
}


def best_response_score(style, rules):
    cards, half = [card[:-1] + "C" for card in deck(rules)], rules.deck_size // 2
    orders = set(itertools.permutations(cards))
    worlds = Counter(dealt((order[:half], order[half:]), rules) for order in orders)
    total = 0.0
    for seat in (0, 1):
        by_hand = defaultdict(Counter)
        for world, count in worlds.items():
            by_hand[world.hands[seat]][world] = count / len(orders)
        total += sum(
            _best(each, STYLES[style], rules, seat, 1, (0, 0)) for each in by_hand.values()
        )
    return total / 2


def _best(belief, style, rules, seat, turn, wars):
    """The best score over worlds that `seat` cannot tell apart, weighted by their probabilities."""
    scores = []
    for mine in set(next(iter(belief)).hands[seat]):
        score, beliefs = 0.0, defaultdict(Counter)
        for world, prob in belief.items():
            at_war = bool(world.pots[0])
            options = style(world.hands[1 - seat], at_war)
            for theirs in options:
                played = (theirs, mine) if seat else (mine, theirs)
                won = tuple(
                    wars[side] + (at_war and rank(played[side]) > rank(played[1 - side]))
                    for side in (0, 1)
                )
                futures = list(after_turn(world, played, rules))
                share = prob / len(options) / len(futures)
                for future, short in futures:
                    lead = _lead(future, short, won, turn, rules)
                    if lead is None:
                        beliefs[theirs, future.hands[seat], won][future] += share
                    else:
                        score += share * (0.5 if lead == 0 else (lead > 0) != seat)
        for (*_, won), following in beliefs.items():
            score += _best(following, style, rules, seat, turn + 1, won)
        scores.append(score)
    return max(scores)


def _lead(world, short, wars, turn, rules):
    """Seat 0's lead at the end of the game, or None if it goes on."""
    if rules.wars_to_win in wars:
        return wars[0] - wars[1]
    if short:
        return 0 if rules.short_pile == "draw" else (1 in short) - (0 in short)
    if world.pots[0]:
        return None
    cards = [len(world.hands[side] + world.piles[side]) for side in (0, 1)]
    if 0 in cards:
        return cards[0] - cards[1]
    if turn >= rules.max_turns:
        return (rules.wars_to_win and wars[0] - wars[1]) or cards[0] - cards[1]
    return None
