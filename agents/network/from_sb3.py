"""NumPy copies of Stable-Baselines3's stock policies, from a zip or from memory."""

import base64
import io
import json
import pickle
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from war_env.agents.archives import MAX_UNPACKED_BYTES, check_archive, read_member
from war_env.agents.inputs import SPACE_KIND, Inputs, describe_space, inputs_of
from war_env.agents.network.forward import ACTIVATIONS, Layer
from war_env.agents.network.saved import Network, hands_for
from war_env.engine.rules import Rules
from war_env.errors import InputError, refused_as, require_extra

_LOAD_IT_YOURSELF = "load it with its algorithm's load(), and pass the model or module:attribute"
_PLAIN_EXTRACTORS = [
    f"<class 'stable_baselines3.common.torch_layers.{name}Extractor'>"
    for name in ("Flatten", "Combined")
]
_PLAIN_POLICIES = {  # the head that each has, and its default activation
    "stable_baselines3.common.policies": ("softmax", "Tanh"),
    "stable_baselines3.dqn.policies": ("greedy", "ReLU"),
    "sb3_contrib.common.maskable.policies": ("masked", "Tanh"),
    "sb3_contrib.common.recurrent.policies": ("softmax", "Tanh"),
}
_PLAIN_WEIGHTS = re.compile(
    r"((mlp_extractor\.policy_net|q_net\.q_net)\.\d*[02468]|action_net)\.(weight|bias)"
    r"|lstm_actor\.(weight|bias)_[ih]h_l\d+"
    r"|(mlp_extractor\.value_net|value_net|q_net_target|lstm_critic|critic|log_std)\b.*"
)


def network_from_zip(path: Path) -> Network:
    """Read the policy's weights alone: SB3's own `load` unpickles, which can run code."""
    check_archive(path)
    with refused_as(f"{path} is not a whole Stable-Baselines3 zip"):
        with zipfile.ZipFile(path) as archive:
            data = json.loads(read_member(archive, "data"))
            module, options = data["policy_class"]["__module__"], data["policy_kwargs"]
            # Other libraries, such as SBX, keep their weights in other members.
            stored = read_member(archive, "policy.pth") if module in _PLAIN_POLICIES else b""
        head, activation = _PLAIN_POLICIES.get(module, (None, None))
        if "activation_fn" in options:
            activation = _torch_activation(options["activation_fn"])
        extractor = options.get("features_extractor_class", _PLAIN_EXTRACTORS[0])
        plain_lstm = set(options.get("lstm_kwargs") or ()) <= {"dropout"}
        discrete = data["action_space"][":type:"].endswith(".Discrete'>")
        action_count = int(data["action_space"]["n"]) if discrete else 0
    known = activation in ACTIVATIONS and extractor in _PLAIN_EXTRACTORS and plain_lstm
    if not (head and activation and known):
        raise InputError(f"{path} has a custom policy, from {module}: {_LOAD_IT_YOURSELF}")
    weights = _weights_in(stored, path)
    if not discrete:
        raise InputError(f"the spaces of {path} do not fit: its actions are not discrete")
    inputs = None
    if (space := _stored_value(data, "observation_space")) is not None:
        last_obs = _stored_value(data, "_last_obs")
        forms = (inputs_of(space, rules, last_obs) for rules in hands_for(action_count))
        if (inputs := next(filter(None, forms), None)) is None:
            raise InputError(f"the spaces of {path} do not fit: {describe_space(space)}")
    try:
        return _network(weights, head, activation, None, inputs)
    except (AttributeError, LookupError, InputError) as error:
        raise InputError(
            f"{path} does not hold the weights of a plain policy ({error}): {_LOAD_IT_YOURSELF}"
        ) from error


