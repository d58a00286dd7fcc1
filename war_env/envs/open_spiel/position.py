"""A game in which the caller makes chance's moves too, one card at a time, as OpenSpiel does."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from war_env.agents.history_keys import Detail, extended, sight_of, without_suits
from war_env.engine import batch
from war_env.engine.cards import NAMES, RANKS
from war_env.engine.game import Game
from war_env.engine.rules import Rules
from war_env.engine.state import FACE_DOWN, GAME, PLACES, PLAYING, Array, new_games
from war_env.engine.turn import result_for
from war_env.errors import GameOverError, InputError

Cards = tuple[int, ...]


class Recall(NamedTuple):
    """All that a seat has seen and done, in three forms that each only grow."""

    story: str
    counts: bytes  # the seat, then for each turn its hand, its slot, its card and the other's
    sights: tuple[tuple[int, int, int], ...] = ()  # its hand, its last card and the other's

    def plus(self, words: str, width: int, *marked: int) -> "Recall":
        counts = bytearray(width)
        for index in marked:
            counts[index] += 1
        return Recall(self.story + words, self.counts + counts, self.sights)


_UNSEEN = (Recall("seat 0", b"\1\0"), Recall("seat 1", b"\0\1"))


class Position(NamedTuple):
    """It never changes, so copies are free. A card's *kind* is its rank, or with `suits` itself."""

    rules: Rules
    suits: bool
    waiting: tuple[Cards, ...] = ()  # the packets that chance has still to put in order
    laid: Cards = ()  # the cards that it has put in order
    record: bytes = b""  # the engine's, as of the start of this turn
    chosen: tuple[int, ...] = ()  # the slots of this turn so far
    taken: int = 0  # how many of this turn's cards go to seat 0
    seen: tuple[Recall, ...] = _UNSEEN
    result: int | None = None  # for seat 0, once the game is over

    def __deepcopy__(self, memo: object) -> "Position":
        return self

    def __str__(self) -> str:
        """All that is so, hidden or not."""
        piles = [self.game().pile(seat) + self.game().pot(seat) for seat in (0, 1) if self.record]
        lines = [self.seen[0].story, self.seen[1].story, *map(" ".join, piles)]
        return "\n".join([*lines, " ".join(NAMES[card] for card in self.laid)])

    @property
    def kinds(self) -> int:
        return self.rules.deck_size if self.suits else self.rules.ranks

    def kind_of(self, card: int) -> int:
        return (card >> 2) * self.rules.suits + (card & 3) if self.suits else card >> 2

    def name_of(self, kind: int) -> str:
        rank, suit = divmod(kind, self.rules.suits)
        return NAMES[4 * rank + suit] if self.suits else RANKS[kind]

    def game(self) -> Game:
        return Game.from_records(self.rules, np.frombuffer(bytearray(self.record), GAME))

    def slots(self, seat: int) -> int:
        """How many slots hold a card. Without a hand there is one."""
        return max(self.seen[seat].sights[-1][0].bit_count(), 1)

    def key(self, seat: int, detail: Detail) -> Array:
        """A seat's history, as a batch of one for a `TableAgent`."""
        key = np.array([seat * detail.seats], np.int64)
        for sight in sight_of(*np.array(self.seen[seat].sights, np.int64).T)[:, None]:
            key = extended(key, sight if detail.suits else without_suits(sight))
        return key

    def in_sight(self, seat: int) -> str:
        """The end of a seat's story at the start of this turn: the cards played, and its hand."""
        return self._seeing(Recall("", b""), *self.seen[seat].sights[-1]).story

    def resampled(self, seat: int, uniform: Callable[[], float]) -> "Position":
        """With all that `seat` cannot know drawn afresh, but the other's past choices left out."""
        if self.waiting:
            raise InputError("a state cannot be resampled while chance is to move")
        games = self.game().resample(seat, int(uniform() * 2**53)).records
        other, seen = 1 - seat, list(self.seen)
        recall = _UNSEEN[other]
        *earlier, latest = [(theirs, mine) for _, mine, theirs in seen[seat].sights]
        for played in earlier:
            recall = self._seeing(recall, 0, *played).plus(" slot ?", self.rules.action_count)
        seen[other] = self._seeing(recall, int(games["seats"]["hand"][0, other]), *latest)
        position = self._replace(record=games.tobytes(), seen=tuple(seen))
        if self.chosen and seat == 1:
            return position._replace(chosen=()).after(int(uniform() * position.slots(0)))
        return position

    def chance_outcomes(self) -> list[tuple[int, float]]:
        """Each kind that chance may lay next. It deals a hand in rising order, to save branches."""
        left = Counter(map(self.kind_of, self.waiting[0]))
        ways = dict(left)
        half = self.rules.deck_size // 2
        size, held = min(self.rules.hand_size, half), len(self.laid) % half
        if not self.record and held < size:
            hand = [self.kind_of(card) for card in self.laid[len(self.laid) - held :]]
            pool, higher = left + Counter(hand), (k for k in left if k >= max(hand, default=0))
            ways = {kind: _hands_that_start([*hand, kind], size, pool) for kind in higher}
        total = sum(ways.values())
        return [(kind, count / total) for kind, count in sorted(ways.items()) if count]

    def after(self, action: int) -> "Position":
        """The position after chance lays a kind, or the next seat chooses a slot."""
        if self.waiting:
            if action not in dict(self.chance_outcomes()):
                raise InputError(f"chance has no outcome {action} here")
            return self._lay(action)._settled()
        if self.result is not None:
            raise GameOverError("the game is over, so no turn can be played")
        seat, seen = len(self.chosen), list(self.seen)
        if not 0 <= action < self.slots(seat):
            raise InputError(f"seat {seat} has slots 0 to {self.slots(seat) - 1}, not {action}")
        seen[seat] = seen[seat].plus(f" slot {action}", self.rules.action_count, action)
        position = self._replace(chosen=(*self.chosen, action), seen=tuple(seen))
        return position._played() if seat else position

    def _played(self) -> "Position":
        """Try the turn. Where its shuffle matters, hold it back until chance has made its moves."""
        games = self.game().records
        batch.step_game(games, self.chosen[0], self.chosen[1], None)
        table = games["table"]
        if self.rules.pickup != "shuffled" or table["ending"][0] != PLAYING or table["at_war"][0]:
            return self._at(games)
        outcome, taken = np.zeros((2, PLACES), np.int8), table["taken"][0].tolist()
        batch.last_outcome(games, outcome)
        packets = (sorted(outcome[seat, : taken[seat]].tolist()) for seat in (0, 1) if taken[seat])
        return self._replace(waiting=tuple(map(tuple, packets)), taken=taken[0])._settled()

    def _lay(self, kind: int) -> "Position":
        card = next(card for card in self.waiting[0] if self.kind_of(card) == kind)
        rest = tuple(other for other in self.waiting[0] if other != card)
        waiting = (rest, *self.waiting[1:]) if rest else self.waiting[1:]
        return self._replace(waiting=waiting, laid=(*self.laid, card))

    def _settled(self) -> "Position":
        """Past the cards on which chance has no choice, and on with the game if none is left."""
        if self.waiting:
            outcomes = self.chance_outcomes()
            return self if len(outcomes) > 1 else self._lay(outcomes[0][0])._settled()
        if not self.record:
            games, half = new_games(1, self.rules), len(self.laid) // 2
            batch.deal_piles(games, batch.ONLY_ROW, ([*self.laid[:half]], [*self.laid[half:]]))
            return self._at(games)
        games, outcome = self.game().records, np.zeros((2, PLACES), np.int8)
        for row, cards in enumerate((self.laid[: self.taken], self.laid[self.taken :])):
            outcome[row, : len(cards)] = cards
        batch.step_game(games, self.chosen[0], self.chosen[1], outcome)
        return self._at(games)

    def _at(self, games: Array) -> "Position":
        """The start of the turn that the engine has reached."""
        table, hands = games["table"], games["seats"]["hand"][0].tolist()
        last = table["last"][0].tolist()
        seen = tuple(map(self._seeing, self.seen, hands, last, reversed(last)))
        over = table["ending"][0] != PLAYING
        result = int(result_for(table.view(np.recarray)[0], 0)) if over else None
        return Position(self.rules, self.suits, record=games.tobytes(), seen=seen, result=result)

    def _seeing(self, recall: Recall, hand: int, mine: int, theirs: int) -> Recall:
        """`recall`, and then the cards last played and a seat's hand."""
        for kind in map(self.kind_of, () if mine == FACE_DOWN else (mine, theirs)):
            recall = recall.plus(f" {self.name_of(kind)}", self.kinds, kind)
        kinds = [self.kind_of(card) for card in range(hand.bit_length()) if hand >> card & 1]
        recall = recall.plus(f", [{' '.join(map(self.name_of, kinds))}]", self.kinds, *kinds)
        return recall._replace(sights=(*recall.sights, (hand, mine, theirs)))


def _hands_that_start(start: list[int], size: int, pool: Counter[int]) -> int:
    """How many hands of `size` cards from the pool have these as their lowest kinds."""
    last = start[-1]
    lower = Counter(kind for kind in start if kind != last)
    higher = sum(count for kind, count in pool.items() if kind > last)
    room = size - lower.total()
    return math.prod(math.comb(pool[kind], count) for kind, count in lower.items()) * sum(
        math.comb(pool[last], count) * math.comb(higher, room - count)
        for count in range(start.count(last), room + 1)
    )
