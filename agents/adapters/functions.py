"""Adapters for agents that users write: functions, heuristics and objects with `predict`."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from war_env.agents.adapters.forward_pass import sample_observations
from war_env.agents.adapters.sb3 import is_stock
from war_env.agents.base import PolicyInput
from war_env.agents.generators import kept_generators, seeded_globals
from war_env.agents.inputs import ModelAgent
from war_env.engine.actions import check_action
from war_env.engine.layout import View, view_of
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import AgentError

Heuristic = TypeVar("Heuristic", bound=Callable[[View], Any])

_TRIED_TURNS = 512


def heuristic(function: Heuristic) -> Heuristic:
    """Mark a function that takes one decoded `View` and returns a hand slot as an agent."""
    function.is_war_heuristic = True  # type: ignore[attr-defined]
    return function


class _OwnChoice(ModelAgent):
    """A user's code picks the action, so a seed can reach it only through the global generators."""

    runs_user_code = True

    def predict(self, *arguments: Any, **named: Any) -> tuple[Array, Any]:
        if not self.is_seeded:
            return super().predict(*arguments, **named)
        with seeded_globals(int(self.generator.integers(2**32)), self):
            return super().predict(*arguments, **named)


class BatchFunction(_OwnChoice):
    """`function(obs, masks) -> actions`, called with the games that it has to play."""

    can_be_deterministic = False

    def __init__(self, name: str, rules: Rules, observation: str, function: Any) -> None:
        super().__init__(name, rules, observation)
        self.function = function

    def act(self, batch: PolicyInput, state: Any, deterministic: bool) -> tuple[Any, Any]:
        return self.function(batch.obs, batch.masks), state


class ViewFunction(BatchFunction):
    """`function(view) -> slot`, called once for each game."""

    depends_on_rules = True

    def act(self, batch: PolicyInput, state: Any, deterministic: bool) -> tuple[Any, Any]:
        views = view_of(batch.obs, self.rules)
        slots = (self.function(views.row(row)) for row in range(len(batch.obs)))
        return [check_action(slot, self.rules.action_count) for slot in slots], state


class Predictor(_OwnChoice):
    """An object with SB3's `predict`. It is passed those arguments that it takes."""

    keeps_rows = True

    def __init__(self, name: str, rules: Rules, observation: str, model: Any) -> None:
        super().__init__(name, rules, observation)
        self.model = model
        self._takes = _keywords_of(model)
        self.can_be_deterministic = "deterministic" in self._takes
        self._never_explores = hasattr(model, "exploration_schedule")  # SB3's DQN family

    @functools.cached_property
    def may_remember(self) -> bool:
        """It may keep a memory to itself, unless it plays turns in order as it does all at once."""
        if "episode_start" not in self._takes or is_stock(self.model, "predict"):
            return False
        obs = sample_observations(self.rules, self.observation, _TRIED_TURNS)
        with kept_generators(), contextlib.suppress(AgentError):
            in_order = [self.predict(row, None, turn == 0)[0] for turn, row in enumerate(obs)]
            return not np.array_equal(in_order, self.predict(obs, None, True)[0])
        return True

    @property
    def gives_probabilities(self) -> bool:
        if not hasattr(self.model, "probabilities"):
            return False
        with kept_generators():  # it takes a call of `predict` to tell
            return not self.carries_state

    def _probabilities(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        return np.asarray(self.model.probabilities(batch.obs), np.float64), state

    def act(self, batch: PolicyInput, state: Any, deterministic: bool) -> tuple[Any, Any]:
        offered = {
            "state": state,
            "episode_start": batch.starts,
            "deterministic": deterministic or self._never_explores,
            "action_masks": batch.masks,
        }
        taken = {name: value for name, value in offered.items() if name in self._takes}
        answer = self.model.predict(batch.obs, **taken)
        if not isinstance(answer, tuple) or len(answer) != 2:
            raise TypeError("predict must return the pair (actions, state)")
        if answer[1] is not None and not {"state", "episode_start"} <= self._takes:
            _, *names = inspect.signature(self.model.predict).parameters
            if unknown := [name for name in names if name not in offered]:
                raise TypeError(
                    f"predict returns a state, and nothing is passed as {unknown[0]!r}: "
                    "call those arguments state and episode_start, as SB3 does"
                )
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
