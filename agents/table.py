"""An agent that looks its play up by all that its seat has seen, and its file format."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from war_env.agents import history_keys
from war_env.agents.archives import opened_agent, write_agent
from war_env.agents.base import Answer, Facts, PolicyAgent, PolicyInput, pick_actions
from war_env.agents.base.sampling import are_probabilities
from war_env.agents.history_keys import Detail, Histories, extended, sight_of
from war_env.engine.layout import view_of
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import InputError
from war_env.files import PathLike, atomic_write
from war_env.formats import SOLUTION

_RECALL = np.dtype([("key", "i8"), ("turn", "i8")])


@dataclass(frozen=True, eq=False)
class HistoryTable:
    """The probability of each hand slot after each history."""

    keys: Array  # in rising order; see `history_keys`
    probs: Array  # [key, slot]
    rules: Rules
    detail: Detail

    def __post_init__(self) -> None:
        keys, probs = self.keys, self.probs
        if keys.dtype != np.int64 or keys.ndim != 1 or (keys[1:] <= keys[:-1]).any():
            raise InputError("its histories are not distinct keys in rising order")
        if probs.dtype != np.float32 or probs.shape != (len(keys), self.rules.action_count):
            raise InputError("its probabilities do not fit its histories and its rules")
        if not are_probabilities(probs, tolerance=1e-4):
            raise InputError("its probabilities are not shares that add up to 1")

    @property
    def facts(self) -> Facts:
        return Facts(self.rules)

    def look_up(self, keys: Array, masks: Array) -> Array:
        """After a history that is not in the table, every card held is as likely."""
        probs: Array = masks / masks.sum(1, keepdims=True).clip(1)
        if len(self.keys):
            rows = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
            known = self.keys[rows] == keys
            probs[known] = self.probs[rows[known]]
        return probs

    def save(self, path: PathLike) -> None:
        about = {"rules": asdict(self.rules), "detail": self.detail._asdict()}
        with atomic_write(path) as file:
            write_agent(file, SOLUTION, about, histories=self.keys, chances=self.probs)

    @classmethod
    def load(cls, path: PathLike) -> "HistoryTable":
        with opened_agent(path, SOLUTION) as (about, arrays):
            detail = Detail(*(about["detail"][name] is True for name in Detail._fields))
            rules = Rules().changed(about["rules"])
            return cls(arrays["histories"], arrays["chances"], rules, detail)


class TableAgent(PolicyAgent):
    """A best response or a solution. Its state is the key of each game's history.

    `solve` and `best_response` give one, and `make_agent` opens the file that `save` writes.
    """

    keeps_rows = True
    carries_state = False

    def __init__(self, name: str, rules: Rules, table: HistoryTable) -> None:
        if rules.hand_size != table.rules.hand_size:
            raise InputError(
                f"agent {name!r} was made for hand_size={table.rules.hand_size}, "
                f"and cannot play with hand_size={rules.hand_size}"
            )
        super().__init__(name, rules, "table")
        self.table, self.sees_seats = table, table.detail.seats

    def save(self, path: PathLike) -> None:
        """Write a file that `make_agent` and the commands take as an agent."""
        self.table.save(path)

    def choose(self, games: Array, rows: Array, seat: int, carry: Any) -> tuple[Array, Any]:
        probs, carry, _ = self.ask(games, rows, seat, carry)
        return pick_actions(probs, self.observe(games, rows, seat).draws), carry

    def ask(self, games: Array, rows: Array, seat: int, carry: Any = None) -> Answer:
        carry = self._follow(games, rows, seat, carry)
        return Answer(self.ask_in_tree(games, rows, seat, lambda _: carry["key"][rows]), carry)

    def ask_in_tree(self, games: Array, rows: Array, seat: int, histories: Histories) -> Array:
        masks = self.observe(games, rows, seat).masks
        probs = self.table.look_up(histories(self.table.detail), masks)
        return np.eye(masks.shape[1])[probs.argmax(1)] if self.deterministic else probs

    @property
    def sees_suits(self) -> bool:
        return self.table.detail.suits

    def _follow(self, games: Array, rows: Array, seat: int, carry: Any) -> Array:
        """Each game's history, with this turn's sight added in these rows."""
        recall = np.zeros(len(games), _RECALL) if carry is None else carry.copy()
        turns, last = games["table"]["turns"][rows], games["table"]["last"][rows].astype(np.int64)
        sights = sight_of(games["seats"]["hand"][rows, seat], last[:, seat], last[:, 1 - seat])
        detail, before = self.table.detail, recall[rows]
        earlier = np.where(turns == 0, seat * detail.seats, before["key"])
        keys = extended(earlier, sights if detail.suits else history_keys.without_suits(sights))
        keys = np.where((turns > 0) & (turns == before["turn"]), before["key"], keys)  # asked twice
        recall["key"][rows], recall["turn"][rows] = keys, turns
        return recall

    def distribution(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        if needed := [name for name, told in self.table.detail._asdict().items() if told]:
            raise InputError(
                f"agent {self.name!r} tells {' and '.join(needed)} apart, which an observation "
                "does not show: use it as an env's opponent, or in evaluate"
            )
        view = view_of(batch.obs, self.rules)
        begun = view.last_cards[:, 0] > 0
        if begun.any() and np.shape(state) != begun.shape:
            raise InputError(
                f"agent {self.name!r} plays by the whole history: "
                "pass back the state that predict returned on the turn before"
            )
        earlier = np.where(begun, state, 0) if begun.any() else np.zeros(len(begun), np.int64)
        keys = extended(earlier, history_keys.sights_in(view))
        return self.table.look_up(keys, batch.masks), keys
