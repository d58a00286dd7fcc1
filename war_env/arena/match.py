"""Playing one agent against another, a chunk of paired deals at a time.

Deal `d` is played as game `2d`, with the agent in seat 0, and as game `2d + 1`, with the seats
swapped. A game depends on the seed and its own number alone.
"""

import copy
import threading
from collections import deque
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from war_env.agents.base import Agent
from war_env.agents.driver import Driver
from war_env.agents.generators import seeded_globals
from war_env.agents.heuristics import action_of
from war_env.engine.batch import deal_games
from war_env.engine.chance import seed_key
from war_env.engine.rules import Rules
from war_env.engine.state import BY_LIMIT, NOBODY, PLAYING, Array, new_games
from war_env.engine.turn import play_turn
from war_env.errors import AgentError, InputError
from war_env.jit.compiled import kernel

Result = TypeVar("Result")
Logs = Mapping[tuple[int, int], "MoveLog"]  # by a chunk's first deal, and the agent's seat

CHUNK = 512  # deals; fixed, so that a user's agent sees the same batches on any machine
TURNS_PER_CALL = 1000  # a kernel cannot be interrupted, so each call is kept short


class Played(NamedTuple):
    """A chunk of games. Each array is [deal, the agent's seat]."""

    results: Array  # +1, 0 or -1 for the agent
    turns: Array
    at_limit: Array


class MoveLog:
    """A batch's moves, or game `only`'s. More than `most` turns raise the error `refusal`."""

    def __init__(self, most: int, refusal: str, only: int | None = None) -> None:
        self._most, self._refusal = most, refusal
        self._kept = slice(None) if only is None else slice(only, only + 1)
        self._games, self._moves = bytearray(), bytearray()

    def add(self, moves: Array) -> None:
        """Slots by [game, turn, seat], with -1 after a game's end."""
        moves = moves[self._kept]
        played = moves[:, :, 0] >= 0
        self._games += played.nonzero()[0].astype(np.int16).tobytes()
        self._moves += moves[played].tobytes()
        if len(self._moves) > 2 * self._most:
            raise InputError(self._refusal)

    def in_game_order(self) -> Array:
        """Slots by [turn, seat], for one game after another."""
        order = np.frombuffer(self._games, np.int16).argsort(kind="stable")
        return np.frombuffer(self._moves, np.int8).reshape(-1, 2)[order]


def require_limit(rules: Rules) -> None:
    if rules.max_turns is None:
        raise InputError(
            "max_turns=None is refused for a batch of games, because a game need not end: "
            "a seat that is behind can dodge ties for ever, and a fixed pickup order can loop"
        )


def match_stream(seed: int) -> int:
    """The key of a match's deals. No env deals from it, so no agent has trained on them."""
    return seed_key(seed, "evaluation")


def play_match(
    agent: Agent, opponent: Agent, deals: int, seed: int, threads: int, logs: Logs | None = None
) -> Generator[Played, None, None]:
    """The chunks of a match, in order."""
    stream = match_stream(seed)
    serial = agent.runs_user_code or opponent.runs_user_code or deals <= CHUNK
    spare = threads if serial else 1  # when chunks run one at a time, an agent gets the threads

    def play_seat(first: int, seat: int, stop: threading.Event) -> Array:
        log = None if logs is None else logs[first, seat]
        games = play_chunk(agent, opponent, stream, first, deals, seat, stop, None, log, spare)
        return games["table"]

    def play(first: int, stop: threading.Event) -> Played:
        tables = [play_seat(first, seat, stop) for seat in (0, 1)]
        winners, turns, endings = (
            np.stack([table[field] for table in tables], 1)
            for field in ("winner", "turns", "ending")
        )
        results = np.where(winners == NOBODY, 0, np.where(winners == [0, 1], 1, -1))
        return Played(results.astype(np.int8), turns, endings == BY_LIMIT)

    return in_order(play, range(0, deals, CHUNK), 1 if serial else threads)


def deal_chunk(
    rules: Rules, stream: int, first: int, deals: int, seat: int, *, remember: bool = True
) -> Array:
    """The chunk that starts at deal `first`, of `deals` in all, with the agent in `seat`."""
    games = new_games(min(CHUNK, deals - first), rules, remember=remember)
    deal_games(games, stream, 2 * first + seat, 2)
    return games


