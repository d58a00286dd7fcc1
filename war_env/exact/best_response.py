"""`exact_score` and `best_response`: what `evaluate` and `exploit` estimate, computed exactly."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from war_env.agents.base import Agent
from war_env.agents.chances import chances_of, needs_suits, require_chances
from war_env.agents.history import Detail
from war_env.agents.loading import make_agent
from war_env.agents.table import TableAgent
from war_env.engine.rules import Rules, RulesLike, resolve_rules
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
    rules: RulesLike,
    *,
    deterministic: bool | None = None,
    allow_other_rules: bool = False,
    progress: Progress | None = None,
) -> float:
    """The score that `evaluate` tends to. `deterministic` applies to `agent` alone."""
    rules = resolve_rules(rules)
    agents = [
        _entrant(agent, rules, deterministic, allow_other_rules),
        _entrant(opponent, rules, None, allow_other_rules),
    ]
    tree, (ours, theirs) = _plans(rules, agents, progress)
    return score_of((ours * tree.payoffs(theirs)).sum())


def best_response(
    agent: Any,
    rules: RulesLike,
    *,
    deterministic: bool | None = None,
    allow_other_rules: bool = False,
    progress: Progress | None = None,
) -> Response:
    """The best play against `agent` for a seat that remembers all that it has seen."""
    rules = resolve_rules(rules)
    target = _entrant(agent, rules, deterministic, allow_other_rules)
    tree, (plan,) = _plans(rules, [target], progress)
    payoffs = tree.payoffs(plan)
    score, slots = tree.best_against(payoffs)
    table = tree.table(np.eye(rules.action_count, dtype=np.float32)[slots])
    responder = cast(TableAgent, make_agent(table, name=f"best response to {target.name}"))
    return Response(score, responder, tree.best_against(payoffs, True)[0], tree.histories)


def needed_detail(rules: Rules, *agents: Agent) -> Detail:
    """The least that a tree must tell apart for these agents to play in it as they really do."""
    tables = [agent.table.detail for agent in agents if isinstance(agent, TableAgent)]
    suits = any(map(needs_suits, agents))
    seats = rules.pickup == "seat_order" or any(each.seats for each in tables)
    return Detail(suits and rules.suits > 1 and rules.hand_size > 1, seats)


def _entrant(spec: Any, rules: Rules, deterministic: bool | None, allow_other_rules: bool) -> Agent:
    # With a seed it is a copy, so the caller's agent keeps its place in its own random numbers.
    agent: Agent = make_agent(
        spec, rules, 0, deterministic=deterministic, allow_other_rules=allow_other_rules
    )
    require_chances(agent)
    return agent


def _plans(
    rules: Rules, agents: list[Agent], progress: Progress | None
) -> tuple[Tree, list[Array]]:
    """Each agent is asked once for each information set."""
    answers = [[np.ones((ROOTS, rules.action_count))] for _ in agents]

    def ask(games: Array, seats: Array) -> None:
        for agent, given in zip(agents, answers, strict=True):
            if not isinstance(agent, TableAgent):
                given.append(chances_of(agent, games, seats))

    tree = walk(rules, needed_detail(rules, *agents), ask, progress)
    plans = []
    for agent, given in zip(agents, answers, strict=True):
        if isinstance(agent, TableAgent):
            given[:] = [agent.chances(tree.keys(agent.table.detail), tree.masks)]
        plans.append(tree.plan(tree.strategy(np.concatenate(given))))
        given.clear()
    return tree, plans
