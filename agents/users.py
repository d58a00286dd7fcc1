"""Adapters for agents that users write: functions, heuristics and objects with `predict`."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from war_env.agents.base import Given, ObservingAgent
from war_env.engine.actions import check_action
from war_env.engine.layout import View, view_of
from war_env.engine.rules import Rules

Heuristic = TypeVar("Heuristic", bound=Callable[[View], Any])


def heuristic(function: Heuristic) -> Heuristic:
    """Mark a function that takes one decoded `View` and returns a hand slot as an agent."""
    function.is_war_heuristic = True  # type: ignore[attr-defined]
    return function


class BatchFunction(ObservingAgent):
    """`function(obs, masks) -> actions`, called with the games that it has to play."""

    runs_user_code = True

    def __init__(self, name: str, rules: Rules, observation: str, function: Any) -> None:
        super().__init__(name, rules, observation)
        self.function = function

    def act(self, given: Given, state: Any, deterministic: bool) -> tuple[Any, Any]:
        return self.function(given.obs, given.masks), state


class ViewFunction(BatchFunction):
    """`function(view) -> slot`, called once for each game."""

    depends_on_rules = True

    def act(self, given: Given, state: Any, deterministic: bool) -> tuple[Any, Any]:
        views = view_of(given.obs, self.rules)
        slots = (self.function(views.row(row)) for row in range(len(given.obs)))
        return [check_action(slot, self.rules.action_count) for slot in slots], state


class Predictor(ObservingAgent):
    """An object with SB3's `predict`. It is passed those arguments that it takes."""

    runs_user_code = True
    keeps_rows = True

    def __init__(self, name: str, rules: Rules, observation: str, model: Any) -> None:
        super().__init__(name, rules, observation)
        self.model = model
        parameters = inspect.signature(model.predict).parameters
        self._takes = set(parameters)
        if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            self._takes |= {"state", "episode_start", "deterministic"}

    def act(self, given: Given, state: Any, deterministic: bool) -> tuple[Any, Any]:
        offered = {
            "state": state,
            "episode_start": given.starts,
            "deterministic": deterministic,
            "action_masks": given.masks,
        }
        taken = {name: value for name, value in offered.items() if name in self._takes}
        answer = self.model.predict(given.obs, **taken)
        if not isinstance(answer, tuple) or len(answer) != 2:
            raise TypeError("predict must return the pair (actions, state)")
        return answer[0], answer[1]
