"""A user's own network, from observations to a policy, as an agent. This never imports torch."""

import contextlib
import functools
import itertools
import json
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from war_env.agents.adapters.forward_pass import (
    ForwardPassAgent,
    Outputs,
    State,
    detached,
    outputs_of,
    proved_output,
    sample_observations,
)
from war_env.agents.adapters.recurrent import StateLayout, is_recurrent
from war_env.agents.base import Facts, PolicyInput
from war_env.agents.base.observing import Method
from war_env.agents.generators import kept_generators
from war_env.engine.layout import action_masks, observation_kind
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import AgentError, InputError
from war_env.files import PathLike

_DEPTH = 3  # how many names and attributes are followed from a function to its modules
_PROBE_ROWS = 32
_ITS_FORM = (
    "Give the part that maps observations alone to logits, or to (logits, value). "
    "A module with a state needs a method initial_state(n)"
)


def is_module(value: object) -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and isinstance(value, torch.nn.Module))


@dataclass(frozen=True)
class UserNetwork:
    """What `war_env.policy` was given."""

    function: Callable[..., object]
    masked: bool = False

    @property
    def layers(self) -> list[Any]:
        return [layer for module in _torch_parts(self.function)[0] for layer in module.modules()]

    @property
    def facts(self) -> Facts:
        """Its own, or those of a module inside it."""
        return next(filter(None, map(_facts_of, self.layers)), Facts())

    def likely_observation(self, rules: Rules) -> str:
        """The kind that fits its first layer, and failing that the default."""
        layers = self.layers
        matrices = (each.data for layer in layers for each in layer.parameters())
        for widths in (
            (each.in_features for each in layers if hasattr(each, "in_features")),
            (each.input_size for each in layers if hasattr(each, "input_size")),
            (each.shape[1] for each in matrices if each.ndim == 2),  # all that tracing keeps
        ):
            if kind := observation_kind(next(widths, 0), rules):
                return kind
        return "memory"


