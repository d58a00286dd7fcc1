"""Writing a torch module as an ONNX policy. Only an export imports this."""

import contextlib
import copy
import io
import logging
import re
import traceback
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn
from torch.jit import TracerWarning  # type: ignore[attr-defined]

from war_env.agents.adapters.forward_pass import (
    checked_logits,
    checked_values,
    outputs_of,
    sample_observations,
    softmax,
)
from war_env.agents.adapters.onnx.agent import EMPTY_SLOT
from war_env.agents.adapters.onnx.graph import STARTS
from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.adapters.recurrent import StateLayout, is_recurrent
from war_env.agents.base.facts import Facts
from war_env.agents.generators import kept_generators
from war_env.engine.encode import RANK_COUNT
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import InputError, require_extra

_OPSET = 18
_TRACED_ROWS = 7  # the check uses other numbers, to find a graph that kept this one
_CHECKED_ROWS, _CHECKED_TURNS = (1, 61), 4
_ROUNDING = 1e-3  # far above what float32 makes of the same sums in another order


def export_module(
    module: nn.Module, facts: Facts, *, masked: bool = False, deterministic: bool = False
) -> OnnxPolicy:
    """A module that `war_env.policy` takes, checked against its graph. It is left as it was.

    With `masked`, empty slots get no probability. Probabilities are written as their logarithms.
    """
    require_extra("onnx", "onnx", "onnxruntime", "onnxscript")
    rules = facts.rules
    assert rules, "the file records the game"
    obs = sample_observations(rules, facts.observation, max(_CHECKED_ROWS) * _CHECKED_TURNS)
    with kept_generators(), _quietly():
        with _blamed("it fails on a batch of observations"):
            turn = _Turn(_plain_copy(module), rules, masked, facts.output)
            example, outputs = turn.example(obs[:_TRACED_ROWS])
        output = "logits" if facts.output == "probabilities" else facts.output
        facts = replace(facts, output=output, value=facts.value if "value" in outputs else None)

        def exported(by: Any) -> OnnxPolicy:
            model = OnnxPolicy.recording(by(turn, example, outputs), facts, deterministic)
            _check(model, turn, obs)
            return model

        # Tracing takes a tenth of a second and torch.export several, but only that follows
        # such Python as `len(obs)`, and refuses a branch that a graph cannot hold.
        with contextlib.suppress(Exception):
            return exported(_traced)
        with _blamed("ONNX cannot hold it"):
            return exported(_captured)


class _Turn(nn.Module):
    """The graph: `obs[, episode_start, *state] -> logits[, value][, *state]`, with games first."""

    def __init__(self, module: nn.Module, rules: Rules, masked: bool, output: str | None) -> None:
        super().__init__()
        self.module, self.output, self.slots = module, output, rules.action_count
        self.masked_values = RANK_COUNT * rules.hand_size * (masked and output != "actions")
        self.layout = StateLayout.of(module) if is_recurrent(module) else None
        first = self.layout.flat(self.layout.example) if self.layout else []
        self.first = [part.detach().cpu().clone() for part in first]
        self.eval()

    def example(self, obs: Array) -> tuple[dict[str, Tensor], list[str]]:
        """The inputs of a first turn and the names of the outputs, once those are checked."""
        inputs = {"obs": torch.tensor(obs)}
        state = {f"state_{index}": part[[0] * len(obs)] for index, part in enumerate(self.first)}
        given = [self.layout.nested(part.clone() for part in state.values())] if self.layout else []
        with torch.no_grad():
            found = outputs_of(self.module(inputs["obs"].clone(), *given), bool(self.layout))
        outputs = ["actions" if self.output == "actions" else "logits"]
        if self.output != "actions":
            softmax(checked_logits(found[0], (len(obs), self.slots)))
        if found.value is not None:
            checked_values(found.value, len(obs))
            outputs.append("value")
        if self.layout:
            self.layout.flat(found.state)
            inputs |= {STARTS: torch.arange(len(obs)) % 2 == 0, **state}
        return inputs, outputs + [f"next_{name}" for name in state]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        obs, given = inputs[0], []
        if self.layout:
            parts = zip(self.first, inputs[2:], strict=True)
            starts = (inputs[1].reshape(-1, *[1] * (first.dim() - 1)) for first in self.first)
            given = [self.layout.nested(torch.where(next(starts), *part) for part in parts)]
        logits, value, state = outputs_of(self.module(obs.clone(), *given), bool(self.layout))
        if self.output == "probabilities":
            logits = logits.clamp(min=1e-37).log()
        if self.masked_values:
            logits = logits.masked_fill(obs[:, : self.masked_values : RANK_COUNT] < 0.5, EMPTY_SLOT)
        values = [] if value is None else [value.reshape(-1)]
        return logits, *values, *(self.layout.turned(state) if self.layout else ())


