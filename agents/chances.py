"""The probabilities by which an agent really plays, for code that follows every line of play."""

import numpy as np

from war_env.agents.base import ASKED, Agent, ObservingAgent
from war_env.agents.counter import Counter
from war_env.agents.heuristics import SIMPLE
from war_env.agents.table import TableAgent
from war_env.engine.batch import observe_rows
from war_env.engine.state import Array
from war_env.errors import AgentError, InputError


def require_chances(agent: Agent) -> None:
    """Refuse an agent whose play cannot be followed exactly."""
    if not (hasattr(agent, "probabilities") or _is_formula(agent)):
        raise InputError(
            f"agent {agent.name!r} can only be sampled: it gives actions, and exact results need "
            "their probabilities. Give a model or war_env.policy(f), or estimate with evaluate"
        )
    if getattr(agent, "keeps_rows", False) and not isinstance(agent, TableAgent):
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
        return np.asarray(np.eye(count)[agent.predict(obs)[0]])
    try:
        chances = np.asarray(agent.probabilities(obs), np.float64)  # type: ignore[attr-defined]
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
