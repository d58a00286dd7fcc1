"""`compare`: methods of several training runs each, against a fixed set of opponents."""

import hashlib
import itertools
import math
import os
import statistics
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from war_env.agents.base import Agent
from war_env.agents.heuristics import SIMPLE
from war_env.agents.loading import make_agent
from war_env.agents.network import NetworkAgent
from war_env.arena.benchmark import named_agents
from war_env.arena.evaluate import MAX_AGENTS, MAX_MATCHES, Evaluation, Progress, Schedule
from war_env.arena.reports.run_record import strangers_met
from war_env.arena.reports.sweep_summary import SUMMARY, is_sweep, read_sweep
from war_env.arena.reports.wording import stranger_note
from war_env.arena.stats.estimates import ONE_RUN, Interval, Sample, differences, estimate
from war_env.arena.stats.estimates import Estimate as Estimate
from war_env.arena.suites import suite_for
from war_env.arena.tabular import (
    Row,
    Table,
    Tabular,
    describe_games,
    percent,
    points_text,
    with_interval,
)
from war_env.engine.rules import Rules, RulesLike, resolve_rules
from war_env.engine.state import Array
from war_env.errors import InputError
from war_env.formats import SWEEP_FOLDER, refuse_other_kinds
from war_env.text import counted, printable

_BLOCKS = 100  # the noise of the deals is measured over this many blocks of them
_TELLING_GAMES = 100  # in fewer, different agents may well get the same results

Matches = Sequence[tuple[Evaluation, Array]]  # a run's, each with both sides' points by block


@dataclass(frozen=True)
class Method:
    """A run's score is its mean over the opponents, or over a suite's tiers.

    Each metric here is a mean across runs.
    """

    name: str
    score: float
    interval: Interval
    note: str | None  # why there is no interval
    worst_score: float  # of each run's own worst matchup
    worst_interval: Interval
    worst_opponent: str  # the one that is the worst for most runs
    limit_share: float
    run_scores: tuple[float, ...]
    against: dict[str, Estimate] = field(repr=False)
    matches: tuple[tuple[Evaluation, ...], ...] = field(repr=False)  # by run, then by opponent
    # On a suite, as `grade` gives them.
    points: float | None = None
    points_interval: Interval = None
    run_points: tuple[float, ...] = ()
    strangers_met: tuple[str, ...] = ()  # by any of its runs


@dataclass(frozen=True, repr=False)
class Comparison(Tabular):
    """`games` is the number that each run played against each opponent."""

    rules: Rules
    seed: int
    games: int
    opponents: tuple[str, ...]
    methods: dict[str, Method]  # in the order given
    differences: dict[tuple[str, str], Estimate]  # the first's score less the second's
    suite: str | None = None
    points_differences: dict[tuple[str, str], Estimate] = field(default_factory=dict)

    def __repr__(self) -> str:
        def described(method: Method) -> str:
            if self.suite:
                return f"{method.name} {_points(method)} points"
            ends = "{:.1%} to {:.1%}".format(*method.interval) if method.interval else "one run"
            return f"{method.name} {method.score:.1%} ({ends})"

        on = f" on suite {self.suite}" if self.suite else ""
        return printable(f"<Comparison{on}: {', '.join(map(described, self.methods.values()))}>")

    def rows(self) -> list[Row]:
        def columns(name: str, score: float, interval: Interval) -> Row:
            low, high = interval or (math.nan, math.nan)
            return {name: score, f"{name}_low": low, f"{name}_high": high}

        def graded(method: Method) -> Row:
            if self.suite is None or method.points is None:
                return {}
            points = columns("points", method.points, method.points_interval)
            return {"suite": self.suite, **points, "strangers_met": " ".join(method.strangers_met)}

        return [
            {
                "method": each.name,
                "runs": len(each.run_scores),
                **columns("score", each.score, each.interval),
                **columns("worst_score", each.worst_score, each.worst_interval),
                "worst_opponent": each.worst_opponent,
                "limit_share": each.limit_share,
                **graded(each),
            }
            for each in self.methods.values()
        ]

    def tables(self) -> list[Table]:
        methods = self.methods.values()
        overall = Table(
            f"Scores in % against {counted(len(self.opponents), 'opponent')}, with 95% intervals "
            f"across runs: {describe_games(self.games, self.seed)}",
            ("Method", "Runs", "Mean score", "Worst matchup", "At limit"),
            [
                (
                    each.name,
                    str(len(each.run_scores)),
                    with_interval(each.score, each.interval),
                    with_interval(each.worst_score, each.worst_interval),
                    percent(each.limit_share),
                )
                for each in methods
            ],
            notes=[ONE_RUN] if any(each.note for each in methods) else [],
        )
        gaps = [(*pair, self.differences[pair]) for pair in itertools.combinations(self.methods, 2)]
        differences = Table(
            "Differences of the mean score, in points",
            ("Method", "Minus", "Difference"),
            [(one, other, with_interval(gap.score, gap.interval, "+")) for one, other, gap in gaps],
            names=2,
        )
        by_opponent = Table(
            "Scores against each opponent",
            ("Against", "Method", "Score"),
            [
                (opponent, each.name, with_interval(own.score, own.interval))
                for opponent in self.opponents
                for each in methods
                for own in [each.against[opponent]]
            ],
            names=2,
        )
        tables = self._on_suite(overall) if self.suite else (overall, differences, by_opponent)
        return [table for table in tables if table.rows]

    def _on_suite(self, overall: Table) -> tuple[Table, Table]:
        """The points and their differences. A suite has too many opponents to list each score."""
        methods = self.methods.values()
        notes = [
            stranger_note(each.name, each.strangers_met) for each in methods if each.strangers_met
        ]
        points = Table(
            f"Points on suite {self.suite}, with 95% intervals across runs, and scores in %: "
            + describe_games(self.games, self.seed),
            ("Method", "Runs", f"Points ({self.suite})", "Mean", "Worst", "Against", "At limit"),
            [
                (
                    each.name,
                    str(len(each.run_points)),
                    _points(each),
                    percent(each.score),
                    percent(each.worst_score),
                    each.worst_opponent,
                    percent(each.limit_share),
                )
                for each in methods
            ],
            notes=[*overall.notes, *notes],
        )
        gaps = [
            (*pair, points_text(gap.score, gap.interval, "+"))
            for pair in itertools.combinations(self.methods, 2)
            for gap in [self.points_differences[pair]]
        ]
        return points, Table("Differences in points", ("Method", "Minus", "Difference"), gaps, 2)


