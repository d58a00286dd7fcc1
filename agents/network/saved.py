"""A trained network that plays without torch, and its file format."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, BinaryIO

import numpy as np

from war_env.agents.archives import opened_agent, write_agent
from war_env.agents.base import Facts, ValueMeaning
from war_env.agents.inputs import Inputs
from war_env.agents.network.forward import ACTIVATIONS, HEADS, Layer
from war_env.engine.layout import observation_kind
from war_env.engine.rules import MAX_HAND, Rules
from war_env.engine.state import Array
from war_env.errors import InputError, one_of
from war_env.files import PathLike, atomic_write
from war_env.formats import AGENT

MAX_LAYERS = 128
MAX_LAYER_WIDTH = 65_536


def check_size(widths: Sequence[int]) -> None:
    if len(widths) > MAX_LAYERS or max(widths) > MAX_LAYER_WIDTH:
        raise InputError(
            f"a saved agent has at most {MAX_LAYERS} layers of {MAX_LAYER_WIDTH:,} units, "
            "the last included: use smaller layers"
        )


@dataclass(frozen=True, eq=False)
class Critic:
    """ReLU layers from a policy's observation to the discounted reward that is still to come.

    Args:
        dense: each layer's `(weights[inputs, outputs], biases)`. The last has one output.
        reward: "lead" or "outcome".
        gamma: the discount.
        opponents: whom the policy met while the critic was fitted.
    """

    dense: tuple[Layer, ...]
    reward: str
    gamma: float
    opponents: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        ValueMeaning(self.reward, self.gamma)  # checks them
        if Network(self.dense, "ReLU", "greedy").action_count != 1:
            raise InputError("a critic's last layer has one output")

    @property
    def layers(self) -> tuple[int, ...]:
        """The widths of the hidden layers."""
        return _hidden_widths(self.dense)

    def about(self) -> dict[str, Any]:
        return vars(self) | {"dense": len(self.dense)}

    @classmethod
    def read(cls, about: Any, arrays: Any) -> "Critic":
        dense = _layers(arrays, "critic", about["dense"])
        return cls(dense, about["reward"], about["gamma"], tuple(about["opponents"]))


@dataclass(frozen=True, eq=False)
class Network:
    """LSTM layers, if any, then dense layers.

    Args:
        dense: each layer's `(weights[inputs, outputs], biases)`.
        activation: the name of torch's class, such as "ReLU". It follows all but the last layer.
        head: "softmax", "masked" (over the slots that hold a card) or "greedy".
        critic: a `Critic` that takes the same input, which gives its agent a `value`.
        trained_against: the names of its opponents in training, where those are known.
    """

    dense: tuple[Layer, ...]
    activation: str
    head: str
    lstm: tuple[Layer, ...] = ()  # over [input, hidden]; gates in torch's order
    rules: Rules | None = None  # what it was trained on, where that is known
    inputs: Inputs | None = None  # by default, the one observation that is as wide as its input
    critic: Critic | None = None
    trained_against: tuple[str, ...] = ()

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
        if self.critic and len(self.critic.dense[0][0]) != self.input_size:
            raise InputError("the critic does not take the policy's input")

    @property
    def layers(self) -> tuple[int, ...]:
        """The widths of the hidden dense layers."""
        return _hidden_widths(self.dense)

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

    @property
    def content(self) -> bytes:
        """The policy's weights, by which two networks are told apart."""
        return b"".join(part.tobytes() for layer in (*self.lstm, *self.dense) for part in layer)

    @property
    def facts(self) -> Facts:
        critic = self.critic
        return Facts(
            self.rules,
            self.inputs.observation if self.inputs else None,
            "action_values" if self.head == "greedy" else "logits",
            ValueMeaning(critic.reward, critic.gamma) if critic else None,
            tuple(dict.fromkeys((*self.trained_against, *(critic.opponents if critic else ())))),
        )

    def recur(self, values: Array, state: Any, starts: Array) -> tuple[Array, Any]:
        """The LSTM's output, and its (hidden, cell), each [layer, row, unit] as in SB3."""
        if state is None:
            shape = (2, len(self.lstm), len(values), len(self.lstm[0][1]) // 4)
            state = np.zeros(shape, np.float32)
        hidden, cell = (part * ~starts[:, None] for part in state)
        for index, (weights, biases) in enumerate(self.lstm):
            gates = np.concatenate([values, hidden[index]], 1) @ weights + biases
            input_gate, forget, candidate, output = np.split(gates, 4, 1)
            cell[index] = _sigmoid(forget) * cell[index] + _sigmoid(input_gate) * np.tanh(candidate)
            values = hidden[index] = _sigmoid(output) * np.tanh(cell[index])
        return values, (hidden, cell)

    def save(self, path: PathLike) -> None:
        with atomic_write(path) as file:
            self.write(file)

    def write(self, file: BinaryIO) -> None:
        about = {
            "rules": self.rules and asdict(self.rules),
            "observation": self.observation,
            "frames": self.inputs.frames if self.inputs else 1,
            "keys": self.inputs.keys if self.inputs else (),
            "activation": self.activation,
            "head": self.head,
            "dense": len(self.dense),
            "lstm": len(self.lstm),
            "critic": self.critic and self.critic.about(),
            "trained_against": self.trained_against,
        }
        arrays: dict[str, Any] = {}
        critic = self.critic.dense if self.critic else ()
        for kind, layers in (("dense", self.dense), ("lstm", self.lstm), ("critic", critic)):
            for index, (weights, biases) in enumerate(layers):
                arrays[f"{kind}_{index}_weights"] = weights
                arrays[f"{kind}_{index}_biases"] = biases
        write_agent(file, AGENT, about, **arrays)

    @classmethod
    def load(cls, source: PathLike | BinaryIO) -> "Network":
        with opened_agent(source, AGENT) as (about, arrays):
            rules = None if about["rules"] is None else Rules().changed(about["rules"])
            inputs = None
            if observation := about.get("observation"):  # the first release did not record it
                inputs = Inputs(observation, about.get("frames", 1), tuple(about.get("keys", ())))
            dense, lstm = (_layers(arrays, kind, about[kind]) for kind in ("dense", "lstm"))
            critic = Critic.read(about["critic"], arrays) if about.get("critic") else None
            met = tuple(map(str, about.get("trained_against", ())))
            return cls(dense, about["activation"], about["head"], lstm, rules, inputs, critic, met)


def _sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values)  # unlike exp, this cannot overflow


def _layers(arrays: Any, kind: str, count: int) -> tuple[Layer, ...]:
    names = (f"{kind}_{index}" for index in range(count))
    return tuple((arrays[f"{name}_weights"], arrays[f"{name}_biases"]) for name in names)


def _hidden_widths(layers: Sequence[Layer]) -> tuple[int, ...]:
    return tuple(len(biases) for _, biases in layers[:-1])


def hands_for(action_count: int) -> list[Rules]:
    """Rules for each hand size that has this many actions."""
    hands = (Rules(hand_size=size) for size in range(MAX_HAND + 1))
    return [rules for rules in hands if rules.action_count == action_count]
