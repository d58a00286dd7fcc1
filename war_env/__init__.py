"""Arneson's War as reinforcement-learning environments, with agents and their evaluation.

Importing this registers the Gymnasium ids. The other names load on first use, because Numba
alone takes half a second to import.
"""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

from war_env.version import VERSION as __version__  # noqa: N811

if TYPE_CHECKING:
    from war_env.agents.adapters.functions import heuristic as heuristic
    from war_env.agents.attacker import look_ahead as look_ahead
    from war_env.agents.base import Agent as Agent
    from war_env.agents.heuristics import SIMPLE as SIMPLE
    from war_env.agents.loading import make_agent as make_agent
    from war_env.agents.loading import policy as policy
    from war_env.agents.mixture import mixture as mixture
    from war_env.agents.planning.planner import planner as planner
    from war_env.agents.specs import AgentSpec as AgentSpec
    from war_env.arena.benchmark import benchmark as benchmark
    from war_env.arena.compare import compare as compare
    from war_env.arena.evaluate import evaluate as evaluate
    from war_env.arena.grade import grade as grade
    from war_env.arena.record import record as record
    from war_env.arena.replay import replay as replay
    from war_env.arena.simulate import simulate as simulate
    from war_env.engine.game import Game as Game
    from war_env.engine.layout import decode as decode
    from war_env.engine.rules import Rules as Rules
    from war_env.errors import AgentError as AgentError
    from war_env.errors import InputError as InputError
    from war_env.exact.best_response import best_response as best_response
    from war_env.exact.best_response import exact_score as exact_score
    from war_env.exact.cfr import solve as solve

_HOMES = {
    "Agent": "agents.base",
    "AgentError": "errors",
    "AgentSpec": "agents.specs",
    "benchmark": "arena.benchmark",
    "best_response": "exact.best_response",
    "compare": "arena.compare",
    "decode": "engine.layout",
    "evaluate": "arena.evaluate",
    "exact_score": "exact.best_response",
    "Game": "engine.game",
    "grade": "arena.grade",
    "heuristic": "agents.adapters.functions",
    "InputError": "errors",
    "look_ahead": "agents.attacker",
    "make_agent": "agents.loading",
    "mixture": "agents.mixture",
    "planner": "agents.planning.planner",
    "policy": "agents.loading",
    "record": "arena.record",
    "replay": "arena.replay",
    "Rules": "engine.rules",
    "SIMPLE": "agents.heuristics",
    "simulate": "arena.simulate",
    "solve": "exact.cfr",
}
__all__ = ["__version__"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'war_env' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"war_env.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


for _id, _game in (("ArnesonWar-v0", "arneson"), ("ArnesonThreeWars-v0", "three-wars")):
    gymnasium.register(
        _id,
        entry_point="war_env.envs.single:WarEnv",
        vector_entry_point="war_env.envs.vector:WarVectorEnv",
        kwargs={"game": _game},
    )
