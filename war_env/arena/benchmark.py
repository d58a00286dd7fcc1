"""`benchmark`: every agent against every other."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from war_env.agents.base import Agent
from war_env.agents.loading import make_agent
from war_env.arena.evaluate import (
    MAX_AGENTS,
    Evaluation,
    Progress,
    Schedule,
    load_players,
    versions_in,
)
from war_env.arena.reports import wording
from war_env.arena.stats.ratings import find_cycles, rate
from war_env.arena.tabular import Row, Table, Tabular, columns, fields_of
from war_env.drawing.names import short_names
from war_env.engine.rules import Rules, RulesLike
from war_env.engine.state import Array
from war_env.errors import InputError

_BLOCKS = 1000  # the bootstrap keeps sums over this many blocks of deals, however many are played
_LABEL_WIDTH = 18
_ROOM_FOR_HEADS = 56  # if the names need more, their ranks head the columns
_CYCLES_SHOWN = 5

Matchups = dict[tuple[str, str], Evaluation]  # by agent and opponent, so each from both sides
Cache = dict[tuple[str, str, Rules], tuple[Evaluation, Array]]  # what `play_blocks` gave


@dataclass(frozen=True)
class Standing:
    """One agent's results over all its matchups."""

    name: str
    rating: float  # Elo, with the field's mean at 0
    rating_interval: tuple[float, float]
    mean_score: float
    worst_opponent: str
    worst_score: float
    mean_turns: float
    limit_share: float


@dataclass(frozen=True, repr=False)
class Benchmark(Tabular):
    """A round robin. `games` is the number in each matchup."""

    rules: Rules
    seed: int
    games: int
    names: tuple[str, ...]  # in the order given
    standings: tuple[Standing, ...]  # best first
    cycles: tuple[tuple[str, ...], ...]  # each agent beats the next, and the last beats the first
    matchups: Matchups = field(repr=False)
    left_out: dict[str, str] = field(default_factory=dict)  # by --keep-going, with their errors

    @property
    def scores(self) -> Array:
        """The row's score against the column, in the order of `names`, with NaN on the diagonal."""
        scores = np.full((len(self.names), len(self.names)), np.nan)
        for (name, other), match in self.matchups.items():
            scores[self.names.index(name), self.names.index(other)] = match.score
        return scores

    @property
    def ratings(self) -> dict[str, float]:
        return {standing.name: standing.rating for standing in self.standings}

    @property
    def versions(self) -> dict[str, str]:
        return versions_in(self.matchups.values())

    def __repr__(self) -> str:
        ranking = ", ".join(
            f"{each.name} {each.mean_score:.1%} (Elo {each.rating:+z.0f})"
            for each in self.standings
        )
        run = wording.describe_run(self.rules, self.games, self.seed)
        return f"<Benchmark of {run}. {wording.summary(ranking, self.versions)}>"

    def rows(self) -> list[Row]:
        names = ("mean_score", "worst_score", "worst_opponent", "mean_turns", "limit_share")
        return [
            {"agent": each.name}
            | columns("rating", each.rating, each.rating_interval)
            | fields_of(each, *names)
            for each in self.standings
        ]

    def tables(self) -> list[Table]:
        ranks = {name: rank for rank, name in enumerate(self.ratings, 1)}
        rows = [
            (
                str(ranks[each.name]),
                each.name,
                wording.with_interval(each.rating, each.rating_interval, "+z.0f"),
                f"{each.mean_score:.1%}",
                f"{each.worst_score:.1%} v #{ranks[each.worst_opponent]}",
                f"{each.mean_turns:,.0f}",
                wording.limit_cell(each.limit_share),
            )
            for each in self.standings
        ]
        headers = "#", "Agent", "Elo (95% interval)", "Mean", "Worst", "Turns", "At limit"
        shares = [match.limit_share for match in self.matchups.values()]
        notes = [*wording.limit_notes(shares), *wording.version_notes(self.versions)]
        notes += wording.left_out_notes(self.left_out)
        caption = wording.describe_run(self.rules, self.games, self.seed)
        scores = self._matrix("Score of the row, in %, with a 95% margin", _score, _margin)
        tables = [Table(caption, headers, rows, 2, notes), scores._replace(notes=self._cycles())]
        if any(shares):
            tables.append(self._matrix("Games scored by the turn limit, in %", _limit_share))
        return tables

    def _matrix(self, caption: str, *lines: Callable[[Evaluation], str]) -> Table:
        """Each agent against each other, with a row from each of `lines`."""
        ranked, rows = list(self.ratings), []
        for index, short in enumerate(short_names(ranked, _LABEL_WIDTH)):
            matches = [self.matchups.get((ranked[index], other)) for other in ranked]
            first, *rest = ([line(match) if match else "" for match in matches] for line in lines)
            rows += [(str(index + 1), short, *first), *(("", "", *cells) for cells in rest)]
        fit = len("  ".join(ranked)) <= _ROOM_FOR_HEADS
        heads = [name if fit else f"#{rank}" for rank, name in enumerate(ranked, 1)]
        game = wording.describe_rules(self.rules)
        return Table(f"{caption}: {game}", ("#", "Agent", *heads), rows, names=2)

    def _cycles(self) -> list[str]:
        if not self.cycles:
            return ["No cycles among the wins whose intervals exclude 50%."]
        lines = ["Cycles, which the ratings hide. Each win's interval excludes 50%."]
        lines += map(wording.describe_cycle, self.cycles[:_CYCLES_SHOWN])
        if (more := len(self.cycles) - _CYCLES_SHOWN) > 0:
            lines.append(f"and {more} more, listed by --json and --html")
        return lines