def compare(
    methods: Mapping[str, Any] | str | os.PathLike[str],
    opponents: Any = SIMPLE,
    games: int = 2000,
    seed: int = 0,
    rules: RulesLike = None,
    *,
    deterministic: bool | None = None,
    allow_other_rules: bool = False,
    num_threads: int | None = None,
    progress: Progress | None = None,
    suite: str | None = None,
) -> Comparison:
    """Score each run of each method against each opponent, as `evaluate` would.

    `methods` maps names to lists of anything that `make_agent` takes. A sweep's folder may stand
    for the mapping, or for a list, and then gives the rules too unless they are passed.
    A `suite` takes the place of `opponents`, and gives each run the points that `grade` would.
    """
    if isinstance(methods, str | os.PathLike):
        if not is_sweep(methods):
            refuse_other_kinds(methods, SWEEP_FOLDER)
            raise InputError(f"{methods} is not a sweep's folder: it has no {SUMMARY}")
        methods = {"": methods}
    if not isinstance(methods, Mapping) or not methods:
        raise InputError(f"methods must map names to lists of agents, not {methods!r:.80}")
    specs, swept = method_runs(methods.items())
    rules = resolve_rules(swept if rules is None else rules)
    frozen = None if suite is None else suite_for(suite, rules)
    schedule = Schedule(rules, games, seed, num_threads, progress)
    games = 2 * schedule.deals
    if frozen:
        if opponents is not SIMPLE:
            raise InputError("a suite has its own opponents: give the suite or opponents, not both")
        opponents = frozen.opponents
    listed = opponents if isinstance(opponents, Mapping) else _listed(opponents, "opponents")
    rivals = named_agents(listed, rules, allow_other_rules=allow_other_rules)
    if not rivals:
        raise InputError("a comparison needs an opponent")
    schedule.plan(sum(map(len, specs.values())) * len(rivals))
    options: Any = {"deterministic": deterministic, "allow_other_rules": allow_other_rules}
    runs = {name: [make_agent(run, rules, **options) for run in own] for name, own in specs.items()}
    found, samples, points, weights = {}, {}, {}, frozen.weights if frozen else None
    for name, own in runs.items():
        played = [[schedule.play_blocks(run, rival, _BLOCKS) for rival in rivals] for run in own]
        _warn_of_copies(name, own, played)
        found[name], samples[name], worst = _method(name, played, weights)
        if frozen:
            points[name] = Sample(*((a + b) / 2 for a, b in zip(samples[name], worst, strict=True)))
            met = itertools.chain(*map(strangers_met, own, specs[name]))
            found[name] = _with_points(found[name], points[name], games, met)
    names, gaps = tuple(rival.name for rival in rivals), differences(samples, games)
    in_points = {pair: gap.in_points() for pair, gap in differences(points, games).items()}
    return Comparison(rules, schedule.seed, games, names, found, gaps, suite, in_points)