class ModuleAgent(ForwardPassAgent):
    """It plays the network itself, which may still be learning."""

    runs_user_code = True
    _layout: StateLayout | None = None

    def __init__(self, name: str, rules: Rules, network: UserNetwork, facts: Facts) -> None:
        super().__init__(name, rules, facts.observation or network.likely_observation(rules))
        self.function: Any = network.function
        self.facts, self.masked = facts, network.masked
        self._inner_output = network.facts.output
        self._takes_tensors: bool | None = None
        if is_recurrent(self.function):
            try:
                with _no_grad():
                    self._layout = StateLayout.of(self.function)
            except Exception as error:
                raise self.blamed_for(error) from error
            self.carry_state(self.initial_state())

    @functools.cached_property
    def _probe(self) -> Outputs:
        """Its answer in some real games. It waits for first use, when the rules are final."""
        obs = sample_observations(self.rules, self.observation, _PROBE_ROWS).copy()
        starts = np.ones(len(obs), np.bool_)
        batch = PolicyInput(obs, action_masks(obs, self.rules), np.zeros(len(obs)), starts)
        try:
            with kept_generators():
                answer = super()._run(lambda *given: (self._outputs(*given), None), batch, None)
        except AgentError as error:
            if self._takes_tensors is not None:  # it took the observations
                raise
            size = (
                f"It was given {self.observation!r} observations of {obs.shape[1]} values: "
                "observation= (--observation) and the rules decide that"
            )
            is_call = isinstance(error.__cause__, TypeError | NotImplementedError)
            raise AgentError(f"{error}. {_ITS_FORM if is_call else size}") from error.__cause__
        return Outputs(*answer[0])

    def _settle_output(self) -> str:
        if self.facts.output:
            return self.facts.output
        rows, output = self._probe.logits, None
        with contextlib.suppress(RuntimeError, TypeError, ValueError):  # playing names the fault
            output = proved_output(rows)
        if output is None and self._inner_output == "action_values":
            if not _facts_of(self.function):
                raise InputError(
                    f"agent {self.name!r} is built on a network of action values: "
                    "say what it gives with output='action_values' or output='logits'"
                )
            output = self._inner_output
        self.facts = replace(self.facts, output=output or "logits")
        return output or "logits"

    def _run(self, method: Method, batch: PolicyInput, state: Any, *more: Any) -> tuple[Any, Any]:
        self._settle_output()
        return super()._run(method, batch, state, *more)

    @property
    def gives_value(self) -> bool:  # type: ignore[override]
        return self._probe.value is not None

    @property
    def gives_probabilities(self) -> bool:  # type: ignore[override]
        """One that gives actions may have sampled them."""
        return self._settle_output() != "actions"

    def initial_state(self) -> State:
        """Asked for anew each turn, since it may be learnt."""
        parts = self._layout.flat(self.function.initial_state(1)) if self._layout else ()
        return tuple(np.array(detached(part)) for part in parts)

    def forward(self, batch: PolicyInput, state: State) -> Outputs:
        outputs = outputs_of(self._call(batch.obs, state), self.keeps_rows)
        if not self._layout:
            if outputs.value is not None and not _is_value(outputs.value, len(batch.draws)):
                raise ValueError(f"its second output is not a value for each game. {_ITS_FORM}")
            return outputs
        after = tuple(np.array(detached(part)) for part in self._layout.flat(outputs.state))
        if any(len(part) != len(batch.draws) for part in after):
            raise ValueError(f"expected a state for {len(batch.draws)} games")
        return outputs._replace(state=after)

    def to_onnx(self, path: PathLike) -> None:
        if not is_module(self.function):
            return super().to_onnx(path)
        from war_env.agents.adapters.onnx.export import export_module

        self.require_plain_input()
        output = self._settle_output()
        facts = replace(self.facts, rules=self.rules, observation=self.observation, output=output)
        options = {"masked": self.masked, "deterministic": self.deterministic}
        return export_module(self.function, facts, **options).save(path)

    def _call(self, obs: Array, state: State = ()) -> object:
        torch, layout = sys.modules.get("torch"), self._layout
        if torch is None:
            return self.function(obs, *([layout.nested(state)] if layout else []))
        modules, tensors, names_torch = _torch_parts(self.function)
        weights = itertools.chain(*(module.parameters() for module in modules), tensors)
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
                if part.training:  # not `eval()`, after which each part's own mode is lost
                    restore.callback(setattr, part, "training", True)
                    part.training = False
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


class ValueFunction(ModuleAgent):
    """A user's critic, which is called as their policy would be. It may give logits too."""

    def _settle_output(self) -> str:
        return "logits"

    def forward(self, batch: PolicyInput, state: State) -> Outputs:
        answer = self._call(batch.obs)
        return outputs_of(answer, False) if isinstance(answer, tuple) else Outputs(None, answer)


def _facts_of(layer: object) -> Facts | None:
    """Those that `to_torch` left on a module, or that its class's name tells, as in SB3."""
    if text := getattr(layer, "war_env_facts", None):
        return Facts.from_data(json.loads(text))
    return Facts(output="action_values") if type(layer).__name__ == "QNetwork" else None


def _is_value(output: Any, games: int) -> bool:
    return math.prod(getattr(output, "shape", None) or np.shape(output)) == games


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
        ends = torch.Tensor, ModuleType, type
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
        yield from (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values())
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # a variable that has no value yet
                yield cell.cell_contents
    elif isinstance(value, list | tuple | dict):
        if len(value) <= 64:  # an ensemble, not a data set
            yield from value.values() if isinstance(value, dict) else value
    elif is_module(value):  # `modules()` has its layers, but not those in a list or a global
        for part in value.modules():  # type: ignore[attr-defined]
            if not type(part).__module__.startswith("torch."):
                yield from (each for name, each in vars(part).items() if name[0] != "_")
                yield type(part).forward
    elif hasattr(value, "__dict__"):
        yield from (*vars(value).values(), *(vars(type(value)).values() if callable(value) else ()))
