"""`compare`: methods of several training runs each, against a fixed set of opponents."""

import itertools
import math
import os
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from war_env.agents.adapters.onnx.agent import OnnxAgent
from war_env.agents.base import Agent
from war_env.agents.heuristics import SIMPLE
from war_env.agents.network import NetworkAgent
from war_env.arena.benchmark import specs_and_names, with_distinct_names
from war_env.arena.evaluate import (
    MAX_AGENTS,
    MAX_MATCHES,
    Evaluation,
    Progress,
    Schedule,
    load_players,
    versions_in,
)
from war_env.arena.grade import strangers_met
from war_env.arena.reports import wording
from war_env.arena.reports.wording import percent
from war_env.arena.stats.estimates import ONE_RUN, Interval, Sample, differences, estimate
from war_env.arena.stats.estimates import Estimate as Estimate
from war_env.arena.suites import suite_for
from war_env.arena.sweep_summary import SUMMARY, is_sweep, read_sweep
from war_env.arena.tabular import Row, Table, Tabular, columns, fields_of
from war_env.engine.rules import Rules, RulesLike, resolve_rules
from war_env.engine.state import Array
from war_env.errors import InputError
from war_env.formats import SWEEP_FOLDER, refuse_other_kinds
from war_env.text import counted

_BLOCKS = 100  # the noise of the deals is measured over this many blocks of them
_GAMES_TO_TELL = 100  # in fewer, different agents may well get the same results

Matches = Sequence[tuple[Evaluation, Array]]  # a run's, each with both sides' points by block


class _Run(NamedTuple):
    spec: Any
    agent: Agent
    matches: Matches


