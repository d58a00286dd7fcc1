"""`@planner`: a user's search agent, which is handed its seat's knowledge and nothing else."""

from collections.abc import Callable
from typing import Any, TypeVar

from war_env.agents.base import Agent
from war_env.agents.planning.worlds import Knowledge
from war_env.engine.actions import check_actions
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import AgentError, InputError

Plan = TypeVar("Plan", bound=Callable[[Knowledge], Any])


def planner(function: Plan) -> Plan:
    """Mark a function from the `Knowledge` of `n` games to `n` hand slots as an agent."""
    function.is_war_planner = True  # type: ignore[attr-defined]
    return function


class Planner(Agent):
    runs_user_code = True

    def __init__(self, name: str, rules: Rules, plan: Callable[[Knowledge], Any]) -> None:
        super().__init__(name, rules)
        self.plan = plan

    def choose(self, games: Array, rows: Array, seat: int, carry: Any) -> tuple[Array, Any]:
        return self.choose_on(1, games, rows, seat, carry)

    def choose_on(
        self, threads: int, games: Array, rows: Array, seat: int, carry: Any
    ) -> tuple[Array, Any]:
        try:
            slots = self.plan(Knowledge(self.rules, games, rows, seat, threads))
        except Exception as error:
            raise self.blamed_for(error) from error
        try:
            return check_actions(slots, len(rows), self.rules.action_count), None
        except InputError as error:
            raise AgentError(f"agent {self.name!r} returned a bad action: {error}") from None
