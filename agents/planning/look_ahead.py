"""A local best response (Lisý and Bowling, 2016), with a critic in place of its rollouts.

Each turn it redraws the hidden cards, asks its target what it would play with each hand, plays
every pair of cards through the engine, and has the critic value what it would see next.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from war_env.agents.base import ActorCriticAgent, Agent, Answer, ObservingAgent, pick_actions
from war_env.agents.planning import outcomes
from war_env.agents.planning.asking import in_blocks, policy_of, values_of
from war_env.agents.planning.outcomes import Beliefs
from war_env.agents.planning.solver import Adapt, Solver
from war_env.agents.table import TableAgent
from war_env.engine.batch import observe_rows
from war_env.engine.layout import TABLE
from war_env.engine.state import Array
from war_env.jit.compiled import kernel

MAX_DEALS = 1024
TEMPERATURE = 0.002  # in units of reward: at 0 the choice would follow the critic's noise

_PRIOR_FLOOR = 0.01
_DEALS_AT_ONCE = 4096  # over a block of games, whose leaves then stay in the cache
_DEALS_PER_THREAD = 512  # with fewer, starting a thread costs more than it saves


class Method(NamedTuple):
    """All that decides a look-ahead's play."""

    target: ObservingAgent | Solver
    critic: ActorCriticAgent
    prior: ObservingAgent | None
    deals: int
    temperature: float


def why_not_asked(agent: Agent) -> str | None:
    """Why an agent cannot say what it would play with a hand, if it cannot."""
    if isinstance(agent, Solver):
        return None
    if not isinstance(agent, ObservingAgent):
        return f"agent {agent.name!r} plays from more than an observation"
    if agent.carries_state or isinstance(agent, TableAgent):
        return f"agent {agent.name!r} carries a state from turn to turn"
    if not agent.gives_probabilities and getattr(agent, "may_remember", False):
        return f"agent {agent.name!r} does not always play one observation alike"
    return None


class LookAhead(Agent):
    """It plays in proportion to its prior, times the exponential of each slot's value."""

    keeps_rows = carries_state = gives_probabilities = can_be_deterministic = True

    def __init__(self, name: str, method: Method) -> None:
        super().__init__(name, method.target.rules)
        self.method = method
        parts = method.target, method.critic, method.prior
        self.runs_user_code = any(part and part.runs_user_code for part in parts)
        self.bytes_per_game = 2 * method.deals * (8 + 4 * self.rules.action_count)
        self.bytes_per_game += method.target.bytes_per_game

    def choose(self, games: Array, rows: Array, seat: int, carry: Any) -> tuple[Array, Any]:
        return self.choose_on(1, games, rows, seat, carry)

    def choose_on(
        self, threads: int, games: Array, rows: Array, seat: int, carry: Any
    ) -> tuple[Array, Any]:
        answer, draws = self.respond(threads, games, rows, seat, carry)
        return pick_actions(answer.probs, draws), answer.carry

    def ask(self, games: Array, rows: Array, seat: int, carry: Any = None) -> Answer:
        return self.respond(1, games, rows, seat, carry)[0]

    def respond(
        self, threads: int, games: Array, rows: Array, seat: int, carry: Any
    ) -> tuple[Answer, Array]:
        """Its answer, with the value that it expects of its play, and the draws to sample by."""
        method, slots = self.method, self.rules.action_count
        beliefs = Beliefs.blank(len(games), method.deals, slots)
        earlier, theirs = carry or (Beliefs.blank(len(games), method.deals, slots), None)
        adapt: Adapt = None
        if isinstance(method.target, Solver):  # whose state is public, so it can be followed
            adapt, theirs = method.target.adapting(games, 1 - seat, theirs)
        value = functools.partial(self._slot_values, games, seat, earlier, beliefs, adapt)
        sizes = _DEALS_AT_ONCE / method.deals, _DEALS_PER_THREAD / method.deals
        threads = 1 if self.runs_user_code else threads
        q_values = np.concatenate(in_blocks(value, *sizes, threads, rows))

        kind = method.prior.kind if method.prior else TABLE
        obs, masks, draws = observe_rows(games, rows, seat, kind, self.rules)
        probs = policy_of(method.prior, obs, masks) if method.prior else np.zeros_like(q_values)
        values = np.empty(len(rows))
        _improve(probs, masks, q_values, method.temperature, bool(self.deterministic), values)
        return Answer(probs, (beliefs, theirs), values), draws

    def _slot_values(
        self, games: Array, seat: int, earlier: Beliefs, beliefs: Beliefs, adapt: Adapt, rows: Array
    ) -> Array:
        """Each slot's reward and discounted value, as a mean over the deals and the replies."""
        method, rules = self.method, self.rules
        target, critic, slots = method.target, method.critic, rules.action_count
        meaning, work = critic.require_critic(), np.zeros(1, outcomes.WORKSPACE)
        deals = np.empty((len(rows), method.deals), outcomes.DEAL)
        shared = games, rows, seat, work, deals, beliefs

        kind = TABLE if isinstance(target, Solver) else target.kind
        obs = np.empty((deals.size, kind.size(rules)), np.float32)
        masks = np.empty((deals.size, slots), np.bool_)
        count = outcomes.deal_hands(*shared, kind.number, obs, masks)
        if isinstance(target, Solver):  # its solution depends on the table alone
            asked = np.zeros((len(rows), 2, method.deals), np.int64)
            asked[:, 1 - seat] = beliefs.hands[rows]
            probs = target.solve(1, games, rows, asked, adapt)[0][asked != 0]
        else:
            probs = policy_of(target, obs[:count], masks[:count])

        leaves = np.empty(deals.size * slots**2, outcomes.LEAF)
        obs = np.empty((len(leaves), critic.kind.size(rules)), np.float32)
        q_values = np.zeros((len(rows), slots))
        found = np.empty(method.deals * slots, outcomes.OUTCOME), q_values, leaves, obs
        count = outcomes.play_outcomes(
            *shared, earlier, probs, critic.kind.number, meaning.reward == "lead", *found
        )
        if count:
            values = values_of(critic, obs[:count], slots)
            outcomes.back_up(leaves, values, meaning.gamma, q_values.ravel())
        return q_values


@kernel
def _improve(
    probs: Array, masks: Array, q_values: Array, temperature: float, likeliest: bool, values: Array
) -> None:
    """Turn the prior in `probs` into the look-ahead's policy, and put its value in `values`."""
    for row in range(len(probs)):
        policy, q, held, best = probs[row], q_values[row], 0, -np.inf
        for slot in range(len(policy)):
            if masks[row, slot]:
                held, best = held + 1, max(best, q[slot])
            else:  # an empty slot plays the highest card held
                policy[held - 1], policy[slot] = policy[held - 1] + policy[slot], 0
        top = 0
        for slot in range(held):
            policy[slot] = (policy[slot] + _PRIOR_FLOOR) * np.exp((q[slot] - best) / temperature)
            top = slot if policy[slot] > policy[top] else top
        total = value = 0.0
        for slot in range(held):
            policy[slot] = slot == top if likeliest else policy[slot]
            total, value = total + policy[slot], value + policy[slot] * q[slot]
        for slot in range(held):
            policy[slot] /= total
        values[row] = value / total
