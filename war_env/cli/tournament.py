"""A benchmark that can go on without an entrant, as if that had never been entered."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace

from war_env.agents.base import Agent
from war_env.agents.loading import FIELD, make_agent, own_rules
from war_env.arena.benchmark import Benchmark, Cache, distinct_names, round_robin
from war_env.arena.evaluate import Schedule
from war_env.arena.match import require_limit
from war_env.cli.agent_options import Loading
from war_env.cli.options import Repeated, rules_from
from war_env.engine.rules import Rules
from war_env.errors import AgentError, InputError
from war_env.text import printable


def play_tournament(
    entrants: list[tuple[str, str]],
    loading: Loading,
    game: str | None,
    rule: Repeated,
    new_schedule: Callable[[], Schedule],
    keep_going: bool,
) -> tuple[Benchmark, list[Agent]]:
    """`entrants` are names and specs. After a failure it starts again, and reuses its matches."""
    entered = distinct_names([name for name, _ in entrants])
    specs = dict(zip(entered, (spec for _, spec in entrants), strict=True))
    specs |= {name: name for name in (*FIELD, "champion") if name not in specs}
    keywords = dict(zip(specs, loading.keywords([*specs.values()], [], [*specs]), strict=True))

    @functools.cache
    def load(name: str, rules: Rules) -> Agent:
        with _blaming(name):
            return make_agent(specs[name], rules, **keywords[name])

    @functools.cache
    def rules_of(name: str) -> Rules | None:
        with _blaming(name):
            return own_rules([specs[name]])

    left_out: dict[str, str] = {}
    hosts: set[str] = set()  # the entrants whose own game was being played when they failed
    cache: Cache = {}
    while not entered or len(left_out) < len(entered):
        names, host = [name for name in entered if name not in left_out], None
        try:
            host = next(filter(rules_of, names if game is None else ()), None)
            rules = rules_from((host and rules_of(host)) or game or "arneson", rule)
            with _blaming(host) if host else contextlib.nullcontext():
                require_limit(rules)
            if len(names) < 2:
                taken = {*entered, *map(specs.get, names)}
                names += [name for name in _field(rules, loading) if name not in taken]
            players = [load(name, rules) for name in names]
            return replace(round_robin(players, new_schedule(), cache), left_out=left_out), players
        except AgentError as error:
            if not keep_going or error.agent not in entered:
                raise
            if error.agent == host:  # those that its rules kept out get another try
                hosts.add(error.agent)
                left_out = {name: cause for name, cause in left_out.items() if name in hosts}
            left_out[error.agent] = str(error)
    causes = "; ".join(f"{name}: {cause}" for name, cause in left_out.items())
    raise InputError(f"every entrant failed. {causes}")


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Whatever goes wrong as an entrant loads, even a call of `sys.exit`, is its own failure."""
    try:
        yield
    except BaseException as error:
        if not (isinstance(error, Exception) or type(error) is SystemExit):
            raise
        known = isinstance(error, InputError)
        failure = AgentError(error if known else f"loading {name!r} raised {error!r}")
        failure.agent = name
        raise failure from error


def _field(rules: Rules, loading: Loading) -> list[str]:
    """The heuristics, and the champion if it can play."""
    try:
        make_agent("champion", rules, allow_other_rules=loading.allow_other_rules)
    except InputError as error:
        print(f"Without champion: {printable(str(error))}", file=sys.stderr)
        return [*FIELD]
    return [*FIELD, "champion"]
