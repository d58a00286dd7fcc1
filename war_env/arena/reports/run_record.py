"""What an agent's run recorded of its opponents."""

# ruff: noqa: PTH110, PTH111, PTH112, PTH113 (Path's raise on an unknown user or a long name)

import json
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

from war_env.agents.base import Agent
from war_env.agents.heuristics import STRANGERS
from war_env.agents.loading import BUILT_IN
from war_env.agents.network import NetworkAgent
from war_env.agents.planning.solver import Solver
from war_env.formats import RUN


def strangers_met(agent: Agent, spec: object = None) -> tuple[str, ...]:
    """Those that it is known to have trained against. Its path is `spec`, or else its name."""
    met = set(_opponents(str(spec) if isinstance(spec, str | os.PathLike) else agent.name))
    if isinstance(agent, Solver):
        met.update(strangers_met(agent.method.critic))
    if isinstance(agent, NetworkAgent) and agent.network.critic:  # this travels with the file
        met.update(agent.network.critic.opponents)
    return tuple(name for name in STRANGERS if name in met)


def _opponents(path: str) -> Iterator[str]:
    """Those of the run at `path`, and of each run that it started from."""
    seen = set()
    while (record := _record_at(path)) and record not in seen:
        seen.add(record)
        try:
            run = json.loads(record.read_bytes())
            RUN.check(run["format"])
            yield from map(str, run["settings"]["opponents"])
            path = str(run["settings"].get("init", ""))
        except (OSError, LookupError, TypeError, ValueError, RecursionError) as error:
            warnings.warn(
                f"cannot tell from {record} whether its run met a stranger: {error}", stacklevel=4
            )


def _record_at(path: str) -> Path | None:
    found = os.path.expanduser(path)
    if path in BUILT_IN or not (os.path.exists(found) or os.path.isfile(f"{found}.zip")):
        return None
    record = Path(found if os.path.isdir(found) else Path(found).parent, "run.json")
    return record.resolve() if os.path.isfile(record) else None
