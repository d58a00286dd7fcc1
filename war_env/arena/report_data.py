"""Results as JSON and CSV, with all that is needed to repeat them."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from war_env.arena.benchmark import Benchmark
from war_env.arena.compare import Comparison, Estimate
from war_env.arena.evaluate import Evaluation, versions_in
from war_env.arena.grade import Grade
from war_env.arena.reports.wording import MANY_AT_LIMIT
from war_env.arena.simulate import Simulation
from war_env.arena.tabular import columns
from war_env.engine.rules import Rules
from war_env.formats import REPORT
from war_env.text import printable
from war_env.version import VERSION

Data = dict[str, Any]
Result = Evaluation | Benchmark | Comparison | Grade | Simulation
Options = Mapping[str, Any] | None  # the caller's record of how the agents were loaded

_APPLIED = ("deterministic", "opponent_deterministic")
_MATCHUP = (
    *("agent", "opponent", "score", "interval", "games", "wins", "draws", "losses", "pair_counts"),
    *("mean_turns", "at_limit", "wins_at_limit", "losses_at_limit", *_APPLIED, "limit_share"),
)
_GRADE = (
    *("agent", "points", "interval", "mean", "worst", "worst_opponent", "limit_share"),
    *("strangers_met", "not_asked"),
)
# A spreadsheet set to semicolons starts a cell after each one, whatever the quotes say.
_FORMULA_START = re.compile(r"""(^|;)(?=[\s"]*[-+=@\uff0d\uff0b\uff1d\uff20])""")


def evaluation_data(matches: Sequence[Evaluation], options: Options = None) -> Data:
    """`matches` that share their rules, seed and number of games. `options` is kept as given."""
    about = _about("evaluation", matches[0], options, versions_in(matches))
    return about | {"matchups": list(map(matchup_data, matches))}


def benchmark_data(result: Benchmark, options: Options = None) -> Data:
    """The standings, cycles and matchups of `result`. `options` is kept as given."""
    pairs = itertools.permutations(result.names, 2)
    return {
        **_about("benchmark", result, options, result.versions),
        "agents": list(result.names),
        "left_out": result.left_out,
        "standings": [asdict(standing) for standing in result.standings],
        "cycles": [list(cycle) for cycle in result.cycles],
        "matchups": [matchup_data(result.matchups[pair]) for pair in pairs],
    }


def grade_data(grades: Sequence[Grade], options: Options = None) -> Data:
    """`grades` that share their suite, rules, seed and number of games."""
    versions = versions_in(match for each in grades for match in each.matchups.values())
    return {
        **_about("grade", grades[0], options, versions),
        "suite": grades[0].suite,
        "grades": [
            {
                **{name: getattr(each, name) for name in _GRADE},
                "tiers": {name: asdict(tier) for name, tier in each.tiers.items()},
                "look_ahead": each.look_ahead and matchup_data(each.look_ahead),
            }
            for each in grades
        ],
        "matchups": [
            {**matchup_data(each.matchups[opponent]), "tier": name}
            for each in grades
            for name, tier in each.tiers.items()
            for opponent in tier.opponents
        ],
    }


def comparison_data(result: Comparison, options: Options = None) -> Data:
    """The methods, differences and matchups of `result`. `options` is kept as given."""
    methods = result.methods.values()

    def listed(gaps: Mapping[tuple[str, str], Estimate]) -> list[Data]:
        pairs = itertools.combinations(result.methods, 2) if gaps else ()
        return [{"method": one, "other": other, **asdict(gaps[one, other])} for one, other in pairs]

    return {
        **_about("comparison", result, options, result.versions),
        "suite": result.suite,
        "opponents": list(result.opponents),
        "attack_games": result.attack_games,
        "methods": [
            {name: value for name, value in asdict(method).items() if name != "matches"}
            for method in methods
        ],
        "differences": listed(result.differences),
        "points_differences": listed(result.points_differences),
        "matchups": [
            {"method": method.name, "run": run, **matchup_data(match)}
            for method in methods
            for run, matches in enumerate(method.matches)
            for match in matches
        ],
    }


def simulation_data(result: Simulation, options: Options = None) -> Data:
    return {
        **_about("simulation", result, options, result.versions),
        "agents": result.agents,
        "deal": result.deal,
        "wins": result.wins,
        "draws": result.draws,
        "loops": result.loops if result.detects_loops else None,
        "at_limit": result.at_limit,
        **{
            name: {**spread.figures(), "counts": list(spread.counts.items())}
            for name, spread in result.distributions.items()
        },
    }


def to_json(data: Data) -> str:
    """The text of a JSON file, for `data` from any of the functions above."""
    return json.dumps(data, indent=2, allow_nan=False) + "\n"


def to_csv(data: Data) -> str:
    """Any data with matchups, in rows that each stand alone: one per matchup."""
    standings = {standing["name"]: standing for standing in data.get("standings", ())}
    rows = []
    for matchup in data["matchups"]:
        row = {name: value for name, value in matchup.items() if not isinstance(value, tuple)}
        row["score_low"], row["score_high"] = matchup["interval"]
        if standing := standings.get(matchup["agent"]):
            row["rating"] = standing["rating"]
            row["rating_low"], row["rating_high"] = standing["rating_interval"]
        row |= {name: data[name] for name in ("format", "version", "seed")}
        row |= {name: json.dumps(data[name]) for name in ("rules", "options")}
        applied = {name: row.pop(name) for name in _APPLIED if name in row}  # later columns go last
        rows.append(row | applied | _of_its_agent(data, row))
    page = io.StringIO()
    csv.writer(page).writerows([rows[0].keys(), *(escape_formulas(row.values()) for row in rows)])
    return page.getvalue()


def header(kind: str, rules: Rules) -> Data:
    """What every report begins with."""
    return {"format": REPORT.version, "kind": kind, "version": VERSION, "rules": asdict(rules)}


def _about(kind: str, result: Result, options: Options, versions: dict[str, str]) -> Data:
    repeat = {"seed": result.seed, "games": result.games, "options": dict(options or {})}
    return header(kind, result.rules) | repeat | {"versions": versions}


def matchup_data(match: Evaluation) -> Data:
    metrics = {name: getattr(match, name) for name in _MATCHUP}
    return metrics | {"limit_marked": match.limit_share > MANY_AT_LIMIT}


def _of_its_agent(data: Data, row: Data) -> Data:
    """The columns from the agent's grade, or from its method."""
    graded = (each for each in data.get("grades", ()) if each["agent"] == row["agent"])
    methods = (each for each in data.get("methods", ()) if each["name"] == row["method"])
    own: Data = next(itertools.chain(graded, methods), {})
    found: Data = {}
    if data.get("suite"):
        interval = own.get("points_interval", own["interval"])
        found = {"suite": data["suite"], **columns("points", own["points"], interval, "")}
        found["strangers_met"] = " ".join(own["strangers_met"])
    if scores := own.get("run_exploitability"):
        interval = own["exploitability_interval"]
        found |= columns("exploitability", own["exploitability"], interval, "")
        found["run_exploitability"] = scores[row["run"]]
    return found | {"versions": json.dumps(data.get("versions", {}))}


def escape_formulas(cells: Iterable[Any]) -> list[Any]:
    """An apostrophe makes a spreadsheet read what follows as text."""
    return [
        _FORMULA_START.sub(r"\1'", printable(cell)) if isinstance(cell, str) else cell
        for cell in cells
    ]
