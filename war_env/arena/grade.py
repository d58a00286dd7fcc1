"""`grade`: one number for an agent, from a frozen suite of opponents."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from war_env.agents.attacker import look_ahead
from war_env.agents.base import Agent
from war_env.agents.generators import kept_generators
from war_env.agents.heuristics import STRANGERS
from war_env.agents.planning.look_ahead import why_not_asked
from war_env.agents.planning.solver import Solver
from war_env.arena.evaluate import Evaluation, Progress, Schedule, evaluation_table, load_players
from war_env.arena.reports import wording
from war_env.arena.stats.intervals import points_interval
from war_env.arena.suites import Suite, suite_for
from war_env.arena.tabular import Row, Table, Tabular, columns, fields_of
from war_env.engine.rules import Rules, RulesLike, resolve_rules
from war_env.errors import AgentError

_BLOCKS = 1000  # how the scores vary together is measured over this many blocks of deals
_LOOK_AHEAD_SHARE = 5  # it is slow, so it plays a fifth of a matchup's games


@dataclass(frozen=True)
class Tier:
    """An agent's results against one group of a suite's opponents."""

    opponents: tuple[str, ...]
    score: float
    worst: float
    worst_opponent: str
    limit_share: float


@dataclass(frozen=True, repr=False)
class Grade(Tabular):
    """`games` is the number against each opponent."""

    agent: str
    suite: str
    rules: Rules
    seed: int
    games: int
    interval: tuple[float, float]  # of the points, at 95%
    tiers: dict[str, Tier]
    matchups: dict[str, Evaluation] = field(repr=False)  # by opponent
    look_ahead: Evaluation | None  # from the look-ahead's side
    not_asked: str | None  # why there is none
    strangers_met: tuple[str, ...]  # in training

    @property
    def points(self) -> float:
        return 100 * (self.mean + self.worst) / 2

    @property
    def mean(self) -> float:
        return fmean(tier.score for tier in self.tiers.values())

    @property
    def worst(self) -> float:
        return self.matchups[self.worst_opponent].score

    @property
    def worst_opponent(self) -> str:
        return min(self.matchups, key=lambda name: self.matchups[name].score)

    @property
    def limit_share(self) -> float:
        """Of all its games against the suite."""
        return fmean(match.limit_share for match in self.matchups.values())

    @property
    def versions(self) -> dict[str, str]:
        return self.matchups[self.worst_opponent].versions  # the suite's names are all versions

    def __str__(self) -> str:
        low, high = self.interval
        figures = (
            f"{self.agent}: {self.points:.1f} points ({low:.1f} to {high:.1f}) "
            f"on suite {self.suite} in {wording.describe_rules(self.rules)}"
            + (", trained against a stranger" if self.strangers_met else "")
        )
        return wording.summary(figures, self.versions)

    def __repr__(self) -> str:
        return f"<Grade of {self}>"

    def rows(self) -> list[Row]:
        attack = self.look_ahead
        return [
            fields_of(self, "agent", "suite")
            | columns("points", self.points, self.interval)
            | fields_of(self, "mean", "worst", "worst_opponent", "limit_share")
            | {name: tier.score for name, tier in self.tiers.items()}
            | columns("look_ahead", *((attack.score, attack.interval) if attack else (None, None)))
            | {"look_ahead_games": attack.games if attack else 0}
            | {"strangers_met": " ".join(self.strangers_met)}
        ]

    def tables(self) -> list[Table]:
        matchups = evaluation_table(list(self.matchups.values()))
        return [grade_table([self]), self.tier_table(), matchups]

    def tier_table(self) -> Table:
        parts: list[tuple[str, float, Tier | Grade]]
        parts = [(name, tier.score, tier) for name, tier in self.tiers.items()]
        rows = [
            (name, f"{score:.1%}", f"{part.worst:.1%}", part.worst_opponent, limit)
            for name, score, part in [*parts, ("all", self.mean, self)]
            for limit in [wording.limit_cell(part.limit_share)]
        ]
        notes = wording.limit_notes(tier.limit_share for tier in self.tiers.values())
        headers = "Tier", "Mean", "Worst", "Against", "At limit"
        return Table(str(self), headers, rows, notes=[*notes, *self.notes()])

    def notes(self) -> list[str]:
        note = f"No look-ahead: {self.not_asked}."
        if attack := self.look_ahead:
            score = wording.with_interval(attack.score, attack.interval, ".1%")
            note = f"The look-ahead scores {score} against {self.agent}, in {attack.games:,} games."
        return [note, *wording.stranger_notes(self.agent, self.strangers_met)]


def grade_table(grades: Sequence[Grade]) -> Table:
    """Grades that share their suite, rules, seed and number of games."""
    first, rows, notes = grades[0], [], []
    for each in grades:
        shares = *(tier.score for tier in each.tiers.values()), each.worst, each.limit_share
        points = wording.with_interval(each.points, each.interval)
        rows.append((each.agent, points, *map(wording.percent, shares)))
        notes += [*each.notes(), *wording.version_notes(each.versions)]
    run = wording.describe_run(first.rules, first.games, first.seed, first.suite)
    tiers = map(str.capitalize, first.tiers)
    headers = "Agent", f"Points ({first.suite})", *tiers, "Worst", "At limit"
    return Table(f"{run}. Scores are in %", headers, rows, notes=notes)


def grade(
    agent: Any,
    suite: str = "v1",
    games: int = 2000,
    seed: int = 0,
    rules: RulesLike = None,
    *,
    deterministic: bool | None = None,
    allow_other_rules: bool = False,
    num_threads: int | None = None,
    progress: Progress | None = None,
) -> Grade:
    """Play `games` games against each opponent of the suite, as `evaluate` would.

    `points` is 100 times the average of the mean score, over the tiers, and the worst score.
    """

    def report(played: int) -> None:
        if progress:
            progress(played, in_suite + in_attack)

    suite_for(suite, resolve_rules(rules))  # before the agent is refused for the same rules
    schedule = Schedule(games, seed, num_threads, lambda played, _: report(played))
    seed, games = schedule.seed, schedule.games
    (player,) = load_players([agent], [], rules, deterministic, allow_other_rules)
    frozen = suite_for(suite, rules := player.rules)
    schedule.plan(len(frozen.opponents))
    in_suite = games * len(frozen.opponents)
    in_attack = 2 * math.ceil(schedule.deals / _LOOK_AHEAD_SHARE)

    played = [schedule.play_blocks(player, rival, _BLOCKS) for rival in frozen.players(rules)]
    matchups = {match.opponent: match for match, _ in played}
    tiers = {name: _tier([matchups[each] for each in tier]) for name, tier in frozen.tiers.items()}
    residuals = np.array([(won[0] - won.sum(0) * match.score) / 2 for match, won in played])
    tallies = [match.pair_counts for match in matchups.values()]
    interval = points_interval(tallies, residuals, frozen.weights)

    attack = Schedule(in_attack, seed, num_threads, lambda done, _: report(in_suite + done))
    found = _attacked(player, frozen, attack)
    report(in_suite + in_attack)
    met = strangers_met([player])
    return Grade(player.name, suite, rules, seed, games, interval, tiers, matchups, *found, met)


def strangers_met(agents: Sequence[Agent]) -> tuple[str, ...]:
    met = {name for agent in agents for name in agent.facts.trained_against}
    return tuple(name for name in STRANGERS if name in met)


def _tier(matches: Sequence[Evaluation]) -> Tier:
    worst = min(matches, key=lambda match: match.score)
    return Tier(
        opponents=tuple(match.opponent for match in matches),
        score=fmean(match.score for match in matches),
        worst=worst.score,
        worst_opponent=worst.opponent,
        limit_share=fmean(match.limit_share for match in matches),
    )


def _attacked(
    agent: Agent, suite: Suite, schedule: Schedule
) -> tuple[Evaluation | None, str | None]:
    """The look-ahead's match against the agent, or else why there is none."""
    if isinstance(agent, Solver):  # its play is already the best by a critic like this one's
        return None, f"agent {agent.name!r} solves each turn, so only exploit can measure it"
    try:
        with kept_generators():  # the check may call the agent
            if reason := why_not_asked(agent):
                return None, reason
        return schedule.play(look_ahead(agent, agent.rules, suite.critic), agent), None
    except AgentError as error:  # it has played the whole suite, so its points stand
        return None, str(error)
