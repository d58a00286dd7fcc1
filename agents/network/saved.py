"""A trained network that plays without torch, and its file format."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, BinaryIO, cast

import numpy as np

from war_env.agents.archives import check_archive
from war_env.agents.inputs import Inputs, hands_for
from war_env.agents.network.forward import HEADS, Layer
from war_env.engine.observation.spec import observation_kind
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import InputError, one_of
from war_env.files import PathLike, atomic_write
from war_env.version import VERSION

FORMAT = 1
MAX_LAYERS = 128
MAX_LAYER_WIDTH = 65_536


def check_size(widths: Sequence[int]) -> None:
    if len(widths) > MAX_LAYERS or max(widths) > MAX_LAYER_WIDTH:
        raise InputError(
            f"a saved agent has at most {MAX_LAYERS} layers of {MAX_LAYER_WIDTH:,} units, "
            "the last included: use smaller layers"
        )


def _sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values)  # unlike exp, this cannot overflow


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "ReLU": lambda values: np.maximum(values, 0),
    "Tanh": np.tanh,
    "ELU": lambda values: np.maximum(values, 0) + np.expm1(np.minimum(values, 0)),
    "LeakyReLU": lambda values: np.maximum(values, 0.01 * values),
    "SiLU": lambda values: values * _sigmoid(values),
    "Sigmoid": _sigmoid,
}


@dataclass(frozen=True, eq=False)
class Network:
    """LSTM layers, if any, then dense layers. The head says what the last layer's outputs are."""

    dense: tuple[Layer, ...]
    activation: str
    head: str
    lstm: tuple[Layer, ...] = ()  # over [input, hidden]; gates in torch's order
    rules: Rules | None = None  # what it was trained on, where that is known
    inputs: Inputs | None = None  # by default, the one observation that is as wide as its input

    def __post_init__(self) -> None:
        one_of("the activation", self.activation, ACTIVATIONS)
        one_of("the head", self.head, HEADS)
        if not self.dense:
            raise InputError("a network needs a dense layer")
        check_size([max(weights.shape, default=0) for weights, _ in (*self.lstm, *self.dense)])
        width = self.input_size
        for index, (weights, biases) in enumerate((*self.lstm, *self.dense)):
            hidden = len(biases) // 4 if index < len(self.lstm) else 0
            if weights.shape != (width + hidden, *biases.shape):
                raise InputError(f"layer {index} does not fit the layer before it")
            if not (np.isfinite(weights).all() and np.isfinite(biases).all()):
                raise InputError(f"layer {index} has weights that are not finite")
            width = hidden or len(biases)

    @property
    def input_size(self) -> int:
        if self.lstm:
            return len(self.lstm[0][0]) - len(self.lstm[0][1]) // 4
        return len(self.dense[0][0])

    @property
    def action_count(self) -> int:
        return len(self.dense[-1][1])

    @property
    def observation(self) -> str | None:
        """The kind that it takes, or None if it fits no hand size."""
        if self.inputs:
            return self.inputs.observation
        kinds = (observation_kind(self.input_size, rules) for rules in hands_for(self.action_count))
        return next(filter(None, kinds), None)

    def forward(self, obs: Array, state: Any, starts: Array) -> tuple[Array, Any]:
        """The outputs, and the LSTM's (hidden, cell), each [layer, row, unit] as in SB3."""
        values = obs
        if self.lstm:
            values, state = self.recur(obs, state, starts)
        for weights, biases in self.dense[:-1]:
            values = ACTIVATIONS[self.activation](values @ weights + biases)
        return values @ self.dense[-1][0] + self.dense[-1][1], state

    def recur(self, values: Array, state: Any, starts: Array) -> tuple[Array, Any]:
        if state is None:
            shape = (2, len(self.lstm), len(values), len(self.lstm[0][1]) // 4)
            state = np.zeros(shape, np.float32)
        hidden, cell = (part * ~starts[:, None] for part in state)
        for index, (weights, biases) in enumerate(self.lstm):
            gates = np.concatenate([values, hidden[index]], 1) @ weights + biases
            admit, keep, news, emit = np.split(gates, 4, 1)
            cell[index] = _sigmoid(keep) * cell[index] + _sigmoid(admit) * np.tanh(news)
            values = hidden[index] = _sigmoid(emit) * np.tanh(cell[index])
        return values, (hidden, cell)

    def save(self, path: PathLike) -> None:
        with atomic_write(path) as file:
            self.write(file)

    def write(self, file: BinaryIO) -> None:
        about = {
            "format": FORMAT,
            "version": VERSION,
            "rules": self.rules and asdict(self.rules),
            "observation": self.observation,
            "frames": self.inputs.frames if self.inputs else 1,
            "keys": self.inputs.keys if self.inputs else (),
            "activation": self.activation,
            "head": self.head,
            "dense": len(self.dense),
            "lstm": len(self.lstm),
        }
        arrays: dict[str, Any] = {"about": np.array(json.dumps(about))}
        for kind, layers in (("dense", self.dense), ("lstm", self.lstm)):
            for index, (weights, biases) in enumerate(layers):
                arrays[f"{kind}_{index}_weights"] = weights
                arrays[f"{kind}_{index}_biases"] = biases
        np.savez(file, **arrays)

    @classmethod
    def load(cls, source: PathLike | BinaryIO) -> "Network":
        check_archive(source)
        try:
            # Not np.load, which calls any other file a pickle. NpzFile takes paths too.
            with np.lib.npyio.NpzFile(cast(BinaryIO, source), allow_pickle=False) as arrays:
                return cls._from_arrays(arrays)
        except InputError as error:
            raise InputError(f"cannot load {source}: {error}") from None
        except Exception as error:  # a damaged archive can raise nearly anything
            raise InputError(f"{source} is not a whole saved agent: {error}") from error

    @classmethod
    def _from_arrays(cls, arrays: Any) -> "Network":
        about = json.loads(str(arrays["about"]))
        if about["format"] != FORMAT:
            raise InputError(
                f"it has format {about['format']} and this release reads format {FORMAT}: "
                "upgrade war-env"
            )

        def layers(kind: str) -> tuple[Layer, ...]:
            return tuple(
                (arrays[f"{kind}_{index}_weights"], arrays[f"{kind}_{index}_biases"])
                for index in range(about[kind])
            )

        rules = None if about["rules"] is None else Rules().changed(about["rules"])
        inputs = None
        if kind := about.get("observation"):  # the first release did not record it
            inputs = Inputs(kind, about.get("frames", 1), tuple(about.get("keys", ())))
        return cls(
            layers("dense"), about["activation"], about["head"], layers("lstm"), rules, inputs
        )