@dataclass(frozen=True)
class Method:
    """A run's score is its mean over the opponents, or over a suite's tiers.

    Each metric here is a mean across runs, among which copies of one agent count once.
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
    copies: int = 0  # the runs that were left out as copies of earlier ones
    # With an attack: its score against the runs, where 0.5 is no exploit.
    exploitability: float | None = None
    exploitability_interval: Interval = None
    run_exploitability: tuple[float, ...] = ()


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
    attack_games: int | None = None  # the fewest in any attack, unless all were exact

    @property
    def versions(self) -> dict[str, str]:
        runs = (run for method in self.methods.values() for run in method.matches)
        return versions_in(itertools.chain(*runs))

    def __repr__(self) -> str:
        figures = ", ".join(
            f"{each.name} {_points(each)} points"
            if self.suite
            else f"{each.name} {wording.with_interval(each.score, each.interval, '.1%')}"
            for each in self.methods.values()
        )
        run = wording.describe_run(self.rules, self.games, self.seed, self.suite)
        return f"<Comparison in {run}. {wording.summary(figures, self.versions)}>"

    def rows(self) -> list[Row]:
        rows = []
        for each in self.methods.values():
            row: Row = {"method": each.name, "runs": len(each.run_scores)}
            row |= columns("score", each.score, each.interval)
            row |= columns("worst_score", each.worst_score, each.worst_interval)
            row |= fields_of(each, "worst_opponent", "limit_share")
            if self.suite:
                row |= {"suite": self.suite} | columns("points", each.points, each.points_interval)
                row["strangers_met"] = " ".join(each.strangers_met)
            if each.run_exploitability:
                row |= columns("exploitability", each.exploitability, each.exploitability_interval)
            rows.append(row)
        return rows

    def tables(self) -> list[Table]:
        game = wording.describe_rules(self.rules)
        gaps = self.points_differences or {p: d.in_points() for p, d in self.differences.items()}
        pairs = [
            (*pair, wording.with_interval(gaps[pair].score, gaps[pair].interval, "+z.1f"))
            for pair in itertools.combinations(self.methods, 2)
        ]
        scores = [
            (opponent, each.name, percent(own.score, own.interval))
            for opponent in (() if self.suite else self.opponents)  # a suite has too many to list
            for each in self.methods.values()
            for own in [each.against[opponent]]
        ]
        unit = "points" if self.suite else "mean score, in %"
        tables = (
            self._overall(),
            Table(f"Differences in {unit}: {game}", ("Method", "Minus", "Difference"), pairs, 2),
            Table(f"Each score, in %: {game}", ("Against", "Method", "Score"), scores, 2),
        )
        return [table for table in tables if table.rows]

    def _overall(self) -> Table:
        def cells(each: Method) -> dict[str, str]:
            row = {"Method": each.name, "Runs": str(len(each.run_scores))}
            if self.suite:
                row[f"Points ({self.suite})"] = _points(each)
            row["Mean score"] = percent(each.score, None if self.suite else each.interval)
            if each.exploitability is not None:
                row["Exploitability"] = percent(each.exploitability, each.exploitability_interval)
            row["Worst"] = percent(each.worst_score, None if self.suite else each.worst_interval)
            if self.suite:
                row["Against"] = each.worst_opponent
            return row | {"At limit": percent(each.limit_share)}

        methods = self.methods.values()
        opponents = counted(len(self.opponents), "opponent")
        notes = [f"Scores are in %, against {opponents}, with 95% intervals across runs."]
        if self.attack_games:
            games = counted(self.attack_games, "game")
            notes.append(f"Exploitability is an attack's score in {games}, so it is a lower bound.")
        elif any(each.run_exploitability for each in methods):
            notes.append("Exploitability is a best response's exact score, and 50 is perfect.")
        notes += [ONE_RUN] if any(each.note for each in methods) else []
        for each in methods:
            notes += wording.stranger_notes(each.name, each.strangers_met)
            if each.copies:
                given = len(each.run_scores) + each.copies
                notes.append(f"{each.name} was given {given} runs: copies of one agent count once.")
        rows = list(map(cells, methods))
        notes += wording.version_notes(self.versions)
        caption = wording.describe_run(self.rules, self.games, self.seed, self.suite)
        return Table(caption, list(rows[0]), [list(row.values()) for row in rows], notes=notes)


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
    attack: Callable[[Agent], Any] | None = None,
) -> Comparison:
    """Score each run of each method against each opponent, as `evaluate` would.

    `methods` maps names to lists of anything that `make_agent` takes. A sweep's folder may stand
    for the mapping, or for a list.
    A `suite` takes the place of `opponents`, and gives each run the points that `grade` would.
    `attack(run)` gives an attacker's `Evaluation` against a run, or an exact `best_response`.
    """
    if attack is not None and not callable(attack):
        raise InputError(f"attack must be a function of an agent, not {attack!r:.80}")
    if isinstance(methods, str | os.PathLike):
        if not is_sweep(methods):
            refuse_other_kinds(methods, SWEEP_FOLDER)
            raise InputError(f"{methods} is not a sweep's folder: it has no {SUMMARY}")
        methods = {"": methods}
    if not isinstance(methods, Mapping) or not methods:
        raise InputError(f"methods must map names to lists of agents, not {methods!r:.80}")
    given = None if rules is None else resolve_rules(rules)
    specs = method_runs(methods.items(), given, allow_other_rules)
    schedule = Schedule(games, seed, num_threads, progress)
    if suite is not None:
        if opponents is not SIMPLE:
            raise InputError("a suite has its own opponents: give the suite or opponents, not both")
        opponents = suite_for(suite, given or Rules()).opponents
    listed = opponents if isinstance(opponents, Mapping) else _listed(opponents, "opponents")
    others, names = specs_and_names(listed)
    if not others:
        raise InputError("a comparison needs an opponent")
    runs = list(itertools.chain(*specs.values()))
    schedule.plan(len(runs) * len(others))
    names = [*[None] * len(runs), *names]
    players = load_players(runs, others, given, deterministic, allow_other_rules, names)
    rules, rivals = players[0].rules, with_distinct_names(players[len(runs) :])
    weights = None if suite is None else suite_for(suite, rules).weights

    def play(run: Agent, schedule: Schedule = schedule) -> Matches:
        return [schedule.play_blocks(run, rival, _BLOCKS) for rival in rivals]

    def play_more(run: Agent) -> Matches:
        return play(run, Schedule(_GAMES_TO_TELL, seed, num_threads, None))

    attacks: list[Any] = []
    found, samples, points, loaded, games = {}, {}, {}, iter(players), schedule.games
    for name, own in specs.items():
        kept: list[_Run] = []
        for spec, agent in zip(own, loaded, strict=False):
            run = _Run(spec, agent, play(agent))
            if not any(_is_copy(run, earlier, play_more) for earlier in kept):
                kept.append(run)
        method, samples[name], worst = _method(name, [run.matches for run in kept], weights)
        if suite is not None:
            points[name] = Sample(*((a + b) / 2 for a, b in zip(samples[name], worst, strict=True)))
            method = _with_points(method, points[name], games, [run.agent for run in kept])
        if attack:
            attacks += [_checked(attack(run.agent), run.agent) for run in kept]
            method = _with_exploitability(method, attacks[-len(kept) :])
        found[name] = replace(method, copies=len(own) - len(kept))
    against, gaps = tuple(rival.name for rival in rivals), differences(samples, games)
    in_points = {pair: gap.in_points() for pair, gap in differences(points, games).items()}
    fewest = min((each.games for each in attacks if isinstance(each, Evaluation)), default=None)
    return Comparison(rules, schedule.seed, games, against, found, gaps, suite, in_points, fewest)


def method_runs(
    methods: Iterable[tuple[str, Any]], rules: Rules | None, allow_other_rules: bool
) -> dict[str, list[Any]]:
    """Each method's runs, with sweeps opened. Of a sweep over rules, `rules` picks the settings."""
    found: dict[str, list[Any]] = {}
    for name, runs in methods:
        if is_sweep(runs):
            labelled = read_sweep(runs, rules, allow_other_rules)
            alone = name and len(labelled) == 1
            named = {name if alone else f"{name} {at}".strip(): own for at, own in labelled.items()}
        else:
            named = {str(name): _listed(runs, f"the runs of {name!r}")}
        if repeated := found.keys() & named.keys():
            raise InputError(f"two methods are named {min(repeated)!r}: give each its own name")
        found |= named
        if len(found) > MAX_AGENTS:
            raise InputError(f"there are more methods than the limit of {MAX_AGENTS}")
    return found


