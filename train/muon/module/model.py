"""A user's torch module as PPO's model."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, wait
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from war_env.agents.adapters.forward_pass import outputs_of
from war_env.agents.adapters.importing import import_attribute
from war_env.agents.adapters.recurrent import StateLayout, is_recurrent
from war_env.agents.generators import kept_generators
from war_env.engine.layout import observation_size
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import InputError
from war_env.train.muon.config import Config

Maker = Callable[[], nn.Module]
State = list[Tensor]  # with the games along each one's first axis; empty for a feed-forward module
Part = TypeVar("Part")
Result = TypeVar("Result")

_LOWEST_LOGIT = -1e9  # in place of a mask's -inf, whose entropy would be NaN


def new_module(name: str, source: str, rules: Rules, observation: str) -> nn.Module:
    make = import_attribute(source, "module")
    if isinstance(make, nn.Module):
        raise InputError(f"module {name} is an instance: name its class, so that a seed decides it")
    try:
        module = make(observation_size(rules, observation), rules.action_count)
    except Exception as error:
        raise InputError(
            f"module {name} is called with (observation_size, action_count), "
            f"and that raised {type(error).__name__}: {error}"
        ) from error
    if not isinstance(module, nn.Module):
        raise InputError(f"module {name} gives a {type(module).__name__}, not a torch.nn.Module")
    return module.float()


class Replica:
    """One thread's copy of the module."""

    def __init__(self, module: nn.Module, names: Sequence[str], config: Config) -> None:
        self.module, self.parameters = module, [*map(module.get_parameter, names)]
        self.device = next(module.parameters()).device
        self._layout = StateLayout.of(module) if is_recurrent(module) else None
        self._slots, self._bfloat16 = config.rules.action_count, config.precision == "bfloat16"
        self._outputs: list[Tensor] = []

    def load(self, weights: Tensor) -> None:
        """It copies, as views of a flat array would not survive cuDNN's `flatten_parameters`."""
        parts = torch.split(weights, [each.numel() for each in self.parameters])
        for parameter, part in zip(self.parameters, parts, strict=True):
            parameter.detach().copy_(part.view_as(parameter))

    def initial_state(self, games: int) -> State:
        module: Any = self.module
        leaves = self._layout.flat(module.initial_state(games)) if self._layout else []
        return [leaf.to(self.device) for leaf in leaves]

    def turn(self, obs: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        """The logits[game, slot], the values[game] and the next state."""
        layout, games = self._layout, len(obs)
        versions = [each._version for each in (obs, *state)]
        with torch.autocast(self.device.type, torch.bfloat16, self._bfloat16, cache_enabled=False):
            found = self.module(obs, layout.nested(state)) if layout else self.module(obs)
        if versions != [each._version for each in (obs, *state)]:  # the update reads them again
            raise ValueError("forward must not change its observation or its state in place")
        logits, values, after = outputs_of(found, bool(layout))
        if not (torch.is_tensor(logits) and torch.is_tensor(values)):
            raise ValueError(f"forward must return (logits, value{', state' if layout else ''})")
        if logits.shape != (games, self._slots) or values.shape not in ((games,), (games, 1)):
            raise ValueError(
                f"for {games} observations it must give logits of shape {(games, self._slots)} and "
                f"a value of shape {(games,)}, not {tuple(logits.shape)} and {tuple(values.shape)}"
            )
        return logits.float(), values.float().reshape(games), layout.flat(after) if layout else []

    def restarted(self, state: State, dones: Array) -> State:
        """The state, with the initial one for each game that has just ended."""
        if not (state and dones.any()):
            return state
        ended = torch.from_numpy(dones).to(self.device)
        return [
            torch.where(ended.view(-1, *[1] * (own.ndim - 1)), first, own)
            for first, own in zip(self.initial_state(len(dones)), state, strict=True)
        ]

    def forward(self, obs: Array, dones: Array, state: State) -> tuple[Array, Array]:
        """From sequences as [env, step] to logits[slot, sample] and values, in the same order."""
        logits, values = [], []
        for step, seen in enumerate(torch.from_numpy(obs).to(self.device).unbind(1)):
            state = self.restarted(state, dones[:, step - 1]) if step else state
            own_logits, own_values, state = self.turn(seen.contiguous(), state)
            logits.append(own_logits)
            values.append(own_values)
        self._outputs = [torch.stack(each, 1).flatten(0, 1) for each in (logits, values)]
        by_slot, flat = (each.detach().cpu().numpy() for each in self._outputs)
        return np.maximum(by_slot.T, _LOWEST_LOGIT, order="C"), flat

    def backward(self, by_logits: Array, by_values: Array) -> Tensor:
        """From the loss's gradient by the last outputs to that by the weights, flat."""
        outputs, self._outputs = self._outputs, []
        if not all(each.requires_grad for each in outputs):
            raise ValueError("its logits and its value must both depend on its parameters")
        given = [torch.from_numpy(each).to(self.device) for each in (by_logits.T, by_values)]
        found = torch.autograd.grad(outputs, self.parameters, given, materialize_grads=True)
        return torch.cat([each.to_dense().ravel() for each in found])


class ModuleModel:
    """`weights` and `gradient` are flat. On a CPU, each of two threads runs a replica.

    Torch's own threads are not used: they spin after each small product, and slow a busy machine.
    """

    def __init__(self, config: Config, make: Maker) -> None:
        device = torch.device(config.device)
        count = 2 if config.threads > 1 and device.type == "cpu" else 1
        # Built alike, and not copied: a copy's closures would still call the original's layers.
        copies = []
        for _ in range(count):
            with kept_generators():
                copies.append(make())
        module = make()
        for each in copies:
            each.load_state_dict(module.state_dict())
        hidden, rest = _muon_and_adam(module, config.rules.action_count)
        if not (names := hidden + rest):
            raise ValueError("it has no parameter that requires a gradient")
        spare = copies.pop().cpu().eval().requires_grad_(False)  # to be saved and exported
        self.spare = Replica(spare, names, config)
        self.replicas = [Replica(each.to(device), names, config) for each in (module, *copies)]
        parameters = self.replicas[0].parameters
        self.weights = torch.cat([each.detach().ravel() for each in parameters])
        self.gradient = torch.zeros_like(self.weights)
        sizes = [each.numel() for each in parameters]
        flat = (torch.split(each, sizes) for each in (self.weights, self.gradient))
        parts = zip(parameters, *flat, strict=True)
        self.hidden = [
            (weights.view(len(own), -1).T, gradient.view(len(own), -1).T)
            for own, weights, gradient in list(parts)[: len(hidden)]
        ]
        self._draws: dict[bool, bool] = {}  # whether it draws random numbers, in each mode

    def share(
        self,
        work: Callable[[Replica, Part], Result],
        parts: Sequence[Part],
        pool: Executor | None,
        training: bool,
    ) -> list[Result]:
        """Do one part or two, each with a replica that has the present weights."""
        for replica in self.replicas:
            self._update(replica, self.weights).train(training)
        jobs = list(zip(self.replicas, parts, strict=False))
        # Two threads that drew from torch's one generator, as dropout does, would not repeat.
        if pool and len(jobs) > 1 and not self._draws.get(training, True):
            other = pool.submit(work, *jobs[1])
            try:
                return [work(*jobs[0]), other.result()]
            finally:
                wait([other])
        before = torch.get_rng_state()
        results = [work(*job) for job in jobs]
        self._draws.setdefault(training, not torch.get_rng_state().equal(before))
        return results

    def module_with(self, weights: Tensor) -> nn.Module:
        """On the CPU, with the present buffers. The next call changes it."""
        return self._update(self.spare, weights)

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        for replica in (*self.replicas, self.spare):
            replica.module.load_state_dict(tensors)
        self.weights.copy_(torch.cat([each.detach().ravel() for each in self.spare.parameters]))

    def _update(self, replica: Replica, weights: Tensor) -> nn.Module:
        replica.load(weights)
        if replica is not (first := self.replicas[0]):
            for name, buffer in first.module.named_buffers():
                replica.module.get_buffer(name).detach().copy_(buffer.detach())
        return replica.module


def _muon_and_adam(module: nn.Module, slots: int) -> tuple[list[str], list[str]]:
    """The names of the parameters for each optimiser. Adam takes heads, tables and vectors."""
    tables = {id(each.weight) for each in module.modules() if isinstance(each, nn.Embedding)}
    hidden, rest = list[str](), list[str]()
    for name, own in sorted(module.named_parameters()):
        if own.requires_grad:
            is_wide = own.ndim > 1 and min(len(own), own[0].numel()) > slots + 1
            (hidden if is_wide and id(own) not in tables else rest).append(name)
    return hidden, rest
