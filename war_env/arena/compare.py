"""`compare`: methods of several training runs each, against a fixed set of opponents."""

import hashlib
import itertools
import math
import os
import statistics
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from war_env.agents.base import Agent
from war_env.agents.heuristics import SIMPLE
from war_env.agents.loading import make_agent
from war_env.agents.network import NetworkAgent
from war_env.arena.benchmark import named_agents
from war_env.arena.evaluate import MAX_AGENTS, MAX_MATCHES, Evaluation, Progress, Schedule
from war_env.arena.reports.sweep_summary import SUMMARY, is_sweep, read_sweep
from war_env.arena.reports.tables import Row, Table, Tabular, describe_games, percent, with_interval
from war_env.arena.stats.intervals import half_width
from war_env.engine.rules import Rules, RulesLike
from war_env.engine.state import Array
from war_env.errors import InputError
from war_env.formats import SWEEP_FOLDER, refuse_other_kinds
from war_env.text import counted, printable

ONE_RUN = "One run gives no interval: it cannot show how runs vary."

_BLOCKS = 100  # the noise of the deals is measured over this many blocks of them
_TELLING_GAMES = 100  # in fewer, different agents may well get the same results

Interval = tuple[float, float] | None
Matches = Sequence[tuple[Evaluation, Array]]  # a run's, each with both sides' points by block


@dataclass(frozen=True)
class Estimate:
    """A mean across runs and its 95% interval, or else in `note` why it has none."""

    score: float
    interval: Interval
    note: str | None = None


@dataclass(frozen=True)
class Method:
    """A run's score is its mean over the opponents. Each metric here is a mean across runs."""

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


@dataclass(frozen=True, repr=False)
class Comparison(Tabular):
    """`games` is the number that each run played against each opponent."""

    rules: Rules
    seed: int
    games: int
    opponents: tuple[str, ...]
    methods: dict[str, Method]  # in the order given
    differences: dict[tuple[str, str], Estimate]  # the first's score less the second's

    def __repr__(self) -> str:
        def described(method: Method) -> str:
            ends = "{:.1%} to {:.1%}".format(*method.interval) if method.interval else "one run"
            return f"{method.name} {method.score:.1%} ({ends})"

        return printable(f"<Comparison: {', '.join(map(described, self.methods.values()))}>")

    def rows(self) -> list[Row]:
        def columns(name: str, score: float, interval: Interval) -> Row:
            low, high = interval or (math.nan, math.nan)
            return {name: score, f"{name}_low": low, f"{name}_high": high}

        return [
            {
                "method": each.name,
                "runs": len(each.run_scores),
                **columns("score", each.score, each.interval),
                **columns("worst_score", each.worst_score, each.worst_interval),
                "worst_opponent": each.worst_opponent,
                "limit_share": each.limit_share,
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
        return [table for table in (overall, differences, by_opponent) if table.rows]


class Sample(NamedTuple):
    """One score for each run of a method."""

    scores: Array
    # By [run, block of deals], scaled so that a product of two rows is the covariance of those
    # runs' scores under fresh deals.
    noise: Array

    @property
    def shared_variance(self) -> float:
        """All runs meet the same deals, so this much noise does not show in their spread."""
        products = (self.noise.sum(0) ** 2).sum() - (self.noise**2).sum()
        return float(products / (len(self.noise) * (len(self.noise) - 1)))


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
) -> Comparison:
    """Score each run of each method against each opponent, as `evaluate` would.

    `methods` maps names to lists of anything that `make_agent` takes. A sweep's folder may stand
    for the mapping, or for a list, and then gives the rules too unless they are passed.
    """
    if isinstance(methods, str | os.PathLike):
        if not is_sweep(methods):
            refuse_other_kinds(methods, SWEEP_FOLDER)
            raise InputError(f"{methods} is not a sweep's folder: it has no {SUMMARY}")
        methods = {"": methods}
    if not isinstance(methods, Mapping) or not methods:
        raise InputError(f"methods must map names to lists of agents, not {methods!r:.80}")
    specs, swept = method_runs(methods.items())
    schedule = Schedule(swept if rules is None else rules, games, seed, num_threads, progress)
    rules, games = schedule.rules, 2 * schedule.deals
    listed = opponents if isinstance(opponents, Mapping) else _listed(opponents, "opponents")
    rivals = named_agents(listed, rules, allow_other_rules=allow_other_rules)
    if not rivals:
        raise InputError("a comparison needs an opponent")
    schedule.plan(sum(map(len, specs.values())) * len(rivals))
    options: Any = {"deterministic": deterministic, "allow_other_rules": allow_other_rules}
    runs = {name: [make_agent(run, rules, **options) for run in own] for name, own in specs.items()}
    found, samples = {}, {}
    for name, own in runs.items():
        played = [[schedule.play_blocks(run, rival, _BLOCKS) for rival in rivals] for run in own]
        _warn_of_copies(name, own, played)
        found[name], samples[name] = _method(name, played)
    differences = {
        (one, other): estimate(samples[one], samples[other], games=games)
        for one, other in itertools.permutations(samples, 2)
    }
    names = tuple(rival.name for rival in rivals)
    return Comparison(rules, schedule.seed, games, names, found, differences)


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


def estimate(sample: Sample, less: Sample | None = None, *, games: int) -> Estimate:
    """A sample's mean, or its lead over another's."""
    samples = [sample] if less is None else [sample, less]
    score = float(sample.scores.mean() - (0 if less is None else less.scores.mean()))
    if any(len(each.scores) < 2 for each in samples):
        return Estimate(score, None, ONE_RUN)
    shared = sum(each.shared_variance for each in samples)
    if less is not None:  # noise that helps both alike cancels
        shared -= 2 * sample.noise.mean(0) @ less.noise.mean(0)
    half = half_width(*(each.scores for each in samples), shared_variance=shared)
    half = max(half, 3 / games)  # the rule of three, for runs that never lost a game
    lowest = 0.0 if less is None else -1.0
    return Estimate(score, (max(score - half, lowest), min(score + half, 1.0)))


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


def _method(name: str, runs: Sequence[Matches]) -> tuple[Method, Sample]:
    matches = tuple(tuple(match for match, _ in run) for run in runs)
    scores = np.array([[match.score for match in run] for run in matches])
    noise = np.array([[_noise(*played) for played in run] for run in runs])
    games, hardest = matches[0][0].games, (np.arange(len(runs)), scores.argmin(1))
    sample = Sample(scores.mean(1), noise.mean(1))
    mean = estimate(sample, games=games)
    worst = estimate(Sample(scores[hardest], noise[hardest]), games=games)
    return Method(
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
    ), sample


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
