"""The probabilities by which an agent really plays, for code that follows every line of play."""

from typing import Any

import numpy as np

from war_env.agents.base import ASKED, Agent, ObservingAgent
from war_env.agents.counter import Counter
from war_env.agents.heuristics import SIMPLE
from war_env.agents.table import TableAgent
from war_env.agents.users import Predictor
from war_env.engine.batch import observe_rows
from war_env.engine.game import Game
from war_env.engine.state import Array
from war_env.errors import AgentError, InputError


def require_chances(agent: Agent) -> None:
    """Refuse an agent whose play cannot be followed exactly."""
    if isinstance(agent, TableAgent):
        return
    speaker = agent.model if isinstance(agent, Predictor) else agent
    gives_chances = hasattr(speaker, "probabilities") or _is_formula(agent)
    if not (gives_chances and isinstance(agent, ObservingAgent)):
        raise InputError(
            f"agent {agent.name!r} can only be sampled: it gives actions, and exact results need "
            "their probabilities. Give a model or war_env.policy(f), or estimate with evaluate"
        )
    if agent.keeps_rows and agent.predict(Game(agent.rules, 0).observe(0))[1] is not None:
        raise InputError(
            f"agent {agent.name!r} carries a state from turn to turn, which exact results cannot "
            "follow: estimate with evaluate"
        )


def needs_suits(agent: Agent) -> bool:
    """The `habits` of a 'memory' observation compare cards, so the suits of a pair count."""
    return agent.table.detail.suits if isinstance(agent, TableAgent) else agent.reads_memory


def chances_of(agent: Agent, games: Array, seats: Array) -> Array:
    """Each slot's probability for one seat of each game, from an agent without a state."""
    assert isinstance(agent, ObservingAgent)
    count = agent.rules.action_count
    obs = np.empty((len(games), agent.observation_size), np.float32)
    masks = np.empty((len(games), count), np.bool_)
    for seat in (0, 1):
        rows = np.flatnonzero(seats == seat)
        obs[rows], masks[rows], _ = observe_rows(games, rows, seat, agent.observation_size, count)
    if agent.style == SIMPLE.index("random"):  # even where it is told to be deterministic
        return np.asarray(masks / masks.sum(1, keepdims=True))
    if agent.deterministic or _is_formula(agent):
        actions = agent.predict(obs)[0]
        if agent.runs_user_code and (actions != agent.predict(obs)[0]).any():
            raise AgentError(f"agent {agent.name!r} samples although it is to be deterministic")
        return np.asarray(np.eye(count)[actions])
    speaker: Any = agent
    if isinstance(agent, Predictor):
        speaker, obs = agent.model, agent.normalize(obs) if agent.normalize else obs
    try:
        chances = np.asarray(speaker.probabilities(obs), np.float64)
    except InputError:
        raise
    except Exception as error:
        raise AgentError(f"agent {agent.name!r} raised {type(error).__name__}: {error}") from error
    if chances.shape != masks.shape or not (
        (chances >= 0).all() and np.allclose(chances.sum(1), 1, atol=0.01)
    ):
        raise AgentError(f"agent {agent.name!r} gave probabilities that do not add up to 1")
    return np.asarray(chances / chances.sum(1, keepdims=True))


def _is_formula(agent: Agent) -> bool:
    return agent.style != ASKED or isinstance(agent, Counter)
