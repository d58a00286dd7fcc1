"""Adapters for agents that users write: functions, heuristics and objects with `predict`."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from war_env.agents.base import ObservingAgent, PolicyInput
from war_env.engine.actions import check_action
from war_env.engine.observation.decode import View, view_of
from war_env.engine.rules import Rules

Heuristic = TypeVar("Heuristic", bound=Callable[[View], Any])


def heuristic(function: Heuristic) -> Heuristic:
    """Mark a function that takes one decoded `View` and returns a hand slot as an agent."""
    function.is_war_heuristic = True  # type: ignore[attr-defined]
    return function


class BatchFunction(ObservingAgent):
    """`function(obs, masks) -> actions`, called with the games that it has to play."""

    runs_user_code = True
    can_be_deterministic = False

    def __init__(
        self, name: str, rules: Rules, observation: str, function: Callable[..., Any]
    ) -> None:
        super().__init__(name, rules, observation)
        self.function = function

    def act(self, given: PolicyInput, state: Any, deterministic: bool) -> tuple[Any, Any]:
        return self.function(given.obs, given.masks), state


class ViewFunction(BatchFunction):
    """`function(view) -> slot`, called once for each game."""

    depends_on_rules = True

    def act(self, given: PolicyInput, state: Any, deterministic: bool) -> tuple[Any, Any]:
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
        self._takes = _keywords_of(model)
        self.can_be_deterministic = "deterministic" in self._takes
        self._never_explores = hasattr(model, "exploration_schedule")  # SB3's DQN family

    @property
    def _speaker(self) -> Any:
        return self.model

    def act(self, given: PolicyInput, state: Any, deterministic: bool) -> tuple[Any, Any]:
        offered = {
            "state": state,
            "episode_start": given.starts,
            "deterministic": deterministic or self._never_explores,
            "action_masks": given.masks,
        }
        taken = {name: value for name, value in offered.items() if name in self._takes}
        answer = self.model.predict(given.obs, **taken)
        if not isinstance(answer, tuple) or len(answer) != 2:
            raise TypeError("predict must return the pair (actions, state)")
        return answer[0], answer[1]


def _keywords_of(model: Any) -> set[str]:
    parameters = inspect.signature(model.predict).parameters
    takes = set(parameters)
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        takes |= {"state", "episode_start", "deterministic"}
        # An override passes them on to its base class or its policy, which may want the masks.
        for inner in (*type(model).__mro__, getattr(model, "policy", None)):
            if callable(predict := getattr(inner, "predict", None)):
                takes |= {"action_masks"} & set(inspect.signature(predict).parameters)
    return takes
