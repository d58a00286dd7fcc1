"""The rules and a seat's knowledge again, slowly and plainly, to check the engine against."""

import itertools
from typing import NamedTuple

RANKS = ["2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K", "A"]


def rank(card):
    return RANKS.index(card[:-1]) + 2


def in_order(cards):
    return tuple(sorted(cards, key=lambda card: (rank(card), card[-1])))


def deck(rules):
    return [name + suit for name in RANKS[: rules.ranks] for suit in "CDHS"[: rules.suits]]


class World(NamedTuple):
    """Where every card is. Each field is a pair of tuples."""

    hands: tuple
    piles: tuple
    pots: tuple


def world_of(game):
    return World(
        *((tuple(part(0)), tuple(part(1))) for part in (game.hand, game.pile, game.pot)),
    )


def dealt(piles, rules):
    size = rules.hand_size
    hands = tuple(in_order(pile[:size]) for pile in piles)
    return World(hands, tuple(tuple(pile[size:]) for pile in piles), ((), ()))


def after_turn(world, played, rules, shuffles=itertools.permutations):
    """Each world that playing these two cards can lead to, with the seats that ran short."""
    hands, piles, pots = ([list(cards) for cards in pair] for pair in world)
    was_at_war = bool(pots[0])
    for seat, card in enumerate(played):
        source = hands[seat] if rules.hand_size else piles[seat]
        if card not in (source if rules.hand_size else source[:1]):
            return
        source.remove(card)
        pots[seat].append(card)

    taken = [[], []]
    if rank(played[0]) != rank(played[1]):
        winner = int(rank(played[1]) > rank(played[0]))
        kept = int(was_at_war and rules.tied_pair == "loser")
        for taker, part in ((winner, slice(kept, None)), (1 - winner, slice(kept))):
            first = {"seat_order": 0, "loser_first": 1 - taker}.get(rules.pickup, taker)
            taken[taker] = pots[first][part] + pots[1 - first][part]
        pots = [[], []]

    stake = rules.face_down if rules.repeat_tie == "full_war" or not was_at_war else 0
    orders = [shuffles(cards) if rules.pickup == "shuffled" else [cards] for cards in taken]
    for order in itertools.product(*orders):
        refilled = [piles[seat] + list(order[seat]) for seat in (0, 1)]
        yield _draw_and_stake(hands, refilled, pots, stake, rules)


def _draw_and_stake(hands, piles, pots, stake, rules):
    missing = [rules.hand_size - len(hand) for hand in hands]
    hands = [in_order(hands[seat] + piles[seat][: missing[seat]]) for seat in (0, 1)]
    piles = [piles[seat][missing[seat] :] for seat in (0, 1)]
    out = []
    if pots[0]:
        spare = [len(pile) - (rules.hand_size == 0) for pile in piles]
        for seat in (0, 1):
            cannot_play = not (hands[seat] if rules.hand_size else piles[seat])
            if cannot_play or (spare[seat] < stake and rules.short_pile != "stake_remaining"):
                out.append(seat)
        if not out:
            counts = [min(stake, each) for each in spare]
            pots = [pots[seat] + piles[seat][: counts[seat]] for seat in (0, 1)]
            piles = [piles[seat][counts[seat] :] for seat in (0, 1)]
    return World(*(tuple(map(tuple, pair)) for pair in (hands, piles, pots))), out


class Witness:
    """Every world that agrees with what one seat has seen. Only for decks of a few cards."""

    def __init__(self, game, seat):
        self.rules, self.seat = game.rules, seat
        cards, half = deck(game.rules), game.rules.deck_size // 2
        orders = itertools.permutations(cards)
        self._keep((dealt((order[:half], order[half:]), game.rules) for order in orders), game)

    def see(self, played, game):
        futures = (after_turn(world, played, self.rules) for world in self.worlds)
        self._keep((world for world, _ in itertools.chain.from_iterable(futures)), game)

    def _keep(self, worlds, game):
        hand = tuple(game.hand(self.seat))
        self.worlds = {world for world in worlds if world.hands[self.seat] == hand}
