"""A user's torch module as PPO's model."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, wait
from typing import Any, TypeVar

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

_HOOKS = {"loss": ["batch"], "critic": ["obs", "full_state"], "after_update": ["steps"]}


def new_module(
    name: str, source: str, rules: Rules, observation: str, arguments: Mapping[str, Any]
) -> nn.Module:
    make = import_attribute(source, "module")
    if isinstance(make, nn.Module):
        raise InputError(f"module {name} is an instance: name its class, so that a seed decides it")
    try:
        module = make(observation_size(rules, observation), rules.action_count, **arguments)
    except Exception as error:
        listed = ", ".join(["observation_size", "action_count", *arguments])
        raise InputError(
            f"module {name} is called with ({listed}), "
            f"and that raised {type(error).__name__}: {error}"
        ) from error
    for key, parameter in inspect.signature(make).parameters.items():
        if isinstance(parameter.default, int | float) and isinstance(arguments.get(key), str):
            raise InputError(f"module.{key} takes a value like {parameter.default}, not text")
    if not isinstance(module, nn.Module):
        raise InputError(f"module {name} gives a {type(module).__name__}, not a torch.nn.Module")
    return module.float()


def _hook(module: nn.Module, name: str) -> Any:
    """The method of this name, if any. A layer, as in `self.critic = nn.Linear(...)`, is none."""
    found, arguments = getattr(module, name, None), _HOOKS[name]
    if isinstance(found, nn.Module):
        return found if list(inspect.signature(found.forward).parameters) == arguments else None
    try:
        return found if callable(found) and inspect.signature(found).bind(*arguments) else None
    except TypeError:
        call = f"{name}({', '.join(arguments)})"
        raise ValueError(f"training calls {call}: take those arguments, or rename it") from None


class Replica:
    """One thread's copy of the module."""

    def __init__(self, module: nn.Module, names: Sequence[str], config: Config) -> None:
        self.module, self.parameters = module, [*map(module.get_parameter, names)]
        self.device = next(module.parameters()).device
        self._layout = StateLayout.of(module) if is_recurrent(module) else None
        self._slots, self._bfloat16 = config.rules.action_count, config.precision == "bfloat16"
        self.loss, self.critic, self.after_update = (_hook(module, name) for name in _HOOKS)

    def initial_state(self, games: int) -> State:
        module: Any = self.module
        leaves = self._layout.flat(module.initial_state(games)) if self._layout else []
        return [leaf.to(self.device) for leaf in leaves]

    def tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def turn(
        self, obs: Tensor, state: State, full_state: Callable[[], Array]
    ) -> tuple[Tensor, Tensor, State]:
        """The logits[game, slot], the values[game] and the next state."""
        layout, games = self._layout, len(obs)
        versions = [each._version for each in (obs, *state)]
        with self.autocast():
            found = self.module(obs, layout.nested(state)) if layout else self.module(obs)
            logits, values, after = outputs_of(found, bool(layout))
            if self.critic:
                values = self.critic(obs, self.tensor(full_state()))
            elif values is None:
                raise ValueError(f"forward must return (logits, value{', state' * bool(layout)})")
        if versions != [each._version for each in (obs, *state)]:  # the update reads them again
            raise ValueError("it must not change its observation or its state in place")
        logits = shaped(logits, "forward must give logits", (games, self._slots))
        wanted = f"{'critic' if self.critic else 'forward'} must give a value"
        return logits, shaped(values, wanted, (games,)), layout.flat(after) if layout else []

    def restarted(self, state: State, dones: Array) -> State:
        """The state, with the initial one for each game that has just ended."""
        if not (state and dones.any()):
            return state
        ended = self.tensor(dones)
        return [
            torch.where(ended.view(-1, *[1] * (own.ndim - 1)), first, own)
            for first, own in zip(self.initial_state(len(dones)), state, strict=True)
        ]

    def unrolled(
        self, obs: Array, dones: Array, state: State, full_state: Callable[[], Array]
    ) -> list[Tensor]:
        """From sequences as [env, step] to the logits and the values, with the same axes."""
        turns = []
        for step, seen in enumerate(self.tensor(obs).unbind(1)):
            state = self.restarted(state, dones[:, step - 1]) if step else state
            *outputs, state = self.turn(seen.contiguous(), state, lambda: full_state()[:, step])  # noqa: B023
            turns.append(outputs)
        return [torch.stack(each, 1) for each in zip(*turns, strict=True)]

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self._bfloat16, cache_enabled=False)


def shaped(found: Any, wanted: str, shape: tuple[int, ...]) -> Tensor:
    if not isinstance(found, Tensor) or found.shape not in (shape, (*shape, 1)):
        given = tuple(found.shape) if isinstance(found, Tensor) else f"a {type(found).__name__}"
        raise InputError(f"{wanted} of shape {shape}, not {given}")
    return found.float().reshape(shape)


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

    @torch.no_grad()
    def after_update(self, steps: int) -> dict[str, Tensor]:
        """Call the hook on one replica, and return the `state_dict` that it leaves."""
        module = self._update(self.replicas[0], self.weights).eval()
        before = _attributes(module)
        self.replicas[0].after_update(steps)
        for name, value in _attributes(module).items():
            if value is not before.get(name):
                raise InputError(
                    f"after_update sets self.{name}, which a checkpoint would not keep: "
                    "change only buffers and parameters, in place"
                )
        return {name: each.cpu() for name, each in module.state_dict().items()}

    def module_with(self, weights: Tensor) -> nn.Module:
        """On the CPU, with the present buffers. The next call changes it."""
        return self._update(self.spare, weights)

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        for replica in (*self.replicas, self.spare):
            replica.module.load_state_dict(tensors)
        self.weights.copy_(torch.cat([each.detach().ravel() for each in self.spare.parameters]))

    def _update(self, replica: Replica, weights: Tensor) -> nn.Module:
        """Give it these weights, with the first replica's buffers and frozen parameters."""
        modules = replica.module, self.replicas[0].module
        for own, first in zip(*([*m.parameters(), *m.buffers()] for m in modules), strict=True):
            own.detach().copy_(first.detach())
        # By copying, as views of a flat array would not survive cuDNN's `flatten_parameters`.
        parts = torch.split(weights, [each.numel() for each in replica.parameters])
        for parameter, part in zip(replica.parameters, parts, strict=True):
            parameter.detach().copy_(part.view_as(parameter))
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


def _attributes(module: nn.Module) -> dict[str, object]:
    """What `after_update` may not replace: trained parameters, and whatever is not saved."""
    return {
        f"{path}.{name}".lstrip("."): value
        for path, layer in module.named_modules()
        for name, value in vars(layer).items()
        if not name.startswith(("_", "training"))
    } | {name: each for name, each in module.named_parameters() if each.requires_grad}
