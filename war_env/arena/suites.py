"""The frozen suites of opponents that agents are graded on."""

from dataclasses import dataclass

import numpy as np

from war_env.agents.base import Agent
from war_env.agents.heuristics import SIMPLE, STRANGERS
from war_env.agents.loading import make_agent
from war_env.engine.rules import GAMES, Rules
from war_env.engine.state import Array
from war_env.errors import InputError, one_of


@dataclass(frozen=True)
class Suite:
    """Neither its fields nor its opponents' play may ever change: add a new version instead."""

    name: str
    games: tuple[str, ...]
    tiers: dict[str, tuple[str, ...]]
    critic: str  # the look-ahead's

    @property
    def opponents(self) -> list[str]:
        return [name for tier in self.tiers.values() for name in tier]

    @property
    def weights(self) -> Array:
        """Each opponent's share of the mean, in which the tiers count equally."""
        sizes = np.array([len(tier) for tier in self.tiers.values()])
        return np.repeat(1 / sizes / len(sizes), sizes)

    def covers(self, rules: Rules) -> bool:
        return any(rules == GAMES[game] for game in self.games)

    def players(self, rules: Rules) -> list[Agent]:
        return [make_agent(name, rules) for name in self.opponents]


SUITES = {
    "v1": Suite(
        name="v1",
        games=("arneson", "three-wars"),
        tiers={
            "simple": SIMPLE,
            "strangers": STRANGERS,
            "counting": ("counter", "search"),
            "champions": ("champion-v0", "champion-v1", "champion-v2"),
        },
        critic="champion-v2",
    )
}


def suite_for(name: str, rules: Rules) -> Suite:
    """Refuses an unknown name, and rules that the suite does not cover."""
    suite = SUITES[one_of("suite", name, SUITES)]
    if not suite.covers(rules):
        raise InputError(
            f"these rules have no suite: {name} is for the games {' and '.join(suite.games)}, with "
            "no rule changed. To rate agents under other rules, use war-env benchmark"
        )
    return suite
