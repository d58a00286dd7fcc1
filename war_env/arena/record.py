"""`record`: the games of an evaluation as arrays, for imitation and offline RL.

The games are played first, keeping only their moves. That gives the number of rows, so the arrays
are made once, at their full size, and filled by stepping through the moves again.
"""

import json
import zipfile
from collections import defaultdict
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from war_env.agents.base import Agent
from war_env.arena.evaluate import Progress, Schedule, load_players, versions_of
from war_env.arena.match import Logs, MoveLog, Played, deal_chunk, match_stream
from war_env.arena.reports.wording import describe_rules, summary
from war_env.engine.encode import write_mask
from war_env.engine.layout import kind_named, observe
from war_env.engine.rules import Rules, RulesLike
from war_env.engine.state import Array
from war_env.engine.turn import play_turn
from war_env.errors import InputError
from war_env.files import PathLike, atomic_write
from war_env.formats import RECORDING
from war_env.jit.compiled import kernel
from war_env.text import counted
from war_env.version import VERSION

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
    versions: dict[str, str]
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
        figures = (
            f"{self.agent} against {self.opponent}: {counted(len(self), 'row')} from "
            f"{self.games:,} games of {describe_rules(self.rules)}, scoring {self.score:.1%}"
        )
        return summary(figures, self.versions)

    def save(self, path: PathLike) -> None:
        """Write an `.npz` without pickle: the arrays by name, and the rest as JSON in `about`."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        about = {"format": RECORDING.version, "kind": "recording", "version": VERSION}
        about["games"] = self.games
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
    schedule, kind = Schedule(games, seed, num_threads, progress), kind_named(observation)
    agent, opponent = load_players([agent], [opponent], rules, deterministic, allow_other_rules)
    rules, deals, size = agent.rules, schedule.deals, kind.size(agent.rules)
    row_bytes = 4 * size + rules.action_count + 21  # and an action, a reward, a game and a flag
    logs, results, turns = _play(schedule, agent, opponent, row_bytes)
    bounds = np.concatenate([[0], turns.cumsum()])  # each game's first row, and then the end
    rows = int(bounds[-1])
    data = Recording(
        agent.name,
        opponent.name,
        rules,
        schedule.seed,
        bool(agent.deterministic),
        observation,
        versions_of([agent, opponent]),
        observations=np.empty((rows, size), np.float32),
        masks=np.empty((rows, rules.action_count), np.bool_),
        actions=np.empty(rows, np.int64),
        rewards=np.zeros(rows, np.float32),
        game=np.arange(2 * deals).repeat(turns),
        terminals=np.zeros(rows, np.bool_),
        final_observations=np.empty((2 * deals, size), np.float32),
    )
    data.rewards[bounds[1:] - 1], data.terminals[bounds[1:] - 1] = results, True
    arrays = data.observations, data.masks, data.actions, data.final_observations
    for (first, seat), log in logs.items():
        dealt = deal_chunk(rules, match_stream(schedule.seed), first, deals, seat)
        moves = log.in_game_order().astype(np.int64)
        _retrace(dealt, 2 * first + seat, kind.number, moves, bounds, *arrays)
    return data


def _play(
    schedule: Schedule, agent: Agent, opponent: Agent, row_bytes: int
) -> tuple[Logs, Array, Array]:
    """The moves, and each game's result and turns. Refuses as soon as the rows will not fit."""
    limit = f"the limit of {MAX_RECORD_BYTES / 1e9:g} GB: record fewer or shorter games"
    most_rows, games = MAX_RECORD_BYTES // row_bytes, schedule.games
    logs: Logs = defaultdict(lambda: MoveLog(most_rows, f"these games pass {limit}"))
    results, turns, rows = [], [], 0

    def keep(first: int, chunk: Played) -> None:
        nonlocal rows
        results.append(chunk.results.ravel())
        turns.append(chunk.turns.ravel())
        rows += int(chunk.turns.sum())
        # Each game's final observation is about one row more.
        needed = (rows / (2 * first + chunk.turns.size) + 1) * games * row_bytes
        if needed > MAX_RECORD_BYTES:
            raise InputError(f"{games:,} games need about {needed / 1e9:,.1f} GB, past {limit}")

    schedule.play(agent, opponent, keep, logs)
    return logs, np.concatenate(results), np.concatenate(turns)


@kernel
def _retrace(
    games: Array,
    first: int,
    kind: int,
    moves: Array,
    bounds: Array,
    obs: Array,
    masks: Array,
    actions: Array,
    finals: Array,
) -> None:
    """Step games `first`, `first + 2` and so on through their moves, writing their rows."""
    move, seat = 0, first % 2
    for index in range(len(games)):
        game, number = games[index], first + 2 * index
        end = bounds[number + 1]
        for row in range(bounds[number], end + 1):
            # One call serves the final observation too, which halves the time to compile.
            target = obs[row] if row < end else finals[number]
            observe(game.table, seat, game.seats[seat].hand, target, kind)
            if row < end:
                write_mask(game.table, seat, masks[row])
                actions[row] = moves[move, seat]
                play_turn(game, moves[move, 0], moves[move, 1])
                move += 1
