"""A run's opponents, and whether they are those that it began with, which a name cannot tell."""

import functools
import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from war_env.agents.adapters.importing import source_file
from war_env.agents.base import ASKED, Agent, PolicyAgent
from war_env.agents.generators import seeded_globals
from war_env.agents.loading import make_agent, make_agents, versioned
from war_env.agents.mixture import members_of
from war_env.engine.state import Array
from war_env.envs.core import SELF, Core, is_self
from war_env.errors import InputError
from war_env.train.run_folder import Run, reading
from war_env.train.settings import Settings

_GAMES, _TURNS, _SUMS = 32, 200, 3
_ROUNDING = 0.003  # far above what another processor changes in a sum


def load_opponents(settings: Settings, given: Any, champion: str) -> tuple[Settings, list[Agent]]:
    """The settings with the names of those whom the run really meets, and those but for itself."""
    specs = settings.opponents if given is None else given
    specs = specs if isinstance(specs, list | tuple) else [specs]
    others = [with_version(spec, champion) for spec in specs if not is_self(spec)]
    agents = make_agents(others, settings.rules) if others or not specs else []
    if any(agent.name == SELF for agent in agents):
        raise InputError(f"an opponent cannot be named {SELF!r}, which stands for self-play")
    names = (agent.name for agent in agents)
    met = [SELF if is_self(spec) else next(names) for spec in specs]
    # Different agents of one name, such as lambdas, each get a curve.
    sources = [str(spec) if isinstance(spec, str | os.PathLike) else id(spec) for spec in others]
    seen, named = Counter[str](), dict[object, Agent]()
    for source, agent in dict(zip(sources, agents, strict=True)).items():
        seen[agent.name] += 1
        number = seen[agent.name]
        named[source] = make_agent(agent, name=f"{agent.name} ({number})") if number > 1 else agent
    return settings.changed({"opponents": met}), [named[source] for source in sources]


def with_version(spec: Any, champion: str) -> Any:
    """A run records which champion it meant."""
    if isinstance(spec, Agent) and spec.name == "champion":
        return make_agent(spec, name=spec.facts.version)
    return champion if isinstance(spec, str) and spec == "champion" else spec


def built_in_names(agents: Sequence[Agent]) -> list[str]:
    """Of the built-in agents among these and their members, whatever the user has called them."""
    origins = (member.origin for agent in agents for member, _ in members_of(agent))
    return [versioned(at.source) for at in origins if at and isinstance(at.source, str)]


def checked_fingerprints(run: Run, agents: Sequence[Agent], refuse: bool = True) -> dict[str, Any]:
    """Each agent's, for the record. One that differs from the run's last is refused."""
    named = {agent.name: agent for agent in agents}
    # A compiled heuristic is known by its number, which saves playing it.
    prints = {
        name: _fingerprint(at) if at.style == ASKED else at.style for name, at in named.items()
    }
    if not (refuse and run.started and run.has_checkpoint):
        return prints
    starts = run.read_record()["starts"]
    with reading(run.record):
        kept = {name: old for at in starts for name, old in dict(at).get("opponents", {}).items()}
        causes = {at: _difference(kept[at], prints[at], named[at]) for at in named if at in kept}
    for name, cause in causes.items():
        if cause:
            raise InputError(
                f"{name!r} is not the agent that the run in {run.folder} met: {cause}. Resume "
                "with that agent, or pass same_opponents=False (--allow-changed-opponents)"
            )
    return prints


def _fingerprint(agent: Agent) -> dict[str, Any]:
    """Code that draws from a generator of its own is known by its file, and not by its play."""
    members, weights = zip(*members_of(agent), strict=True)
    play, file = np.dot(weights, [*map(_play, members)]), source_file(agent.name.rpartition(":")[0])
    again = np.dot(weights, [*map(_play, members)]) if agent.runs_user_code else play
    repeats = np.allclose(play, again, 0, _ROUNDING)
    has_file = not repeats and os.path.isfile(file)  # noqa: PTH113 (Path's raises on a long name)
    return {
        "deterministic": bool(agent.deterministic),
        "observation": getattr(agent, "observation", None),
        "normalize": any(getattr(agent, at, None) for at in ("normalize", "normalize_stack")),
        "play": play.round(4).tolist() if repeats else None,
        "file": hashlib.sha256(file.read_bytes()).hexdigest() if has_file else None,
    }


def _difference(old: Any, new: Any, agent: Agent) -> str | None:
    if isinstance(old, int):
        return None if old == new else "that was a built-in heuristic"
    new = _fingerprint(agent) if isinstance(new, int) else new
    for option in ("deterministic", "observation", "normalize"):
        if old[option] != new[option]:
            return f"that had {option}={old[option]!r}, and this has {new[option]!r}"
    if old["play"] and new["play"]:
        is_same = np.allclose(old["play"], new["play"], 0, _ROUNDING)
    else:
        is_same = old.get("file", new["file"]) == new["file"]
    return None if is_same else "its weights, its code or its statistics have changed"


def _play(agent: Agent) -> Array:
    """Weighted sums of its probabilities over fixed games, which its answers do not steer."""
    core = Core(_GAMES, agent.rules, "table", "lead")
    core.set_opponent("random")
    core.reset(core.rows, range(_GAMES))
    rng = np.random.RandomState(0)  # whose numbers no release of NumPy will change
    sums, carry = np.zeros(_SUMS), None
    # Other agents are known by their choices, which is all that training needs of them.
    ask = agent.ask if isinstance(agent, PolicyAgent) else functools.partial(Agent.ask, agent)
    with seeded_globals(0, agent):
        for _ in range(_TURNS):
            probs, carry, _ = ask(core.games, core.rows, 0, carry)
            sums += rng.uniform(-1, 1, (_SUMS, probs.size)) @ probs.ravel()
            core.step_and_reset(rng.randint(core.action_count, size=_GAMES))
    return sums
