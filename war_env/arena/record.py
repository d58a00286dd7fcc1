"""`record`: the games of an evaluation as arrays, for imitation and offline RL.

The games are played first, keeping only their moves. That gives the number of rows, so the arrays
are made once, at their full size, and filled by stepping through the moves again.
"""

import json
import threading
import zipfile
from contextlib import closing
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from war_env.agents.base import Agent
from war_env.agents.loading import make_agent
from war_env.arena.evaluate import Progress, deal_count
from war_env.arena.match import CHUNK, deal_chunk, in_order, match_stream, play_chunk, require_limit
from war_env.arena.moves import MoveLog
from war_env.engine.observation.encode import write_mask
from war_env.engine.observation.spec import kind_named, observe
from war_env.engine.rules import Rules, RulesLike, resolve_rules
from war_env.engine.state import NOBODY, Array
from war_env.engine.turn import play_turn
from war_env.errors import InputError, whole_number
from war_env.files import PathLike, atomic_write
from war_env.jit.compiled import kernel
from war_env.jit.threads import thread_count
from war_env.text import counted, printable
from war_env.version import VERSION

FORMAT = 1
MAX_RECORD_BYTES = 16 * 10**9


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """A row for each of the agent's turns, in the order of the games and then of their turns."""

    agent: str
    opponent: str
    rules: Rules
    seed: int
    deterministic: bool
    observation: str  # its kind
    observations: Array  # what the agent's seat saw before it chose
    masks: Array
    actions: Array  # the slot of the card that it played, so never an empty one
    rewards: Array  # +1, 0 or -1 in a game's last row, and else 0
    game: Array  # the number that `evaluate` and `replay` give the row's game
    terminals: Array  # True in a game's last row
    final_observations: Array  # by game: what the seat saw after that row

    @property
    def games(self) -> int:
        return len(self.final_observations)

    @property
    def score(self) -> float:
        return (float(self.rewards.sum(dtype=np.float64)) / self.games + 1) / 2

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        return f"<Recording of {self}>"

    def __str__(self) -> str:
        return printable(
            f"{self.agent} against {self.opponent}: {counted(len(self), 'row')} "
            f"from {self.games:,} games, scoring {self.score:.1%}"
        )

    def save(self, path: PathLike) -> None:
        """Write an `.npz` without pickle: the arrays by name, and the rest as JSON in `about`."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        about = {"format": FORMAT, "kind": "recording", "version": VERSION, "games": self.games}
        about |= {name: value for name, value in values.items() if name not in arrays}
        arrays["about"] = np.array(json.dumps(about | {"rules": asdict(self.rules)}))
        # Not np.savez_compressed, whose level of compression is several times slower.
        with (
            atomic_write(path) as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)


class _Logged(NamedTuple):
    """The games of one chunk in which the agent has `seat`."""

    first: int  # deal
    seat: int
    moves: Array
    turns: Array
    results: Array

    @property
    def numbers(self) -> slice:
        return slice(2 * self.first + self.seat, 2 * (self.first + len(self.turns)), 2)


def record(
    agent: Any,
    opponent: Any,
    games: int = 1000,
    seed: int = 0,
    rules: RulesLike = None,
    *,
    observation: str = "memory",
    deterministic: bool | None = None,
    allow_other_rules: bool = False,
    num_threads: int | None = None,
    progress: Progress | None = None,
) -> Recording:
    """The games that `evaluate` plays with the same arguments, from the agent's seat.

    `observation` is the kind to record, whichever kind the agent itself takes.
    """
    rules = resolve_rules(rules)
    require_limit(rules)
    deals = deal_count(games)
    seed = whole_number("seed", seed, 0)
    threads = thread_count(num_threads)
    kind = kind_named(observation)
    size = kind.size(rules)
    agent = make_agent(
        agent, rules, deterministic=deterministic, allow_other_rules=allow_other_rules
    )
    opponent = make_agent(opponent, rules, allow_other_rules=allow_other_rules)
    stream = match_stream(seed)
    row_bytes = 4 * size + rules.action_count + 21  # and an action, a reward, a game and a flag
    logs = _play(agent, opponent, stream, deals, threads, row_bytes, progress)

    turns, results = np.empty(2 * deals, np.int64), np.empty(2 * deals, np.int8)
    for log in logs:
        turns[log.numbers], results[log.numbers] = log.turns, log.results
    ends = turns.cumsum()
    starts, rows = ends - turns, int(ends[-1])
    data = Recording(
        agent.name,
        opponent.name,
        rules,
        seed,
        bool(getattr(agent, "deterministic", False)),
        observation,
        observations=np.empty((rows, size), np.float32),
        masks=np.empty((rows, rules.action_count), np.bool_),
        actions=np.empty(rows, np.int64),
        rewards=np.zeros(rows, np.float32),
        game=np.arange(2 * deals).repeat(turns),
        terminals=np.zeros(rows, np.bool_),
        final_observations=np.empty((2 * deals, size), np.float32),
    )
    data.rewards[ends - 1], data.terminals[ends - 1] = results, True
    for log in logs:
        dealt = deal_chunk(rules, stream, log.first, deals, log.seat)
        finals = np.empty((len(dealt), size), np.float32)
        arrays = data.observations, data.masks, data.actions, finals
        moves = log.moves.astype(np.int64)
        _retrace(
            dealt, log.seat, kind.number, moves, log.turns, starts[log.numbers].copy(), *arrays
        )
        data.final_observations[log.numbers] = finals
    return data


def _play(
    agent: Agent,
    opponent: Agent,
    stream: int,
    deals: int,
    threads: int,
    row_bytes: int,
    progress: Progress | None,
) -> list[_Logged]:
    """Refuses as soon as the games so far show that the rows will not fit the limit."""
    limit = f"the limit of {MAX_RECORD_BYTES / 1e9:g} GB: record fewer or shorter games"

    def play_seat(first: int, seat: int, stop: threading.Event) -> _Logged:
        log = MoveLog(MAX_RECORD_BYTES // row_bytes, f"these games pass {limit}")
        table = play_chunk(agent, opponent, stream, first, deals, seat, stop, log=log)["table"]
        results = np.where(table["winner"] == seat, 1, -1) * (table["winner"] != NOBODY)
        return _Logged(first, seat, log.in_game_order(), table["turns"].copy(), results)

    def play(first: int, stop: threading.Event) -> list[_Logged]:
        return [play_seat(first, seat, stop) for seat in (0, 1)]

    logs: list[_Logged] = []
    rows = games = 0
    serial = agent.runs_user_code or opponent.runs_user_code
    with closing(in_order(play, range(0, deals, CHUNK), 1 if serial else threads)) as chunks:
        for chunk in chunks:
            logs += chunk
            rows += sum(len(log.moves) for log in chunk)
            games += sum(len(log.turns) for log in chunk)
            # Each game's final observation is about one row more.
            needed = (rows / games + 1) * 2 * deals * row_bytes
            if needed > MAX_RECORD_BYTES:
                raise InputError(
                    f"{2 * deals:,} games need about {needed / 1e9:,.1f} GB, past {limit}"
                )
            if progress:
                progress(games, 2 * deals)
    return logs


@kernel
def _retrace(
    games: Array,
    seat: int,
    kind: int,
    moves: Array,
    turns: Array,
    starts: Array,
    obs: Array,
    masks: Array,
    actions: Array,
    finals: Array,
) -> None:
    """Step dealt games through their moves, writing each game's rows from its `starts` on."""
    move = 0
    for index in range(len(games)):
        game, end = games[index], starts[index] + turns[index]
        for row in range(starts[index], end + 1):
            # One call serves the final observation too, which halves the time to compile.
            target = obs[row] if row < end else finals[index]
            observe(game.table, seat, game.seats[seat].hand, target, kind)
            if row < end:
                write_mask(game.table, seat, masks[row])
                actions[row] = moves[move, seat]
                play_turn(game, moves[move, 0], moves[move, 1])
                move += 1