def network_from_policy(policy: Any, rules: Rules, observation: str | None = None) -> Network:
    """A frozen copy of one of SB3's plain MLP or LSTM policies."""
    policy = getattr(policy, "_orig_mod", policy)  # as torch.compile wraps it
    head, _ = _PLAIN_POLICIES.get(type(policy).__module__, (None, None))
    activation = head and _torch_activation(policy.activation_fn)
    if not head or not activation or str(policy.features_extractor_class) not in _PLAIN_EXTRACTORS:
        raise InputError("a custom policy cannot be copied into a NumPy network")
    inputs = inputs_of(policy.observation_space, rules, declared=observation)
    return _network(policy.state_dict(), head, activation, rules, inputs)


def _weights_in(stored: bytes, path: Path) -> Mapping[str, Any]:
    check_archive(io.BytesIO(stored), path)
    require_extra("train", "torch")
    import torch

    try:
        weights: Mapping[str, Any] = torch.load(io.BytesIO(stored), "cpu", weights_only=True)
        spread = sum(tensor.numel() * tensor.element_size() for tensor in weights.values())
    except Exception as error:
        raise InputError(f"{path} does not hold plain weights") from error
    if spread > max(MAX_UNPACKED_BYTES, 4 * len(stored)):  # tensors can share their memory
        raise InputError(f"the weights in {path} would inflate to {spread // 2**20:,} MiB")
    return weights


def _torch_activation(layer: object) -> str | None:
    """The name of one of torch's own activations, given as a class or as a zip spells it."""
    named = re.fullmatch(r"<class 'torch\.nn\.modules\.activation\.(\w+)'>", str(layer))
    return named[1] if named else None


def _network(
    tensors: Mapping[str, Any],
    head: str,
    activation: str,
    rules: Rules | None,
    inputs: Inputs | None,
) -> Network:
    arrays = {
        name.replace("_orig_mod.", ""): tensor.detach().cpu().float().numpy()
        for name, tensor in tensors.items()
    }
    if added := [name for name in arrays if not _PLAIN_WEIGHTS.fullmatch(name)]:
        raise InputError(f"a custom policy has {added[0]!r}, which no stock one does")

    def dense(prefix: str) -> list[Layer]:
        return [
            (values.T.copy(), arrays[name.removesuffix("weight") + "bias"].copy())
            for name, values in arrays.items()
            if name.startswith(prefix) and name.endswith(".weight")
        ]

    def lstm(layer: str) -> Layer:
        weights = [arrays[f"lstm_actor.weight_{part}_{layer}"].T for part in ("ih", "hh")]
        biases = [arrays[f"lstm_actor.bias_{part}_{layer}"] for part in ("ih", "hh")]
        return np.concatenate(weights), biases[0] + biases[1]

    layers = dense("q_net.") + dense("mlp_extractor.policy_net.") + dense("action_net.")
    depth = sum(name.startswith("lstm_actor.weight_ih") for name in arrays)
    recurrent = tuple(lstm(f"l{index}") for index in range(depth))
    return Network(tuple(layers), activation, head, recurrent, rules, inputs)


class _Placeholder:
    """Stands in for each class and function that a pickle names, and keeps what it is given."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _PlaceholderUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return dict if name == "OrderedDict" else _Placeholder


def _stored_value(data: Mapping[str, Any], name: str) -> Any:
    """A zip's space or batch, read without importing or calling anything. None if unreadable."""
    try:
        return _rebuilt(
            _PlaceholderUnpickler(io.BytesIO(base64.b64decode(data[name][":serialized:"]))).load()
        )
    except Exception:  # the weights alone then tell what they can
        return None


def _rebuilt(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rebuilt(each) for key, each in value.items()}
    if isinstance(space := value.state, dict):
        low = _rebuilt(space["low"]) if "low" in space else 0
        parts = _rebuilt(space["spaces"]) if "spaces" in space else None
        named = {SPACE_KIND: space.get(SPACE_KIND)}
        return SimpleNamespace(shape=space["_shape"], low=low, spaces=parts, **named)
    if value.state is None:  # the two ways in which NumPy pickles an array
        values, kind, shape, order = value.arguments[:4]
    else:
        _, shape, kind, is_fortran, values = value.state
        order = "F" if is_fortran else "C"
    return np.frombuffer(values, kind.arguments[0]).reshape(shape, order=order)
