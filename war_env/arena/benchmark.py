"""`benchmark`: every agent against every other."""

import itertools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from war_env.agents.base import Agent
from war_env.agents.loading import make_agent
from war_env.arena.evaluate import MAX_AGENTS, Evaluation, Progress, Schedule
from war_env.arena.stats.cycles import find_cycles
from war_env.arena.stats.ratings import rate
from war_env.arena.tabular import Row, Table, Tabular, describe_games, percent
from war_env.engine.rules import Rules, RulesLike
from war_env.engine.state import Array
from war_env.errors import InputError
from war_env.text import counted, printable

_BLOCKS = 1000  # the bootstrap keeps sums over this many blocks of deals, however many are played

Matchups = dict[tuple[str, str], Evaluation]  # by agent and opponent, so each from both sides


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

    def __repr__(self) -> str:
        ranking = ", ".join(
            f"{each.name} {each.mean_score:.1%} (Elo {each.rating:+z.0f})"
            for each in self.standings
        )
        return printable(f"<Benchmark of {counted(self.games, 'game')} a matchup: {ranking}>")

    def rows(self) -> list[Row]:
        names = ("mean_score", "worst_score", "worst_opponent", "mean_turns", "limit_share")
        return [
            {
                "agent": each.name,
                "rating": each.rating,
                "rating_low": each.rating_interval[0],
                "rating_high": each.rating_interval[1],
                **{name: getattr(each, name) for name in names},
            }
            for each in self.standings
        ]

    def tables(self) -> list[Table]:
        ranked = list(self.ratings)
        standings, scores = [], []
        for each in self.standings:
            low, high = each.rating_interval
            elo = f"{each.rating:+z.0f} ({low:+z.0f} to {high:+z.0f})"
            shares = each.mean_score, each.worst_score, each.limit_share
            standings.append((each.name, elo, *map(percent, shares)))
            matches = (self.matchups.get((each.name, other)) for other in ranked)
            scores.append((each.name, *(percent(one.score) if one else "" for one in matches)))
        headers = ("Agent", "Elo (95% interval)", "Mean score, %", "Worst, %", "At limit, %")
        return [
            Table(describe_games(self.games, self.seed), headers, standings),
            Table("Score of the row against the column, in %", ("", *ranked), scores),
        ]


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
    schedule = Schedule(rules, games, seed, num_threads, progress)
    players = named_agents(
        agents, schedule.rules, deterministic=deterministic, allow_other_rules=allow_other_rules
    )
    if len(players) < 2:
        raise InputError(f"a benchmark needs two agents or more, not {len(players)}")

    pairs = list(itertools.combinations(range(len(players)), 2))
    schedule.plan(len(pairs))
    points = np.zeros((min(schedule.deals, _BLOCKS), len(players), len(players)))
    matchups = {}
    for row, column in pairs:
        match, by_side = schedule.play_blocks(players[row], players[column], _BLOCKS)
        points[:, row, column], points[:, column, row] = by_side
        matchups[match.agent, match.opponent] = match
        matchups[match.opponent, match.agent] = match.swapped()

    names, seed = tuple(player.name for player in players), schedule.seed
    standings = _standings(names, matchups, points, seed)
    cycles = find_cycles(_clear_wins([standing.name for standing in standings], matchups))
    return Benchmark(schedule.rules, seed, 2 * schedule.deals, names, standings, cycles, matchups)


def named_agents(specs: Any, rules: Rules, **options: Any) -> list[Agent]:
    """Agents with distinct names: a second "saver" becomes "saver (2)"."""
    if isinstance(specs, str | bytes | os.PathLike | set) or not isinstance(specs, Iterable):
        raise InputError(f"agents must be a list, or a mapping from names, not {specs!r:.80}")
    listed = list(itertools.islice(specs, MAX_AGENTS + 1))
    if len(listed) > MAX_AGENTS:
        raise InputError(f"the list of agents is longer than the limit of {MAX_AGENTS}")
    if isinstance(specs, Mapping):
        agents = [make_agent(specs[name], rules, name=str(name), **options) for name in listed]
    else:
        agents = [make_agent(spec, rules, **options) for spec in listed]
    taken = {agent.name for agent in agents}
    for index, agent in enumerate(agents):
        if any(agent.name == earlier.name for earlier in agents[:index]):
            numbered = (f"{agent.name} ({number})" for number in itertools.count(2))
            name = next(name for name in numbered if name not in taken)
            taken.add(name)
            agents[index] = make_agent(agent, name=name)
    return agents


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