def method_runs(methods: Iterable[tuple[str, Any]]) -> tuple[dict[str, list[Any]], Rules | None]:
    """Each method's runs, with sweeps opened, and the rules of the first sweep among them."""
    found: dict[str, list[Any]] = {}
    rules = None
    for name, runs in methods:
        if is_sweep(runs):
            labelled, swept = read_sweep(runs)
            rules, alone = rules or swept, name and len(labelled) == 1
            named = {name if alone else f"{name} {at}".strip(): own for at, own in labelled.items()}
        else:
            named = {str(name): _listed(runs, f"the runs of {name!r}")}
        if repeated := found.keys() & named.keys():
            raise InputError(f"two methods are named {min(repeated)!r}: give each its own name")
        found |= named
        if len(found) > MAX_AGENTS:
            raise InputError(f"there are more methods than the limit of {MAX_AGENTS}")
    return found, rules


def _warn_of_copies(name: str, runs: Sequence[Agent], played: Sequence[Matches]) -> None:
    alike = defaultdict(list)
    for run, matches in zip(runs, played, strict=True):
        alike[_identity(run, matches)].append(run)
    for first, *copies in alike.values():
        if copies:
            sign = "have identical weights" if isinstance(first, NetworkAgent) else "play alike"
            warnings.warn(
                f"{len(copies) + 1} of the {len(runs)} runs of {name!r} {sign}, such as "
                f"{first.name!r} and {copies[0].name!r}. Copies are not independent runs, so its "
                "intervals and those of its differences are too narrow: train each run with its "
                "own seed",
                stacklevel=3,
            )


def _identity(run: Agent, matches: Matches) -> Hashable:
    """Equal for copies. Any code may hold the weights, but on the same deals copies play alike."""
    if isinstance(run, NetworkAgent):
        layers = *run.network.lstm, *run.network.dense
        return hashlib.sha256(b"".join(part.tobytes() for each in layers for part in each)).digest()
    if matches[0][0].games < _TELLING_GAMES:
        source = run.origin.source if run.origin else run
        return source if isinstance(source, str) else id(source)
    return tuple((match.mean_turns, points.tobytes()) for match, points in matches)


def _method(
    name: str, runs: Sequence[Matches], weights: Array | None
) -> tuple[Method, Sample, Sample]:
    """Also its runs' mean scores, by `weights` if there are any, and their worst."""
    matches = tuple(tuple(match for match, _ in run) for run in runs)
    scores = np.array([[match.score for match in run] for run in matches])
    noise = np.array([[_noise(*played) for played in run] for run in runs])
    games, hardest = matches[0][0].games, (np.arange(len(runs)), scores.argmin(1))
    sample = Sample(np.average(scores, 1, weights), np.average(noise, 1, weights))
    lowest = Sample(scores[hardest], noise[hardest])
    mean, worst = estimate(sample, games=games), estimate(lowest, games=games)
    method = Method(
        name=name,
        score=mean.score,
        interval=mean.interval,
        note=mean.note,
        worst_score=worst.score,
        worst_interval=worst.interval,
        worst_opponent=matches[0][statistics.mode(hardest[1].tolist())].opponent,
        limit_share=statistics.fmean(match.limit_share for run in matches for match in run),
        run_scores=tuple(sample.scores.tolist()),
        against={
            match.opponent: estimate(Sample(scores[:, column], noise[:, column]), games=games)
            for column, match in enumerate(matches[0])
        },
        matches=matches,
    )
    return method, sample, lowest


def _with_points(method: Method, sample: Sample, games: int, met: Iterable[str]) -> Method:
    points = estimate(sample, games=games).in_points()
    return replace(
        method,
        points=points.score,
        points_interval=points.interval,
        run_points=tuple((100 * sample.scores).tolist()),
        strangers_met=tuple(dict.fromkeys(met)),
    )


def _points(method: Method) -> str:
    return "" if method.points is None else points_text(method.points, method.points_interval)


def _noise(match: Evaluation, points: Array) -> Array:
    """A row of `Sample.noise`, from each side's points by block."""
    blocks = points.shape[1]
    unbiased = math.sqrt(blocks / max(blocks - 1, 1))
    return np.asarray((points[0] - points.sum(0) * match.score) * unbiased / match.games)


def _listed(specs: object, what: str) -> list[Any]:
    """One agent stands for a list of one. A torch module may be iterable, and is one agent."""
    if isinstance(specs, set | Mapping):
        raise InputError(f"{what} must be a list of agents, not a {type(specs).__name__}")
    if isinstance(specs, str | bytes) or callable(specs) or not isinstance(specs, Iterable):
        return [specs]
    if not (listed := list(itertools.islice(specs, MAX_MATCHES + 1))):
        raise InputError(f"{what} must be one agent or more, not an empty list")
    return listed
