"""What a planner is handed: its seat's knowledge of some games, and worlds drawn to fit it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from war_env.engine.actions import check_actions
from war_env.engine.batch import turn_key
from war_env.engine.chance import fraction, mix, seed_key
from war_env.engine.layout import kind_named, observe
from war_env.engine.resample import GUESS, apply_guess, start_guess, stir_all
from war_env.engine.reward import lead_reward
from war_env.engine.rules import Rules
from war_env.engine.state import GAME, NOBODY, PLAYING, Array
from war_env.engine.turn import play_turn
from war_env.errors import InputError, whole_number
from war_env.jit.compiled import kernel
from war_env.jit.threads import Job, blocks, share_rows

MAX_WORLDS = 4_000_000  # at a kilobyte each

_FIRST_SWEEPS, _SWEEPS = 16, 4  # of Metropolis steps: before a game's first deal, and between two
_ROWS_PER_THREAD = 512  # with fewer, waking a thread costs more than it saves


class Worlds:
    """A batch of games with every card in place. Side 0 is the planner, whichever seat it has.

    Attributes:
        rewards: side 0's `lead` reward for the step that made these worlds, and else 0.
    """

    def __init__(
        self, rules: Rules, games: Array, seat: int, threads: int, rewards: Array | None = None
    ) -> None:
        self.rules, self._games, self._seat, self._threads = rules, games, seat, threads
        self.rewards = np.zeros(len(games)) if rewards is None else rewards

    def __len__(self) -> int:
        return len(self._games)

    def __getitem__(self, rows: Any) -> "Worlds":
        """Some of these worlds, by a slice, a mask or indices, which may repeat."""
        picked = np.arange(len(self))[rows].ravel()
        _require_room(len(picked))
        return self._with(self._games.take(picked), self.rewards[picked])

    @property
    def over(self) -> Array:
        """Whether each game has ended."""
        return np.asarray(self._games["table"]["ending"] != PLAYING)

    @property
    def results(self) -> Array:
        """+1 where side 0 has won, -1 where it has lost, and else 0."""
        winners = self._games["table"]["winner"]
        return np.select([winners == self._seat, winners != NOBODY], [1, -1])

    def masks(self, side: int) -> Array:
        """For each world, the slots in which this side holds a card."""
        held = self._games["table"]["held"][:, self._seat_of(side), None]
        return np.asarray(np.arange(self.rules.action_count) < held + (not self.rules.hand_size))

    def observe(self, side: int, observation: str = "memory") -> Array:
        """What an env would show this side in each world."""
        kind, seat = kind_named(observation), self._seat_of(side)
        obs = np.empty((len(self), kind.size(self.rules)), np.float32)
        self._run(_observe, seat, kind.number, obs)
        return obs

    def step(self, mine: ArrayLike, theirs: ArrayLike) -> "Worlds":
        """New worlds, one turn on. Each side's slots are an array, or one slot for all."""
        slots = [self._checked(each) for each in (mine, theirs)]
        after = self._with(np.empty(len(self), GAME), np.empty(len(self)))
        seat = self._seat
        self._run(_step, seat, slots[seat], slots[1 - seat], after._games, after.rewards)
        return after

    def _checked(self, slots: Any) -> Array:
        each = np.full(len(self), slots) if np.isscalar(slots) else slots
        return check_actions(each, len(self), self.rules.action_count)

    def _seat_of(self, side: int) -> int:
        return self._seat ^ whole_number("side", side, 0, 1)

    def _with(self, games: Array, rewards: Array | None = None) -> "Worlds":
        return Worlds(self.rules, games, self._seat, self._threads, rewards)

    def _run(self, work: Callable[..., None], *arguments: Any, cost: int = 1) -> None:
        threads = max(min(self._threads, len(self) * cost // _ROWS_PER_THREAD), 1)
        share_rows(work, (self._games, *arguments), len(self), threads)


class Knowledge:
    """What one seat knows in each of a batch of games. It holds no card that the seat cannot see.

    Attributes:
        rules: the rules of these games.
        masks: for each game, the slots that hold a card.
        draws: for each game, a number in [0, 1) to sample a choice by, from the game's seed.
    """

    def __init__(self, rules: Rules, games: Array, rows: Array, seat: int, threads: int) -> None:
        known, self.draws = np.zeros(len(rows), GAME), np.empty(len(rows))
        _copy_known(games, rows, seat, known, self.draws)
        self.rules, self._known = rules, Worlds(rules, known, seat, threads)
        self.masks = self._known.masks(0)

    def __len__(self) -> int:
        return len(self._known)

    def observe(self, observation: str = "memory") -> Array:
        """What an env would show the seat in each game."""
        return self._known.observe(0, observation)

    def sample(self, deals: int, seed: int = 0) -> Worlds:
        """Row `deals * i + k` is game `i` with all that is hidden drawn again, for the `k`th time.

        The draws follow the game's seed and turn. For other deals in one turn, pass another `seed`.
        """
        known, deals = self._known, whole_number("deals", deals, 1)
        _require_room(len(self) * deals)
        worlds, guesses = np.empty(len(self) * deals, GAME), np.zeros(len(self), GUESS)
        key = seed_key(seed, "sample")
        known._run(_sample, known._seat, key, guesses, worlds, cost=_SWEEPS * deals)
        return known._with(worlds)


def _require_room(count: int) -> None:
    if count > MAX_WORLDS:
        raise InputError(
            f"that makes {count:,} worlds, and the limit is {MAX_WORLDS:,} at a time: "
            "sample fewer deals, and again with another seed"
        )


@kernel
def _copy_known(games: Array, rows: Array, seat: int, known: Array, draws: Array) -> None:
    for index, row in enumerate(rows):
        table, own, copy = games[row].table, games[row].seats[seat], known[index]
        copy.table, copy.seats[seat].hand = table, own.hand
        # `mix` can be undone, which would lead back to the game's shuffles. This sum cannot.
        key = copy.seats[seat].key = mix(turn_key(table, own), 1) + mix(turn_key(table, own), 2)
        draws[index] = fraction(key)


@kernel
def _sample(known: Array, seat: int, seed: int, guesses: Array, worlds: Array, job: Job) -> None:
    deals = len(worlds) // len(known)
    for start, stop in blocks(job, len(known)):
        for row in range(start, stop):
            table, own, guess = known[row].table, known[row].seats[seat], guesses[row]
            key = mix(own.key, seed)
            start_guess(table, seat, own.hand, guess, key)
            for deal in range(deals):
                deal_key = mix(key, -1 - deal)
                stir_all(guess, table.dealt, deal_key, _SWEEPS if deal else _FIRST_SWEEPS)
                worlds[row * deals + deal] = known[row]
                apply_guess(guess, worlds[row * deals + deal], seat, deal_key)


@kernel
def _observe(games: Array, seat: int, kind: int, obs: Array, job: Job) -> None:
    for start, stop in blocks(job, len(games)):
        for row in range(start, stop):
            observe(games[row].table, seat, games[row].seats[seat].hand, obs[row], kind)


@kernel
def _step(
    games: Array, seat: int, slots_0: Array, slots_1: Array, after: Array, rewards: Array, job: Job
) -> None:
    for start, stop in blocks(job, len(games)):
        for row in range(start, stop):
            after[row], rewards[row] = games[row], 0
            if games[row].table.ending == PLAYING:
                play_turn(after[row], slots_0[row], slots_1[row])
                rewards[row] = lead_reward(games[row].table, after[row].table, seat)