def play_chunk(
    agent: Agent,
    opponent: Agent,
    stream: int,
    first: int,
    deals: int,
    seat: int,
    stop: threading.Event,
    after_turn: Callable[[Array], None] | None = None,
    log: MoveLog | None = None,
    threads: int = 1,
) -> Array:
    """Deal a chunk as `deal_chunk` does, and play it."""
    seated = (opponent, agent) if seat else (agent, opponent)
    remember = agent.reads_memory or opponent.reads_memory
    games = deal_chunk(agent.rules, stream, first, deals, seat, remember=remember)

    def name_game(row: int) -> str:
        return f"game {2 * (first + row) + seat} of {agent.name!r} against {opponent.name!r}"

    with seeded_globals(stream + 2 * first + seat, *seated):
        play_out(games, *seated, stop, after_turn, log, threads, name_game)
    return games


def play_out(
    games: Array,
    first: Agent,
    second: Agent,
    stop: threading.Event,
    after_turn: Callable[[Array], None] | None = None,
    log: MoveLog | None = None,
    threads: int = 1,
    name_game: Callable[[int], str] | None = None,
) -> None:
    """Play dealt games to their ends, or until `stop` is set. An error names its row's game."""
    drivers = Driver([first], 0, threads), Driver([second], 1, threads)
    turns = 1 if after_turn or drivers[0].asks or drivers[1].asks else TURNS_PER_CALL
    assigned = np.zeros(len(games), np.int64)
    unfinished = len(games)
    while unfinished and not stop.is_set():
        asked_0, asked_1 = (_choose(driver, games, assigned, name_game) for driver in drivers)
        moves = np.full((len(games), turns, 2), -1, np.int8) if log else None
        unfinished = _play_turns(
            games, assigned, first.style, second.style, asked_0, asked_1, turns, moves
        )
        if log and moves is not None:
            log.add(moves)
        if after_turn:
            after_turn(games)


def _choose(
    driver: Driver, games: Array, assigned: Array, name_game: Callable[[int], str] | None
) -> Array:
    try:
        return _actions(driver, games, assigned)
    except AgentError as error:
        error.agent = driver.agents[0].name
        if name_game:
            row, *others = _failing_rows(driver, games, np.flatnonzero(assigned >= 0))
            where = f"on turn {games['table']['turns'][row] + 1} of {name_game(row)}"
            beside = f", or of the {len(others)} played beside it" if others else ""
            error.args = (f"{error} ({where}{beside})",)
        raise


def _actions(driver: Driver, games: Array, assigned: Array) -> Array:
    try:
        return driver.choose(games, assigned)
    except SystemExit as error:
        if type(error) is not SystemExit:  # the command was stopped by a signal
            raise
        name = driver.agents[0].name
        raise AgentError(f"agent {name!r} called sys.exit({error.code!r})") from error


def _failing_rows(driver: Driver, games: Array, rows: Array) -> list[int]:
    """A batch fails as a whole, so ask again about ever smaller halves of it."""
    for half in np.array_split(rows, 2) if len(rows) > 1 else ():
        assigned = np.full(len(games), -1)
        assigned[half] = 0
        try:
            _actions(copy.copy(driver), games, assigned)
        except AgentError:
            return _failing_rows(driver, games, half)
    return list(map(int, rows))


@kernel
def _play_turns(
    games: Array,
    assigned: Array,
    style_0: int,
    style_1: int,
    asked_0: Array,
    asked_1: Array,
    turns: int,
    moves: Array | None,
) -> int:
    """Play up to `turns` turns of each game. Marks the finished ones -1, and counts the rest.

    The slots that were played go to `moves[game, turn, seat]`.
    """
    unfinished = 0
    for row in range(len(games)):
        if assigned[row] < 0:
            continue
        game = games[row]
        table = game.table
        for turn in range(turns):
            action_0 = action_1 = 0
            if table.rules.hand_size:  # classic War runs faster without choosing
                action_0 = action_of(table, game.seats[0], 0, style_0, asked_0[row])
                action_1 = action_of(table, game.seats[1], 1, style_1, asked_1[row])
            if moves is not None:  # Numba compiles a version without this branch
                moves[row, turn, 0] = min(action_0, max(table.held[0] - 1, 0))
                moves[row, turn, 1] = min(action_1, max(table.held[1] - 1, 0))
            play_turn(game, action_0, action_1)
            if table.ending != PLAYING:
                assigned[row] = -1
                break
        unfinished += assigned[row] + 1
    return unfinished


def in_order(
    job: Callable[[int, threading.Event], Result], items: range, threads: int
) -> Generator[Result, None, None]:
    """Each item's result, with only a few worked ahead. Jobs must return soon after `stop`."""
    stop = threading.Event()
    # One BLAS thread for each of ours: more would fight over the cores and change the rounding.
    with threadpool_limits(1, "blas"):
        if threads == 1 or len(items) == 1:
            yield from (job(item, stop) for item in items)
            return
        pool = ThreadPoolExecutor(threads)
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(job, item, stop))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            stop.set()
            pool.shutdown(wait=False, cancel_futures=True)
