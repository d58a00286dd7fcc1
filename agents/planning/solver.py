"""The solver: it plays each turn by the equilibrium of that turn alone, near a network's policy.

The turn is solved for every hand that an onlooker thinks either seat may hold, with the critic's
values as payoffs. The seat's own hand only picks its row of that solution.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from war_env.agents.base import ActorCriticAgent, Agent, Answer, Facts, pick_actions
from war_env.agents.base.sampling import by_card
from war_env.agents.planning import hands, payoffs
from war_env.agents.planning.asking import in_blocks, policy_of, values_of
from war_env.agents.planning.equilibrium import Scratch, solve_turns
from war_env.agents.planning.hands import Ranges
from war_env.engine.batch import ONLY_ROW, observe_rows
from war_env.engine.encode import RANK_COUNT
from war_env.engine.game import Game
from war_env.engine.layout import TABLE
from war_env.engine.rules import Rules
from war_env.engine.state import GAME, Array
from war_env.errors import InputError, whole_number
from war_env.jit.lanes import WIDTH

WHAT_TO_TRAIN = (
    "train a network with a critic under these rules, by war-env train "
    "--opponent self --observation recall --out RUN, and use war_env.make_agent(RUN, solve=True) "
    "or solve='adaptive'"
)

HANDS = 16  # the most that are listed for a seat

# It stands in for the equilibrium. It gets some rows with their ranges, payoffs and priors, and a
# function that turns those priors into the equilibrium.
Adapt = Callable[..., None] | None

# In units of reward. Where wars decide, a critic's errors are larger beside what a card can gain.
_TEMPERATURE, _TEMPERATURE_FOR_WARS = 0.001, 0.004
_SHORT_GAME, _WARMEST = 0.3, 0.1
PRIOR_FLOOR = 0.01
_GAMES_AT_ONCE, _GAMES_PER_THREAD = 32, 2
_LEAVES_AT_ONCE = 512  # whose observations then stay in the cache


class Method(NamedTuple):
    """All that decides a solver's play."""

    critic: ActorCriticAgent  # whose policy is the prior
    temperature: float
    hands: int = HANDS
    rounds: int = 200


def solver_on(agent: Agent, name: str = "solver", kind: "type[Solver] | None" = None) -> "Solver":
    """The agent's policy is the prior, and its critic gives the payoffs."""
    if not (isinstance(agent, ActorCriticAgent) and agent.gives_value):
        raise InputError(f"agent {agent.name!r} has no critic to solve turns by: {WHAT_TO_TRAIN}")
    agent.require_critic()
    if agent.carries_state:
        raise InputError(
            f"agent {agent.name!r} carries a state, so it cannot be asked about hands that it "
            f"never held: {WHAT_TO_TRAIN}"
        )
    if agent.rules.hand_size == 0:
        raise InputError("the solver needs a game with a hand to choose from")
    return (kind or Solver)(name, Method(agent, _temperature(agent.rules)))


def _temperature(rules: Rules) -> float:
    """Too low, and it follows the critic's errors. Too high, and each turn gives a little away.

    In a short game those errors are large, and there are few turns for the gifts to add up.
    """
    least = _TEMPERATURE_FOR_WARS if rules.wars_to_win else _TEMPERATURE
    return max(least, min(_SHORT_GAME / (rules.max_turns or math.inf), _WARMEST))


