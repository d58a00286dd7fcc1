"""Arneson's War as reinforcement-learning environments, with agents and their evaluation.

Importing this registers the Gymnasium ids. The other names load on first use, because Numba
alone takes half a second to import.
"""

import ast
import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium

from war_env.old_paths import keep_importable
from war_env.version import VERSION as __version__  # noqa: N811

if TYPE_CHECKING:  # also read by `_HOMES`, so a new export is one line here
    from war_env import envs as envs
    from war_env.agents.adapters.functions import heuristic as heuristic
    from war_env.agents.base import Agent as Agent
    from war_env.agents.heuristics import SIMPLE as SIMPLE
    from war_env.agents.loading import make_agent as make_agent
    from war_env.agents.loading import policy as policy
    from war_env.agents.planning.attacker import look_ahead as look_ahead
    from war_env.agents.planning.planner import planner as planner
    from war_env.agents.specs import AgentSpec as AgentSpec
    from war_env.arena.benchmark import benchmark as benchmark
    from war_env.arena.compare import compare as compare
    from war_env.arena.evaluate import evaluate as evaluate
    from war_env.arena.grade import grade as grade
    from war_env.arena.record import record as record
    from war_env.arena.replay import replay as replay
    from war_env.arena.simulation.simulate import simulate as simulate
    from war_env.engine.game import Game as Game
    from war_env.engine.observation.decode import decode as decode
    from war_env.engine.rules import Rules as Rules
    from war_env.errors import AgentError as AgentError
    from war_env.errors import InputError as InputError
    from war_env.exact.best_response import best_response as best_response
    from war_env.exact.best_response import exact_score as exact_score
    from war_env.exact.cfr import solve as solve

_HOMES = {
    name.name: str(node.module)
    for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
    if isinstance(node, ast.ImportFrom) and node.module != __name__
    for name in node.names
    if name.asname == name.name
}
__all__ = ["__version__"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name == "envs":
        return importlib.import_module("war_env.envs")
    if name not in _HOMES:
        raise AttributeError(f"module 'war_env' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


keep_importable()
for _id, _game in (("ArnesonWar-v0", "arneson"), ("ArnesonThreeWars-v0", "three-wars")):
    gymnasium.register(
        _id,
        entry_point="war_env.envs.single:WarEnv",
        vector_entry_point="war_env.envs.vector:WarVectorEnv",
        kwargs={"game": _game},
    )
