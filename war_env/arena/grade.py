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
from war_env.agents.loading import make_agent
from war_env.agents.planning.look_ahead import why_not_asked
from war_env.arena.evaluate import Evaluation, Progress, Schedule, evaluation_table
from war_env.arena.reports.run_record import strangers_met
from war_env.arena.reports.wording import describe_suite, stranger_note
from war_env.arena.stats.intervals import points_interval
from war_env.arena.suites import Suite, suite_for
from war_env.arena.tabular import Row, Table, Tabular, percent, points_text
from war_env.engine.rules import Rules, RulesLike, resolve_rules
from war_env.errors import AgentError
from war_env.text import printable

_BLOCKS = 1000  # how the scores vary together is measured over this many blocks of deals
_LOOK_AHEAD_SHARE = 5  # it plays one game for this many of each opponent's, being so much slower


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
    strangers_met: tuple[str, ...]  # in training, by its run's record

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

    def __str__(self) -> str:
        low, high = self.interval
        return printable(
            f"{self.agent}: {self.points:.1f} points ({low:.1f} to {high:.1f}) "
            f"on suite {self.suite}"
            + (", trained against a stranger" if self.strangers_met else "")
        )

    def __repr__(self) -> str:
        return f"<Grade of {self}>"

    def rows(self) -> list[Row]:
        low, high = self.interval
        names = ("mean", "worst", "worst_opponent", "limit_share")
        return [
            {
                "agent": self.agent,
                "suite": self.suite,
                "points": self.points,
                "points_low": low,
                "points_high": high,
                **{name: getattr(self, name) for name in names},
                **{name: tier.score for name, tier in self.tiers.items()},
                "look_ahead": self.look_ahead.score if self.look_ahead else math.nan,
                "strangers_met": " ".join(self.strangers_met),
            }
        ]

    def tables(self) -> list[Table]:
        return [grade_table([self]), evaluation_table(list(self.matchups.values()))]


def grade_table(grades: Sequence[Grade]) -> Table:
    """Grades that share their suite, rules, seed and number of games."""
    first = grades[0]
    rows = [
        (
            each.agent,
            points_text(each.points, each.interval),
            *(percent(tier.score) for tier in each.tiers.values()),
            percent(each.worst),
            percent(each.limit_share),
            percent(each.look_ahead.score) if each.look_ahead else "",
        )
        for each in grades
    ]
    tiers = map(str.capitalize, first.tiers)
    return Table(
        f"{describe_suite(first.suite, first.rules, first.games, first.seed)}. Scores are in %",
        ("Agent", f"Points ({first.suite})", *tiers, "Worst", "At limit", "Look-ahead"),
        rows,
        notes=[
            stranger_note(each.agent, each.strangers_met) for each in grades if each.strangers_met
        ],
    )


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

    frozen = suite_for(suite, rules := resolve_rules(rules))
    schedule = Schedule(rules, games, seed, num_threads, lambda played, _: report(played))
    seed, games = schedule.seed, 2 * schedule.deals
    schedule.plan(len(frozen.opponents))
    in_suite = games * len(frozen.opponents)
    in_attack = 2 * math.ceil(schedule.deals / _LOOK_AHEAD_SHARE)
    options: Any = {"deterministic": deterministic, "allow_other_rules": allow_other_rules}
    player = make_agent(agent, rules, **options)
    met = strangers_met(player, agent)

    played = [schedule.play_blocks(player, rival, _BLOCKS) for rival in frozen.players(rules)]
    matchups = {match.opponent: match for match, _ in played}
    tiers = {name: _tier([matchups[each] for each in tier]) for name, tier in frozen.tiers.items()}
    residuals = np.array([(won[0] - won.sum(0) * match.score) / 2 for match, won in played])
    tallies = [match.pair_counts for match in matchups.values()]
    interval = points_interval(tallies, residuals, frozen.weights)

    attack = Schedule(rules, in_attack, seed, num_threads, lambda done, _: report(in_suite + done))
    found = _attacked(player, frozen, attack)
    report(in_suite + in_attack)
    return Grade(player.name, suite, rules, seed, games, interval, tiers, matchups, *found, met)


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
    try:
        with kept_generators():  # it may take a call of the agent to tell
            if reason := why_not_asked(agent):
                return None, reason
        return schedule.play(look_ahead(agent, schedule.rules, suite.critic), agent), None
    except AgentError as error:  # it has played the whole suite, so its points stand
        return None, str(error)
