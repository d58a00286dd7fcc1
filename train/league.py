"""League self-play: whom the learner meets, and how often."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.base import Agent
from war_env.agents.heuristics.sparring import FAMILIES, SparringPartner
from war_env.agents.loading import make_agent
from war_env.agents.network import Network
from war_env.engine.rules import Rules

# Each kind's share of the learner's steps. Without these, its equals would crowd out the rest.
SHARES = {"given": 0.45, "sparring": 0.15, "past": 0.2, "exploiter": 0.2}
KEPT = {"past": 6, "exploiter": 5}
_RECENT_GAMES = 200
_LEAST_PRIORITY = 0.02


@dataclass
class Member:
    """An opponent, and how the learner has lately done against it."""

    name: str
    kind: str
    score: float = 0.5
    turns: float = 200.0
    games: int = 0
    network: Network | OnnxPolicy | None = field(default=None, repr=False)

    def standing(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "network"}


class League:
    def __init__(
        self, opponents: Sequence[Agent], rules: Rules, sparring_weight: float = 1
    ) -> None:
        self._rules = rules
        self._shares = SHARES | {"sparring": SHARES["sparring"] * sparring_weight}
        partners = [SparringPartner(family, rules) for family in FAMILIES]
        self.agents: list[Agent] = [*opponents, *partners]
        self.members = [Member(agent.name, "given") for agent in opponents]
        self.members += [Member(agent.name, "sparring") for agent in partners]

    def restore(self, members: list[Member]) -> None:
        for member in members:
            sound = 0 <= member.score <= 1 and 0 < member.turns < np.inf and member.games >= 0
            if not sound or member.kind not in SHARES:
                raise ValueError(f"the league's standing of {member.name!r} is damaged")
        kinds = [each.kind for each in self.members]
        if [each.kind for each in members[: len(kinds)]] != kinds:
            raise ValueError("its league has other members than this run's")
        for member, agent in zip(members, self.agents, strict=False):
            member.name = agent.name  # an earlier release may have called it otherwise
        self.members = members
        self.agents += [self._agent_of(member) for member in members[len(self.agents) :]]

    def record(self, index: int, result: int, turns: int) -> None:
        """A finished game, from the learner's side."""
        member = self.members[index]
        member.games += 1
        rate = 1 / min(member.games + 5, _RECENT_GAMES)
        member.score += rate * ((result + 1) / 2 - member.score)
        member.turns += rate * (turns - member.turns)

    def admit(self, kind: str, steps: int, network: Network | OnnxPolicy) -> None:
        """Add a frozen network. Where its kind is full, it replaces the easiest of them."""
        longest = max(member.turns for member in self.members)
        member = Member(f"{kind}-{steps}", kind, turns=longest, network=network)
        peers = [at for at, other in enumerate(self.members) if other.kind == kind]
        index = len(self.members)
        if len(peers) >= KEPT[kind]:
            index = max(peers, key=lambda at: self.members[at].score)
        self.members[index : index + 1] = [member]
        self.agents[index : index + 1] = [self._agent_of(member)]

    def weights(self) -> list[float]:
        """Each member's probability for a game. Within a kind, the learner's worst scores lead."""
        kinds = np.array([member.kind for member in self.members])
        turns = np.array([member.turns for member in self.members])
        priority = np.array([(1 - each.score) ** 1.5 + _LEAST_PRIORITY for each in self.members])
        for kind, share in self._shares.items():
            if (among := kinds == kind).any():
                priority[among] *= share / (priority[among] @ turns[among])
        return list(priority / priority.sum())

    def _agent_of(self, member: Member) -> Agent:
        assert member.network
        agent: Agent = make_agent(member.network, self._rules, name=member.name)
        return agent
