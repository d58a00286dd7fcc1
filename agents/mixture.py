"""`mixture`: an agent that draws one of its members for each game."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from war_env.agents.base import Agent, Answer, Facts, ObservingAgent
from war_env.agents.base.contract import Blueprint
from war_env.agents.loading import find_agents, make_agent, make_agents, own_rules
from war_env.agents.specs import AgentOptions, Opponents
from war_env.engine.chance import fraction, mix
from war_env.engine.layout import as_observations, view_of
from war_env.engine.rules import Rules, RulesLike
from war_env.engine.state import Array
from war_env.errors import InputError, weights_of
from war_env.jit.compiled import kernel


def mixture(
    agents: Opponents,
    weights: ArrayLike | None = None,
    *,
    rules: RulesLike = None,
    name: str = "mixture",
) -> Agent:
    """An agent that plays each whole game as one of `agents`, drawn by the game's seed.

    `weights` are in proportion to the members' probabilities, which are equal by default.
    """
    members = find_agents(agents)
    shares = np.array(weights_of(weights, len(members)))
    return make_agent(_Members(members, shares / shares.sum()), rules, name=name)


@dataclass(frozen=True)
class _Members(Blueprint):
    found: Sequence[Any]
    weights: Array

    def build(self, name: str, rules: Rules | None, allow_other_rules: bool) -> Agent:
        options = [AgentOptions(allow_other_rules=allow_other_rules)] * len(self.found)
        agent = Mixture(name, make_agents(self.found, rules, options), self.weights)
        met = (each for member in agent.members for each in member.facts.trained_against)
        agent.facts = Facts(own_rules(self.found), trained_against=tuple(dict.fromkeys(met)))
        return agent


class Mixture(Agent):
    """Its carry is a list of its members' carries."""

    carries_state = keeps_rows = True  # the member that it drew

    def __init__(self, name: str, members: Sequence[Agent], weights: Array) -> None:
        super().__init__(name, members[0].rules)
        parts = [
            (part, weight * share)
            for member, weight in zip(members, weights, strict=True)
            for part, share in members_of(member)
        ]
        self.members = [member for member, _ in parts]
        self.weights = np.array([weight for _, weight in parts])
        self.generator = np.random.default_rng()  # for `predict`
        for need in ("reads_memory", "runs_user_code", "can_be_deterministic"):
            setattr(self, need, any(getattr(member, need) for member in self.members))
        self.bytes_per_game = sum(member.bytes_per_game for member in self.members)

    @property
    def gives_probabilities(self) -> bool:
        return all(member.gives_probabilities for member in self.members)

    def with_mode(self, deterministic: bool) -> Self:
        return self._with([each.with_mode(deterministic) for each in self.members], deterministic)

    def starting_in(self, joined: Array) -> Self:
        return self._with([each.starting_in(joined) for each in self.members], self.deterministic)

    def seeded(self, seed: int) -> Self:
        members = [each.seeded(seed + 1 + index) for index, each in enumerate(self.members)]
        agent = self._with(members, self.deterministic)
        agent.generator = np.random.default_rng(seed)
        return agent

    def choose(self, games: Array, rows: Array, seat: int, carry: Any) -> tuple[Array, Any]:
        return self.choose_on(1, games, rows, seat, carry)

    def choose_on(
        self, threads: int, games: Array, rows: Array, seat: int, carry: Any
    ) -> tuple[Array, Any]:
        actions, carry = np.zeros(len(rows), np.int64), list(carry or [None] * len(self.members))
        for index, own in self._drawn(games, rows, seat):
            choose = self.members[index].choose_on
            actions[own], carry[index] = choose(threads, games, rows[own], seat, carry[index])
        return actions, carry

    def ask(self, games: Array, rows: Array, seat: int, carry: Any = None) -> Answer:
        probs = np.zeros((len(rows), self.rules.action_count))
        carry = list(carry or [None] * len(self.members))
        for index, own in self._drawn(games, rows, seat):
            probs[own], carry[index], _ = self.members[index].ask(
                games, rows[own], seat, carry[index]
            )
        return Answer(probs, carry)

    def predict(
        self,
        observation: ArrayLike,
        state: Any = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool | None = None,
        action_masks: ArrayLike | None = None,
    ) -> tuple[Array, Any]:
        """Its state has each game's member, and the members' own states."""
        if planners := [each for each in self.members if not isinstance(each, ObservingAgent)]:
            raise InputError(f"member {planners[0].name!r} needs more than an observation")
        is_new = (
            view_of(as_observations(observation, self.rules), self.rules).last_cards[..., 0] == 0
        )
        if state is None and not np.all(is_new):
            raise InputError(f"agent {self.name!r} needs the state that predict last returned")
        drawn = self.generator.choice(len(self.members), np.shape(is_new), p=self.weights)
        earlier, states = state or (drawn, [None] * len(self.members))
        drawn = np.where(is_new, drawn, earlier)
        answers = [
            member.predict(observation, own, is_new, deterministic, action_masks)
            for member, own in zip(self.members, states, strict=True)
        ]
        actions, states = zip(*answers, strict=True)
        return np.take_along_axis(np.array(actions), drawn[None], 0)[0, ...], (drawn, states)

    def _drawn(self, games: Array, rows: Array, seat: int) -> list[tuple[int, Array]]:
        """Each member that plays some of these rows, and which of them."""
        draws, bounds = np.empty(len(rows)), self.weights.cumsum()
        _draw(games, rows, seat, draws)
        drawn = np.searchsorted(bounds, draws * bounds[-1], "right")
        return [(index, drawn == index) for index in np.unique(drawn).tolist()]

    def _with(self, members: list[Agent], deterministic: bool) -> Self:
        agent = copy.copy(self)
        agent.members = members
        agent.deterministic = deterministic and self.can_be_deterministic
        return agent


def members_of(agent: Agent) -> list[tuple[Agent, float]]:
    """A mixture's members with their probabilities, or any other agent alone."""
    if not isinstance(agent, Mixture):
        return [(agent, 1.0)]
    return list(zip(agent.members, agent.weights.tolist(), strict=True))


@kernel
def _draw(games: Array, rows: Array, seat: int, draws: Array) -> None:
    for index, row in enumerate(rows):
        draws[index] = fraction(mix(games[row].seats[seat].key, -2))  # turns use 0 and up