def _is_copy(run: _Run, other: _Run, play_more: Callable[[Agent], Matches]) -> bool:
    """Copies play alike on the same deals. So may two trained runs, which their weights show."""

    def results(matches: Matches) -> list[tuple[float, bytes]]:
        return [(match.mean_turns, points.tobytes()) for match, points in matches]

    if run.spec is other.spec or (isinstance(run.spec, str) and run.spec == other.spec):
        return True
    if results(run.matches) != results(other.matches):
        return False
    if type(run.agent) is type(other.agent) and (weights := _weights(run.agent)):
        return weights == _weights(other.agent)
    enough = run.matches[0][0].games >= _GAMES_TO_TELL
    return enough or results(play_more(run.agent)) == results(play_more(other.agent))


def _weights(agent: Agent) -> bytes | None:
    if isinstance(agent, NetworkAgent):
        return agent.network.content
    return agent.model.content if isinstance(agent, OnnxAgent) else None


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


def _with_points(method: Method, sample: Sample, games: int, runs: Sequence[Agent]) -> Method:
    points = estimate(sample, games=games).in_points()
    return replace(
        method,
        points=points.score,
        points_interval=points.interval,
        run_points=tuple((100 * sample.scores).tolist()),
        strangers_met=strangers_met(runs),
    )


def _checked(found: Any, run: Agent) -> Any:
    """What an attack on `run` gave. A `best_response` is known by its tree's `histories`."""
    if not isinstance(found, Evaluation) and not hasattr(found, "histories"):
        raise InputError(f"attack must return an Evaluation or a best response, not {found!r:.80}")
    if isinstance(found, Evaluation) and (
        found.rules != run.rules or found.agent == run.name != found.opponent
    ):
        raise InputError(
            f"attack must return evaluate(attacker, agent, rules=agent.rules) for the agent that "
            f"it is given, {run.name!r}, and it returned {found}"
        )
    return found


def _with_exploitability(method: Method, attacks: Sequence[Any]) -> Method:
    """The attacks may share their deals, so all of their sampling noise is taken to be shared."""
    scores = np.array([each.score for each in attacks])
    widths = [[np.ptp(getattr(each, "interval", 0))] for each in attacks]
    noise = np.array(widths) / (2 * statistics.NormalDist().inv_cdf(0.975))
    mean = estimate(Sample(scores, noise), games=getattr(attacks[0], "games", math.inf))
    return replace(
        method,
        exploitability=mean.score,
        exploitability_interval=mean.interval,
        run_exploitability=tuple(scores.tolist()),
    )


def _points(method: Method) -> str:
    return wording.with_interval(method.points or 0, method.points_interval)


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
