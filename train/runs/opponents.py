"""Whether a resumed run's opponents are those that it began with. A name cannot tell."""

import functools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from war_env.agents.base import ASKED, Agent, PolicyAgent
from war_env.agents.generators import seeded_globals
from war_env.engine.state import Array
from war_env.envs.core import Core
from war_env.errors import InputError
from war_env.train.run_folder import Run, reading

_GAMES, _TURNS, _SUMS = 32, 200, 3
_ROUNDING = 0.003  # far above what another processor changes in a sum


def checked_marks(run: Run, agents: Sequence[Agent], strict: bool) -> dict[str, Any]:
    """A mark of each agent for the record. One unlike the last start's is refused if `strict`.

    Otherwise it gets a warning, and no user's code is run for it: that may keep a state.
    """
    marks = {
        name: _mark(agent)
        for name, agent in {agent.name: agent for agent in agents}.items()
        if strict or (agent.style == ASKED and not agent.runs_user_code)
    }
    starts = run.read_record()["starts"]
    with reading(run.record):
        kept: dict[str, Any] = {}
        for start in starts:
            kept.update(dict(start).get("opponents", {}))
        causes = {name: _difference(kept[name], marks[name]) for name in marks if name in kept}
    for name, cause in causes.items():
        if cause and run.has_checkpoint:
            words = f"{name!r} is not the agent that the run in {run.folder} met: {cause}"
            if strict:
                raise InputError(f"{words}. Resume with that agent, or use another folder")
            warnings.warn(words, stacklevel=3)
    return marks


def _mark(agent: Agent) -> dict[str, Any]:
    play = _play(agent)
    repeats = not agent.runs_user_code or np.allclose(play, _play(agent), 0, _ROUNDING)
    return {
        "deterministic": bool(agent.deterministic),
        "observation": getattr(agent, "observation", None),
        "normalize": any(getattr(agent, at, None) for at in ("normalize", "normalize_stack")),
        "play": play.round(4).tolist() if repeats else None,
    }


def _difference(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    for option, value in new.items():
        if option != "play" and old[option] != value:
            return f"that had {option}={old[option]!r}, and this has {value!r}"
    if old["play"] and new["play"] and not np.allclose(old["play"], new["play"], 0, _ROUNDING):
        return "it plays otherwise, so its weights, its code or its statistics have changed"
    return None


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
