"""One game, played by hand from Python."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from war_env.engine import batch
from war_env.engine.actions import check_action
from war_env.engine.cards import NAMES, Deal, parse_deal
from war_env.engine.chance import seed_key
from war_env.engine.layout import TABLE, Kind, kind_named
from war_env.engine.resample import GUESS
from war_env.engine.rules import Rules, RulesLike, resolve_rules
from war_env.engine.scene import Cards, Scene
from war_env.engine.state import ENDINGS, FACE_DOWN, NOBODY, RING, Array, Record, new_games
from war_env.errors import GameOverError, InputError, true_or_false, whole_number


class Game:
    """A game of War between seats 0 and 1.

    Each `step` takes a slot of each seat's sorted hand, and `observe` gives what an env would.
    There is no reward: see `winner`. Copies and pickles go on independently.

    Args:
        rules: a `Rules`, or a mapping of the fields to change.
        seed: decides every shuffle. None draws a fresh one.
        deal: the two piles, top card first. They may be uneven or a part of the deck.
    """

    rules: Rules
    records: Array  # the engine's state: an array of one game

    def __init__(
        self, rules: RulesLike = None, seed: int | None = None, deal: Deal | None = None
    ) -> None:
        self.rules = resolve_rules(rules)
        self.records = new_games(1, self.rules)
        batch.deal_games(self.records, seed_key(seed), 0, 1)
        if deal is not None:
            batch.deal_piles(self.records, batch.ONLY_ROW, parse_deal(deal, self.rules))

    @classmethod
    def from_records(cls, rules: Rules, records: Array) -> "Game":
        """A live view of an array of one game."""
        game = cls.__new__(cls)
        game.rules, game.records = rules, records
        return game

    def __copy__(self) -> "Game":
        return Game.from_records(self.rules, self.records.copy())

    def __repr__(self) -> str:
        status = f"over, winner {self.winner}" if self.over else "at war" if self.at_war else "on"
        return f"<Game after {self.turns} turns, {status}>"

    def step(self, action_0: int | None = None, action_1: int | None = None) -> None:
        """Play one turn with each seat's hand slot. Without a hand there is nothing to pass."""
        if self.over:
            raise GameOverError("the game is over, so no turn can be played")
        if self.rules.hand_size and (action_0 is None or action_1 is None):
            raise InputError("each seat must choose a card: step(action_0, action_1)")
        first, second = (
            0 if action is None else check_action(action, self.rules.action_count)
            for action in (action_0, action_1)
        )
        batch.step_game(self.records, first, second, None)

    def hand(self, seat: int) -> list[str]:
        """A seat's hand, in slot order."""
        cards = int(self.records["seats"]["hand"][0, _check_seat(seat)])
        return [name for card, name in enumerate(NAMES) if cards >> card & 1]

    def pile(self, seat: int) -> list[str]:
        """A seat's pile, top first. No player may see this."""
        table, seat = self._table, _check_seat(seat)
        depths = (np.arange(table["pile_size"][seat]) + table["top"][seat]) % RING
        return self._cards_at(table["pile"][seat, depths])

    def pot(self, seat: int) -> list[str]:
        """What a seat has laid in the open war, in order, face-down cards included."""
        table, seat = self._table, _check_seat(seat)
        return self._cards_at(table["pot"][seat, : table["laid"][seat]]) if self.at_war else []

    def observe(self, seat: int, observation: str = "memory") -> NDArray[np.float32]:
        obs: NDArray[np.float32] = self._observed(seat, kind_named(observation))[0][0]
        return obs

    def action_mask(self, seat: int) -> NDArray[np.int8]:
        """1 for each slot that holds a card."""
        mask: NDArray[np.int8] = self._observed(seat, TABLE)[1][0].astype(np.int8)
        return mask

    def resample(self, seat: int, seed: int | None = None) -> "Game":
        """A copy in which the cards and the shuffles that `seat` cannot know are drawn afresh."""
        copy, key = self.__copy__(), seed_key(seed, "resample")
        batch.resample_game(copy.records, _check_seat(seat), key, np.zeros(1, GUESS))
        return copy

    def scene(self, seat: int = 0, *, reveal: bool = False) -> Scene:
        """What `seat` sees. With `reveal` it sees the other hand too."""
        table, seat = self._table, _check_seat(seat)
        reveal = true_or_false("reveal", reveal or False)

        def hand(owner: int) -> Cards:
            return tuple(card if reveal or owner == seat else None for card in self.hand(owner))

        def laid(owner: int) -> Cards:
            faces = table["faces"][owner, : table["laid"][owner]]
            return tuple(None if face == FACE_DOWN else NAMES[face] for face in faces)

        return Scene(
            rules=self.rules,
            seat=seat,
            hands=(hand(0), hand(1)),
            pile_sizes=_pair(table["pile_size"]),
            laid=(laid(0), laid(1)),
            at_war=self.at_war,
            taker=_seat_or_none(table["taker"]),
            taken=_pair(table["taken"]),
            turns=self.turns,
            wars_won=self.wars_won,
            ending=self.ending,
            winner=self.winner,
        )

    @property
    def over(self) -> bool:
        return self.ending is not None

    @property
    def ending(self) -> str | None:
        """Why the game ended: "cards", "wars", "short" or "limit". None while it goes on."""
        return ENDINGS[int(self._table["ending"])]

    @property
    def winner(self) -> int | None:
        """The winning seat, or None for an unfinished or drawn game."""
        return _seat_or_none(self._table["winner"])

    @property
    def at_war(self) -> bool:
        return bool(self._table["at_war"])

    @property
    def turns(self) -> int:
        return int(self._table["turns"])

    @property
    def rounds(self) -> int:
        return int(self._table["rounds"])

    @property
    def ties(self) -> int:
        return int(self._table["ties"])

    @property
    def wars_won(self) -> tuple[int, int]:
        return _pair(self._table["wars_won"])

    @property
    def _table(self) -> Record:
        return self.records[0]["table"]

    def _cards_at(self, places: Array) -> list[str]:
        return [NAMES[card] for card in self.records["hidden"]["card"][0, places]]

    def _observed(self, seat: int, kind: Kind) -> tuple[Array, Array, Array]:
        return batch.observe_rows(self.records, batch.ONLY_ROW, _check_seat(seat), kind, self.rules)


def _check_seat(seat: int) -> int:
    return whole_number("seat", seat, 0, 1)


def _pair(values: Array) -> tuple[int, int]:
    return int(values[0]), int(values[1])


def _seat_or_none(seat: np.integer[Any]) -> int | None:
    return None if seat == NOBODY else int(seat)