class Solver(Agent):
    """It knows only the table and its own hand, and keeps nothing from turn to turn."""

    gives_probabilities = can_be_deterministic = True
    sees_seats = True  # seat 0 responds first, so the seats' solutions differ a little

    def __init__(self, name: str, method: Method) -> None:
        super().__init__(name, method.critic.rules)
        self.method = method
        self.runs_user_code = method.critic.runs_user_code
        self.facts = Facts(self.rules, trained_against=method.critic.facts.trained_against)

    def choose(self, games: Array, rows: Array, seat: int, carry: Any) -> tuple[Array, Any]:
        return self.choose_on(1, games, rows, seat, carry)

    def choose_on(
        self, threads: int, games: Array, rows: Array, seat: int, carry: Any
    ) -> tuple[Array, Any]:
        draws = observe_rows(games, rows, seat, TABLE, self.rules)[2]
        answer = self._answer(threads, games, rows, seat, carry)
        return pick_actions(answer.probs, draws), answer.carry

    def ask(self, games: Array, rows: Array, seat: int, carry: Any = None) -> Answer:
        return self._answer(1, games, rows, seat, carry)

    def adapting(self, games: Array, seat: int, carry: Any) -> tuple[Adapt, Any]:
        """How `solve` is to leave the equilibrium in this seat, and the next turn's carry."""
        return None, None

    def probabilities(self, game: Game, seat: int = 0) -> Array:  # type: ignore[override]
        """Of each slot, from what `seat` knows of the game. An observation holds too little."""
        if not isinstance(game, Game):
            raise InputError(
                f"agent {self.name!r} needs more than an observation: "
                "give it a Game and a seat, such as env.unwrapped.game and 0"
            )
        seat = whole_number("seat", seat, 0, 1)
        if game.rules != self.rules:
            raise InputError(f"agent {self.name!r} was made for other rules than this game's")
        if game.over:
            raise InputError("the game is over, so there is no card to choose")
        return np.asarray(self.ask(game.records, ONLY_ROW, seat).probs[0])

    def _answer(self, threads: int, games: Array, rows: Array, seat: int, carry: Any) -> Answer:
        asked = np.zeros((len(rows), 2, 1), np.int64)
        asked[:, seat, 0] = games["seats"]["hand"][rows, seat]
        adapt, carry = self.adapting(games, seat, carry)
        probs, values = self.solve(threads, games, rows, asked, adapt)
        return Answer(probs[:, seat, 0], carry, values[:, seat, 0])

    def solve(
        self, threads: int, games: Array, rows: Array, asked: Array, adapt: Adapt = None
    ) -> tuple[Array, Array]:
        """Its probabilities and value with each hand in `asked[row, seat]`. A hand of 0 is none."""
        solve = functools.partial(self._solve, games, adapt)
        threads = 1 if self.runs_user_code else threads
        blocks = in_blocks(solve, _GAMES_AT_ONCE, _GAMES_PER_THREAD, threads, rows, asked)
        probs, values = (np.concatenate(each, dtype=float) for each in zip(*blocks, strict=True))
        if self.deterministic:
            probs = np.eye(probs.shape[-1])[probs.argmax(-1)]
        return probs, values

    def _solve(self, games: Array, adapt: Adapt, rows: Array, asked: Array) -> tuple[Array, Array]:
        method, slots = self.method, self.rules.action_count
        room = method.hands + asked.shape[2]
        room += -room % WIDTH
        ranges, found = Ranges.blank(len(rows), room), np.zeros_like(asked)
        work = np.empty(1, hands.WORKSPACE)
        hands.list_hands(games, rows, method.hands, asked, work, ranges, found)

        probs = np.zeros((len(rows), 2, room, slots), np.float32)
        probs[np.arange(room) < ranges.counts[..., None]] = self._priors(games, rows, ranges)
        values = np.empty(probs.shape[:3], np.float32)
        scratch = Scratch.blank(room, method.hands, slots)
        table = self._payoffs(games, rows, ranges)
        turn = ranges, table, method.temperature, method.rounds, scratch, probs, values
        if adapt:
            adapt(rows, ranges, table, probs, lambda: solve_turns(*turn))
        else:
            solve_turns(*turn)
        return np.take_along_axis(probs, found[..., None], 2), np.take_along_axis(values, found, 2)

    def _priors(self, games: Array, rows: Array, ranges: Ranges) -> Array:
        prior, count = self.method.critic, ranges.counts.sum()
        obs = np.empty((count, prior.observation_size), np.float32)
        masks = np.empty((count, self.rules.action_count), np.bool_)
        hands.observe_hands(games, rows, ranges, prior.kind.number, obs, masks)
        probs = by_card(policy_of(prior, obs, masks), masks) + PRIOR_FLOOR * masks
        return np.asarray(probs / probs.sum(1, keepdims=True))

    def _payoffs(self, games: Array, rows: Array, ranges: Ranges) -> Array:
        critic, slots = self.method.critic, self.rules.action_count
        meaning, entries = critic.require_critic(), ranges.counts.sum() * slots * RANK_COUNT
        leaves = np.empty(entries * payoffs.MOST_DRAWS, payoffs.LEAF)
        loans, lenders = np.empty(entries, payoffs.LOAN), np.empty((RANK_COUNT,) * 2, np.int64)
        leaf_count, loan_count = payoffs.list_leaves(
            games, rows, ranges, slots, lenders, leaves, loans
        )
        leaves, loans = leaves[:leaf_count], loans[:loan_count]

        returns, goes_on = np.empty(leaf_count), np.empty(leaf_count, np.bool_)
        obs = np.empty((_LEAVES_AT_ONCE, critic.kind.size(self.rules)), np.float32)
        how = critic.kind.number, meaning.reward == "lead", np.zeros(1, GAME), obs
        for start in range(0, leaf_count, _LEAVES_AT_ONCE):
            part = slice(start, start + _LEAVES_AT_ONCE)
            payoffs.play_leaves(games, leaves[part], *how, returns[part], goes_on[part])
            values = values_of(critic, obs[: len(returns[part])], slots)
            returns[part] += meaning.gamma * values * goes_on[part]

        shape = *ranges.hands.shape, slots, RANK_COUNT
        table = np.bincount(leaves["entry"], returns / leaves["draws"], np.prod(shape))
        table[loans["entry"]] = (
            table[loans["own"]] + table[loans["other"]] - table[loans["other_usual"]]
        )
        return table.reshape(shape)
