"""`solve`: discounted counterfactual regret minimisation (Brown and Sandholm, 2019)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from war_env.agents.loading import make_agent
from war_env.agents.table import TableAgent
from war_env.engine.rules import RulesLike, resolve_rules
from war_env.engine.state import Array
from war_env.errors import real_number, whole_number
from war_env.exact.best_response import needed_detail
from war_env.exact.walk import walk
from war_env.jit.compiled import kernel

TARGET = 0.5005
ITERATIONS = 1000
MAX_ITERATIONS = 1_000_000

Progress = Callable[[int, float], None]


@dataclass(frozen=True)
class Solution:
    """An agent that nobody can beat by more than `best_response_score`. At best that is 0.5."""

    agent: TableAgent
    best_response_score: float
    scores: tuple[float, ...] = field(repr=False)  # a best response's, after each iteration
    histories: int  # the size of the tree

    def __str__(self) -> str:
        return f"a solution against which a best response scores {self.best_response_score:.6f}"


def solve(
    rules: RulesLike,
    *,
    target: float = TARGET,
    iterations: int = ITERATIONS,
    progress: Progress | None = None,
) -> Solution:
    """Near-perfect play for small `rules`.

    It iterates until a best response scores below `target`, or `iterations` times. After each,
    `progress` is called with the iterations done and that score.
    """
    rules = resolve_rules(rules)
    iterations = whole_number("iterations", iterations, 1, MAX_ITERATIONS)
    target = real_number("target, a best response's score,", target, 0.5, 1)
    tree = walk(rules, needed_detail(rules))
    legal = tree.legal
    # Two players take turns to learn. Each plays both seats, so their plans share one mean.
    regrets = np.zeros((2, *legal.shape))
    strategies = [legal / legal.sum(1, keepdims=True) for _ in regrets]
    payoffs = tree.payoffs(tree.plan(strategies[1]))
    plan_sum, payoff_sum = np.zeros((2, *legal.shape))
    total, scores = 0.0, []
    for iteration in range(1, iterations + 1):
        kept = iteration**1.5 / (iteration**1.5 + 1)
        for strategy, regret in zip(strategies, regrets, strict=True):
            _match_regrets(tree.values(payoffs, strategy), legal, kept, regret, strategy)
            plan = tree.plan(strategy)
            payoffs = tree.payoffs(plan)
            total += iteration**2
            # Payoffs are linear in plans, so the mean plan's come without a pass of their own.
            plan_sum += iteration**2 * plan
            payoff_sum += iteration**2 * payoffs
        scores.append(tree.best_against(payoff_sum / total)[0])
        if progress:
            progress(iteration, scores[-1])
        if scores[-1] < target:
            break
    unreached = plan_sum.sum(1) == 0
    plan_sum[unreached] = legal[unreached]
    table = tree.table(plan_sum / plan_sum.sum(1, keepdims=True))
    agent = cast(TableAgent, make_agent(table, name="solution"))
    return Solution(agent, scores[-1], tuple(scores), tree.histories)


@kernel
def _match_regrets(
    values: Array, legal: Array, kept: float, regrets: Array, strategy: Array
) -> None:
    """Add each action's regret, discount, and play in proportion to the positive regrets."""
    for row in range(len(values)):
        expected = positive = actions = 0.0
        for slot in range(values.shape[1]):
            expected += strategy[row, slot] * values[row, slot]
        for slot in range(values.shape[1]):
            if legal[row, slot]:
                regret = regrets[row, slot] + values[row, slot] - expected
                regrets[row, slot] = regret * (kept if regret > 0 else 0.5)
                positive += max(regrets[row, slot], 0.0)
                actions += 1
        for slot in range(values.shape[1]):
            share = max(regrets[row, slot], 0.0) / positive if positive else 1 / actions
            strategy[row, slot] = share * legal[row, slot]