def _traced(turn: _Turn, inputs: dict[str, Tensor], outputs: list[str]) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings(record=True) as doubts:
        warnings.filterwarnings("always", category=TracerWarning, module=r"(?!torch\.)")
        torch.onnx.export(
            turn,
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {0: "games"} for name in (*inputs, *outputs)},
            opset_version=_OPSET,
            dynamo=False,
        )
    if doubts:
        raise ValueError(doubts[0].message)
    return file.getvalue()


def _captured(turn: _Turn, inputs: dict[str, Tensor], outputs: list[str]) -> bytes:
    from torch._dynamo import config  # which takes a second

    with mock.patch.object(config, "allow_rnn", True):  # or it refuses nn.GRU and nn.LSTM
        program = torch.onnx.export(
            turn,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=(tuple({0: torch.export.Dim.DYNAMIC} for _ in inputs),),
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program, "this exporter returns one"
    model = program.model_proto
    for part in (model.graph, *model.graph.node):
        del part.metadata_props[:]  # they quote the user's source and its paths
    return bytes(model.SerializeToString())


def _check(model: OnnxPolicy, turn: _Turn, obs: Array) -> None:
    for count in _CHECKED_ROWS:
        state = tuple(part.repeat(count, 0) for part in model.graph.zero_state())
        for step in range(_CHECKED_TURNS):
            rows, starts = obs[step::_CHECKED_TURNS][:count], np.full(count, step == 0)
            with torch.no_grad():
                own = turn(*map(torch.tensor, [rows, starts, *state] if state else [rows]))
            heads, state = model.graph.run(model.graph.heads, rows, np.empty(0), starts, state)
            found, wanted = [*heads.values(), *state], [part.numpy() for part in own]
            if turn.output != "actions":
                found[0], wanted[0] = softmax(found[0]), softmax(wanted[0])
            for exported, original in zip(found, wanted, strict=True):
                if not np.allclose(exported, original, _ROUNDING, _ROUNDING):
                    raise ValueError(
                        "its graph answers otherwise than it does. In eval mode, forward must "
                        "give finite numbers, draw no random ones, and keep nothing but its state"
                    )


def _plain_copy(module: nn.Module) -> nn.Module:
    """On the CPU and in float32."""
    held = (value for part in module.modules() for value in vars(part).values())
    # Such as attention weights kept from the last batch, which torch refuses to copy.
    results = {id(each): each.detach() for each in held if getattr(each, "grad_fn", None)}
    return copy.deepcopy(module, results).to("cpu", torch.float32)


@contextlib.contextmanager
def _blamed(fault: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause: BaseException = error
        while type(cause).__module__.startswith("torch.onnx") and cause.__cause__:
            cause = cause.__cause__  # the exporter's own words are a page of general advice
        words = re.split(r"\n\s*\n", str(cause).strip())[0]
        lines = [
            f" (at {frame.filename}:{frame.lineno})"
            for frame in traceback.extract_tb(cause.__traceback__)
            if frame.name == "forward"
            and not frame.filename.startswith((__file__, *torch.__path__))
        ]
        raise InputError(
            f"the module cannot be exported, because {fault}{lines[-1] if lines else ''}: "
            f"{type(cause).__name__}: {words:.600}"
        ) from error


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporters warn, log, and print the graph that they could not finish."""
    with warnings.catch_warnings(), contextlib.ExitStack() as restore:
        warnings.simplefilter("ignore")
        restore.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        restore.enter_context(contextlib.redirect_stderr(io.StringIO()))
        # It prints from C++, whatever `verbose` says.
        restore.enter_context(mock.patch.object(torch._C, "_jit_onnx_log", create=True))
        yield
