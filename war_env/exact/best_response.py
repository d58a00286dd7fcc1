"""`exact_score` and `best_response`: what `evaluate` and `exploit` estimate, computed exactly."""

import functools
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from war_env.agents.base import Agent, require_probabilities
from war_env.agents.history_keys import Detail, Histories
from war_env.agents.loading import make_agent, make_agents
from war_env.agents.mixture import members_of
from war_env.agents.specs import AgentOptions
from war_env.agents.table import TableAgent
from war_env.engine.rules import Rules, RulesLike
from war_env.engine.state import Array
from war_env.exact.tree import ROOTS, Tree, score_of
from war_env.exact.walk import Progress, walk


@dataclass(frozen=True)
class Response:
    """The best play against an agent, with cards of one rank as one action."""

    score: float
    agent: TableAgent
    # Which card of a pair is played shows in the `habits` of a 'memory' observation, so against
    # an agent that reads those, picking the suit too can gain a little.
    score_picking_suits: float
    histories: int  # the size of the tree

    def __str__(self) -> str:
        return f"{self.agent.name}: {self.score:.6f}"


def exact_score(
    agent: Any,
    opponent: Any,
    rules: RulesLike = None,
    *,
    deterministic: bool | None = None,
    allow_other_rules: bool = False,
    progress: Progress | None = None,
) -> float:
    """The score of `agent` against `opponent` that `evaluate` tends to, under small `rules`.

    The options are `best_response`'s. `deterministic` applies to `agent` alone.
    """
    agents = _load([agent, opponent], rules, deterministic, allow_other_rules)
    tree, (ours, theirs) = _plans(agents, progress)
    return score_of((ours * tree.payoffs(theirs)).sum())


def best_response(
    agent: Any,
    rules: RulesLike = None,
    *,
    deterministic: bool | None = None,
    allow_other_rules: bool = False,
    progress: Progress | None = None,
) -> Response:
    """The best play against `agent` for a seat that remembers all that it has seen.

    Args:
        agent: anything that `make_agent` takes, if it gives probabilities and carries no state.
        rules: a small game, such as `Rules.tiny()`, or by default the agent's own.
        deterministic, allow_other_rules: as in `make_agent`.
        progress: called with the histories walked so far, and about how many there are.
    """
    (target,) = _load([agent], rules, deterministic, allow_other_rules)
    tree, (plan,) = _plans([target], progress)
    payoffs = tree.payoffs(plan)
    score, slots = tree.best_against(payoffs)
    table = tree.table(np.eye(tree.rules.action_count, dtype=np.float32)[slots])
    responder = cast(TableAgent, make_agent(table, name=f"best response to {target.name}"))
    return Response(score, responder, tree.best_against(payoffs, True)[0], tree.histories)


def needed_detail(rules: Rules, *agents: Agent) -> Detail:
    """The least that a tree must tell apart for these agents to play in it as they really do."""
    suits = any(agent.sees_suits for agent in agents)
    seats = rules.pickup == "seat_order" or any(agent.sees_seats for agent in agents)
    return Detail(suits and rules.suits > 1 and rules.hand_size > 1, seats)


def _load(
    specs: list[Any], rules: RulesLike, deterministic: bool | None, allow_other_rules: bool
) -> list[Agent]:
    options = [AgentOptions(allow_other_rules=allow_other_rules) for _ in specs]
    options[0]["deterministic"] = deterministic
    # With a seed each is a copy, so the caller's agent keeps its place in its own random numbers.
    return [agent.seeded(0) for agent in make_agents(specs, rules, options)]


def _plans(given: list[Agent], progress: Progress | None) -> tuple[Tree, list[Array]]:
    """Each agent is asked once for each information set. A mixture's plan is its members' mean."""
    rules, mixed = given[0].rules, [members_of(agent) for agent in given]
    agents = [agent for members in mixed for agent, weight in members if weight]
    for agent in agents:
        require_probabilities(agent)
    answers = [[np.ones((ROOTS, rules.action_count))] for _ in agents]

    def ask(games: Array, seats: Array, histories: Histories) -> None:
        for agent, probs in zip(agents, answers, strict=True):
            probs.append(np.empty((len(games), rules.action_count)))
            for seat in np.unique(seats).tolist():
                rows = np.flatnonzero(seats == seat)
                own = functools.partial(lambda rows, detail: histories(detail)[rows], rows)
                probs[-1][rows] = agent.ask_in_tree(games, rows, seat, own)

    tree = walk(rules, needed_detail(rules, *agents), ask, progress)

    def next_plan() -> Array:
        """Popped, so that a large tree's answers are freed as its plans are made."""
        return tree.plan(tree.strategy(np.concatenate(answers.pop(0))))

    plans = [sum(weight * next_plan() for _, weight in members if weight) for members in mixed]
    return tree, cast(list[Array], plans)
