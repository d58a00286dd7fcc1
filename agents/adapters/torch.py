"""A user's own network, from observations to logits, as an agent. This never imports torch."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from war_env.agents.adapters.forward_pass import (
    ForwardPassAgent,
    Outputs,
    State,
    detached,
    outputs_of,
)
from war_env.agents.adapters.recurrent import StateLayout, is_recurrent
from war_env.agents.base import PolicyInput, ValueMeaning
from war_env.agents.generators import kept_generators
from war_env.engine.batch import ONLY_ROW
from war_env.engine.game import Game
from war_env.engine.layout import observation_kind
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.files import PathLike

_DEPTH = 3  # how many names and attributes are followed from a function to its modules


@dataclass(frozen=True)
class Logits:
    """What `war_env.policy` was given."""

    function: Callable[..., object]
    masked: bool = False
    probabilities: bool | None = None  # whether it gives those in place of logits, if declared

    def likely_observation(self, rules: Rules) -> str:
        """The kind that fits the first linear or recurrent layer, and failing that the default."""
        layers = [layer for module in _torch_parts(self.function)[0] for layer in module.modules()]
        for name in ("in_features", "input_size"):
            widths = (getattr(each, name) for each in layers if hasattr(each, name))
            if kind := observation_kind(next(widths, 0), rules):
                return kind
        return "memory"


class LogitsAgent(ForwardPassAgent):
    """It plays the network itself, which may still be learning."""

    runs_user_code = True
    _layout: StateLayout | None = None
    _how_to_declare = (
        "Pass probabilities=True to war_env.policy, or probabilities=False if they are logits"
    )

    def __init__(self, name: str, rules: Rules, observation: str, logits: Logits) -> None:
        super().__init__(name, rules, observation)
        self.function: Any = logits.function
        self.masked, self._ends_in_softmax = logits.masked, logits.probabilities
        self._takes_tensors: bool | None = None
        if is_recurrent(self.function):
            try:
                with _no_grad():
                    self._layout = StateLayout.of(self.function)
            except Exception as error:
                raise self.blamed_for(error) from error
            self.carry_state(self.initial_state())

    @functools.cached_property
    def critic(self) -> ValueMeaning | None:  # type: ignore[override]
        """It takes a call to tell, and each call sets this."""
        with kept_generators():
            self.choose(Game(self.rules, 0).records, ONLY_ROW, 0, None)
        return self.critic

    def initial_state(self) -> State:
        """Asked for anew each turn, since it may be learnt."""
        parts = self._layout.flat(self.function.initial_state(1)) if self._layout else ()
        return tuple(np.array(detached(part)) for part in parts)

    def forward(self, batch: PolicyInput, state: State) -> Outputs:
        outputs = outputs_of(self._call(batch.obs, state), self.keeps_rows)
        self.critic = None if outputs.value is None else ValueMeaning()
        if not self._layout:
            return outputs
        after = tuple(np.array(detached(part)) for part in self._layout.flat(outputs.state))
        if any(len(part) != len(batch.draws) for part in after):
            raise ValueError(f"expected a state for {len(batch.draws)} games")
        return outputs._replace(state=after)

    def to_onnx(self, path: PathLike) -> None:
        torch = sys.modules.get("torch")
        if not (torch and isinstance(self.function, torch.nn.Module)):
            return super().to_onnx(path)
        from war_env.agents.adapters.onnx.export import export_module

        self.require_plain_input()
        return export_module(
            self.function,
            self.rules,
            self.observation,
            masked=self.masked,
            probabilities=bool(self._ends_in_softmax),
            critic=self.critic,  # which also warns of undeclared probabilities
            deterministic=self.deterministic,
        ).save(path)

    def _call(self, obs: Array, state: State = ()) -> object:
        torch, layout = sys.modules.get("torch"), self._layout
        if torch is None:
            return self.function(obs, *([layout.nested(state)] if layout else []))
        modules, tensors, names_torch = _torch_parts(self.function)
        weights = (*(each for module in modules for each in module.parameters()), *tensors)
        like = next((each for each in weights if each.is_floating_point()), torch.zeros(0).float())

        def tensor(values: Array, kind: Any) -> Any:
            return torch.tensor(values, dtype=kind, device=like.device)

        def call(with_tensor: bool) -> object:
            given = [tensor(obs, like.dtype) if with_tensor else obs]
            if layout:
                kinds = (part.dtype for part in layout.turned(layout.example))
                given.append(layout.nested(map(tensor, state, kinds) if with_tensor else state))
            answer = self.function(*given)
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
    """A user's critic, which is called as their policy would be. It may give logits too."""

    def forward(self, batch: PolicyInput, state: State) -> Outputs:
        answer = self._call(batch.obs)
        return outputs_of(answer, False) if isinstance(answer, tuple) else Outputs(None, answer)


def _no_grad() -> Any:
    torch = sys.modules.get("torch")
    return torch.no_grad() if torch else contextlib.nullcontext()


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