def _score(match: Evaluation) -> str:
    return wording.percent(match.score) + wording.limit_mark(match.limit_share)


def _limit_share(match: Evaluation) -> str:
    return wording.percent(match.limit_share) + wording.limit_mark(match.limit_share)


def _margin(match: Evaluation) -> str:
    """Rounded up, so that it always holds the interval and never reads as 0."""
    low, high = match.interval
    return f"±{math.ceil(1000 * max(match.score - low, high - match.score)) / 10:.1f}"


def benchmark(
    agents: Iterable[Any] | Mapping[str, Any],
    games: int = 2000,
    seed: int = 0,
    rules: RulesLike = None,
    *,
    deterministic: bool | None = None,
    allow_other_rules: bool = False,
    num_threads: int | None = None,
    progress: Progress | None = None,
) -> Benchmark:
    """Play `games` games between each two agents, as `evaluate` would with the earlier one first.

    `agents` lists anything that `make_agent` takes, or maps names to such things.
    """
    schedule = Schedule(games, seed, num_threads, progress)
    specs, given_names = specs_and_names(agents)
    if len(specs) < 2:
        raise InputError(f"a benchmark needs two agents or more, not {len(specs)}")
    loaded = load_players(specs, [], rules, deterministic, allow_other_rules, given_names)
    return round_robin(with_distinct_names(loaded), schedule, {})


def round_robin(players: list[Agent], schedule: Schedule, cache: Cache) -> Benchmark:
    """Matches that are in `cache` are not played again, and the others are added to it."""
    keys = {
        (row, column): (one.name, other.name, one.rules)
        for (row, one), (column, other) in itertools.combinations(enumerate(players), 2)
    }
    schedule.plan(len(set(keys.values()) - cache.keys()))
    points = np.zeros((min(schedule.deals, _BLOCKS), len(players), len(players)))
    matchups = {}
    for (row, column), key in keys.items():
        if key not in cache:
            cache[key] = schedule.play_blocks(players[row], players[column], _BLOCKS)
        match, by_side = cache[key]
        points[:, row, column], points[:, column, row] = by_side
        matchups[match.agent, match.opponent] = match
        matchups[match.opponent, match.agent] = match.swapped()

    names, seed = tuple(player.name for player in players), schedule.seed
    standings = _standings(names, matchups, points, seed)
    cycles = find_cycles(_clear_wins([standing.name for standing in standings], matchups))
    return Benchmark(players[0].rules, seed, schedule.games, names, standings, cycles, matchups)


def specs_and_names(specs: Any) -> tuple[list[Any], list[str | None]]:
    """From a list of agents, or a mapping from their names."""
    if isinstance(specs, str | bytes | os.PathLike | set) or not isinstance(specs, Iterable):
        raise InputError(f"agents must be a list, or a mapping from names, not {specs!r:.80}")
    listed = list(itertools.islice(specs, MAX_AGENTS + 1))
    if len(listed) > MAX_AGENTS:
        raise InputError(f"the list of agents is longer than the limit of {MAX_AGENTS}")
    if isinstance(specs, Mapping):
        return [specs[name] for name in listed], list(map(str, listed))
    return listed, [None] * len(listed)


def with_distinct_names(agents: list[Agent]) -> list[Agent]:
    named = zip(agents, distinct_names([agent.name for agent in agents]), strict=True)
    return [agent if agent.name == name else make_agent(agent, name=name) for agent, name in named]


def distinct_names(names: list[str]) -> list[str]:
    """A second "saver" becomes "saver (2)"."""
    found: list[str] = []
    for name in names:
        numbered = (f"{name} ({number})" for number in itertools.count(2))
        free = (each for each in numbered if each not in {*names, *found})
        found.append(next(free) if name in found else name)
    return found


def _standings(
    names: tuple[str, ...], matchups: Matchups, points: Array, seed: int
) -> tuple[Standing, ...]:
    standings = []
    for name, rating, low, high in zip(names, *rate(points, seed), strict=True):
        matches = [matchups[name, other] for other in names if other != name]
        worst = min(matches, key=lambda match: match.score)
        standing = Standing(
            name=name,
            rating=_tidy(rating),
            rating_interval=(_tidy(low), _tidy(high)),
            mean_score=fmean(match.score for match in matches),
            worst_opponent=worst.opponent,
            worst_score=worst.score,
            mean_turns=fmean(match.mean_turns for match in matches),
            limit_share=fmean(match.limit_share for match in matches),
        )
        standings.append(standing)
    return tuple(sorted(standings, key=lambda standing: -standing.rating))


def _tidy(rating: float) -> float:
    """Without the last digits, which depend on the machine's linear algebra, or a sign on zero."""
    return round(float(rating), 3) + 0.0


def _clear_wins(names: list[str], matchups: Matchups) -> dict[str, list[str]]:
    """Whom each agent beats with its whole interval above 50%."""
    clear = {pair for pair, match in matchups.items() if match.interval[0] > 0.5}
    return {name: [other for other in names if (name, other) in clear] for name in names}
