"""The types of all that `make_agent` takes."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.base import Agent
from war_env.agents.network import Network
from war_env.agents.planning.worlds import Knowledge
from war_env.agents.table import HistoryTable
from war_env.engine.layout import View


class BatchPolicy(Protocol):
    """A function from a batch of observations and masks to a slot for each."""

    def __call__(self, obs: NDArray[np.float32], masks: NDArray[np.bool_], /) -> ArrayLike: ...


class ViewPolicy(Protocol):
    """A function under `@heuristic`, from one decoded view to a slot."""

    def __call__(self, view: View, /) -> int | np.integer[Any]: ...


class PlanningPolicy(Protocol):
    """A function under `@planner`, from its seat's knowledge of some games to a slot for each."""

    def __call__(self, knowledge: Knowledge, /) -> ArrayLike: ...


class Predicts(Protocol):
    """An object with SB3's `predict`, or any part of its arguments after the first."""

    def predict(self, observation: NDArray[np.float32], /) -> tuple[Any, Any]: ...


class Normalizes(Protocol):
    """SB3's `VecNormalize`."""

    norm_obs: bool


Player: TypeAlias = BatchPolicy | ViewPolicy | PlanningPolicy | Predicts
AgentSpec: TypeAlias = (
    str | os.PathLike[str] | Agent | Network | HistoryTable | OnnxPolicy | Player | type[Player]
)
Opponents: TypeAlias = AgentSpec | Sequence[AgentSpec]
NormalizeSpec: TypeAlias = str | os.PathLike[str] | Normalizes | Callable[[Any], Any] | bool


class AgentOptions(TypedDict, total=False):
    """The keyword options of `make_agent`."""

    observation: str | None
    output: str | None
    reward: str | None
    gamma: float | None
    deterministic: bool | None
    normalize: NormalizeSpec | None
    allow_other_rules: bool
    name: str | None
