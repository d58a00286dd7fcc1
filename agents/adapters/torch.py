"""A user's own network, from observations to logits, as an agent. This never imports torch."""

import contextlib
import functools
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from war_env.agents.base import PolicyAgent, PolicyInput
from war_env.agents.base.sampling import are_probabilities
from war_env.agents.inputs import ModelAgent
from war_env.engine.observation.spec import observation_kind
from war_env.engine.rules import Rules
from war_env.engine.state import Array

_DEPTH = 3  # how many names and attributes are followed from a function to its modules
_ROUNDING = 0.01  # of a row's sum, in half precision


@dataclass(frozen=True)
class Logits:
    """What `war_env.policy` was given."""

    function: Callable[..., object]
    masked: bool = False
    probabilities: bool | None = None  # whether it gives those in place of logits, if declared

    def likely_observation(self, rules: Rules) -> str:
        """The kind that fits the first linear layer, and failing that the fuller one."""
        layers = (layer for module in _torch_parts(self.function)[0] for layer in module.modules())
        widths = (vars(each)["in_features"] for each in layers if "in_features" in vars(each))
        return observation_kind(next(widths, 0), rules) or "memory"


class LogitsAgent(PolicyAgent, ModelAgent):
    """It plays the network itself, which may still be learning, and samples by the game's seed."""

    runs_user_code = True

    def __init__(self, name: str, rules: Rules, observation: str, logits: Logits) -> None:
        super().__init__(name, rules, observation)
        self.function, self.masked = logits.function, logits.masked
        self._ends_in_softmax = logits.probabilities
        self._takes_tensors: bool | None = None

    def distribution(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        logits = self._logits(_as_rows(self._call(batch.obs), batch.masks.shape))
        if self.masked:
            logits = np.where(batch.masks, logits, -np.inf)
        highest = logits.max(1, keepdims=True)
        if not np.isfinite(highest).all():
            raise ValueError(
                "expected finite logits, or -inf for some of a row's slots, "
                f"not {logits[np.isfinite(highest).argmin()]}"
            )
        exps = np.exp(logits - highest)
        return exps / exps.sum(1, keepdims=True), state

    def _logits(self, rows: Array) -> Array:
        if self._ends_in_softmax:
            if not are_probabilities(rows, _ROUNDING):
                wrong = next(row for row in rows if not are_probabilities(row[None], _ROUNDING))
                raise ValueError(f"probabilities=True needs rows that add up to 1, not {wrong}")
            with np.errstate(divide="ignore"):
                # A softmax can round to 0 on every card that the mask leaves.
                return np.log(rows + 1e-300 * self.masked)
        if self._ends_in_softmax is None and len(rows):  # its first answer alone is looked at
            if rows.shape[1] > 1 and are_probabilities(rows, _ROUNDING):
                warnings.warn(
                    f"agent {self.name!r} gives rows that look like probabilities, and they are "
                    "played as logits, which is nearly at random. Pass probabilities=True to "
                    "war_env.policy, or probabilities=False if they are logits",
                    stacklevel=2,
                )
            self._ends_in_softmax = False
        return rows

    def _call(self, obs: Array) -> object:
        torch = sys.modules.get("torch")
        if torch is None:
            return self.function(obs)
        modules, tensors, names_torch = _torch_parts(self.function)
        weights = (*(each for module in modules for each in module.parameters()), *tensors)
        like = next((each for each in weights if each.is_floating_point()), torch.zeros(0).float())

        def call(with_tensor: bool) -> object:
            values = torch.tensor(obs, dtype=like.dtype, device=like.device) if with_tensor else obs
            answer = self.function(values)
            self._takes_tensors = with_tensor
            return answer

        with torch.no_grad(), contextlib.ExitStack() as restore:
            for part in (part for module in modules for part in module.modules()):
                restore.callback(setattr, part, "training", part.training)
                part.training = False  # not `eval()`, after which each part's own mode is lost
            if self._takes_tensors is not None or isinstance(self.function, torch.nn.Module):
                return call(self._takes_tensors is not False)
            # Nothing declares what a function takes: the first call tries the likelier form first.
            likelier = bool(modules or tensors or names_torch)
            try:
                return call(likelier)
            except Exception:
                with contextlib.suppress(Exception):
                    return call(not likelier)
                raise


class ValueFunction(LogitsAgent):
    """A user's critic, which is called as their policy would be."""

    def values(self, batch: PolicyInput) -> Array:
        values: Array = self._run(self._checked_values, batch, None)[0]
        return values

    def _checked_values(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        values, count = np.asarray(_detached(self._call(batch.obs)), np.float64), len(batch.obs)
        if values.shape not in ((count,), (count, 1)):
            raise ValueError(f"expected {count} values, one for each row, not shape {values.shape}")
        return np.asarray_chkfinite(values.ravel()), state


def _detached(answer: Any) -> Any:
    return answer.detach().cpu().double().numpy() if hasattr(answer, "detach") else answer


def _as_rows(answer: Any, shape: tuple[int, ...]) -> Array:
    answer = _detached(answer)
    found = f"a {type(answer).__name__}"
    if not isinstance(answer, tuple):
        with contextlib.suppress(TypeError, ValueError):
            logits = np.asarray(answer, np.float64)
            if logits.shape == shape:
                return logits
            found = f"{found} of shape {logits.shape}"
    raise ValueError(f"expected logits of shape {shape}, one for each hand slot, not {found}")


def _torch_parts(function: object) -> tuple[list[Any], list[Any], bool]:
    """The modules and tensors that a callable refers to, and whether it names torch itself."""
    torch = sys.modules.get("torch")
    if torch is None:
        return [], [], False
    found: dict[int, object] = {}
    level = [function]
    for _ in range(_DEPTH + 1):
        new = {id(each): each for each in level if id(each) not in found}
        found |= new
        ends = torch.nn.Module, torch.Tensor, ModuleType, type
        level = [
            part for each in new.values() if not isinstance(each, ends) for part in _held(each)
        ]
    return (
        [each for each in found.values() if isinstance(each, torch.nn.Module)],
        [each for each in found.values() if isinstance(each, torch.Tensor)],
        id(torch) in found or id(torch.nn.functional) in found,
    )


def _held(value: object) -> Iterator[object]:
    if isinstance(value, MethodType):
        yield from (value.__self__, value.__func__)
    elif isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, FunctionType):
        for code in (value.__code__, *value.__code__.co_consts):  # its comprehensions too
            yield from map(value.__globals__.get, getattr(code, "co_names", ()))
        yield from value.__defaults__ or ()
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # a variable that has no value yet
                yield cell.cell_contents
    elif isinstance(value, list | tuple | dict):
        if len(value) <= 64:  # an ensemble, not a data set
            yield from value.values() if isinstance(value, dict) else value
    else:
        yield from getattr(value, "__dict__", {}).values()
