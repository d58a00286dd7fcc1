"""Stable-Baselines3's models as agents. Importing this does not import torch."""

import inspect
import io
import json
import pickle
import re
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from war_env.agents.base import Given, PolicyAgent
from war_env.agents.inputs import Normalizer as Normalizer
from war_env.agents.network import ACTIVATIONS, Layer, Network
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import InputError, require_extra

_LOAD_IT_YOURSELF = "load it with its algorithm's load(), and pass the model or module:attribute"
_PLAIN_EXTRACTOR = "<class 'stable_baselines3.common.torch_layers.FlattenExtractor'>"
_PLAIN_POLICIES = {  # the head that each has, and its default activation
    "stable_baselines3.common.policies": ("softmax", "Tanh"),
    "stable_baselines3.dqn.policies": ("greedy", "ReLU"),
    "sb3_contrib.common.maskable.policies": ("masked", "Tanh"),
    "sb3_contrib.common.recurrent.policies": ("softmax", "Tanh"),
}


def network_from_zip(path: Path) -> Network:
    """Read the policy's weights alone: SB3's own `load` unpickles, which can run code."""
    try:
        with zipfile.ZipFile(path) as archive:
            data = json.loads(archive.read("data"))
            stored = archive.read("policy.pth")
        module, options = data["policy_class"]["__module__"], data["policy_kwargs"]
        head, activation = _PLAIN_POLICIES.get(module, (None, None))
        if "activation_fn" in options:
            activation = _torch_activation(options["activation_fn"])
        discrete = "n" in data["action_space"]
    except Exception as error:  # a damaged archive can raise nearly anything
        raise InputError(f"{path} is not a whole Stable-Baselines3 zip: {error}") from error
    require_extra("train", "torch")
    import torch

    try:
        weights = torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
    except Exception as error:
        raise InputError(f"{path} does not hold plain weights") from error
    extractor = options.get("features_extractor_class", _PLAIN_EXTRACTOR)
    if head is None or activation not in ACTIVATIONS or extractor != _PLAIN_EXTRACTOR:
        raise InputError(f"{path} has a custom policy: {_LOAD_IT_YOURSELF}")
    if not discrete:
        raise InputError(f"the spaces of {path} do not fit: its actions are not discrete")
    try:
        return _network(weights, head, activation, None)
    except (AttributeError, LookupError, InputError) as error:
        raise InputError(f"{path} does not hold the weights of a plain policy: {error}") from error


def network_from_policy(policy: Any, rules: Rules) -> Network:
    """A frozen copy of one of SB3's plain MLP or LSTM policies."""
    head, _ = _PLAIN_POLICIES.get(type(policy).__module__, (None, None))
    activation = head and _torch_activation(policy.activation_fn)
    if not head or not activation or str(policy.features_extractor_class) != _PLAIN_EXTRACTOR:
        raise InputError("a custom policy cannot be copied into a NumPy network")
    return _network(policy.state_dict(), head, activation, rules)


def _torch_activation(layer: object) -> str | None:
    """The name of one of torch's own activations, given as a class or as a zip spells it."""
    named = re.fullmatch(r"<class 'torch\.nn\.modules\.activation\.(\w+)'>", str(layer))
    return named[1] if named else None


def _network(
    tensors: Mapping[str, Any], head: str, activation: str, rules: Rules | None
) -> Network:
    arrays = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}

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
    return Network(tuple(layers), activation, head, recurrent, rules)


def policy_of(model: Any) -> Any:
    """The torch policy of an SB3 model or policy. None for an object with its own `predict`."""
    home = getattr(getattr(model, "predict", None), "__module__", None) or ""
    if not home.startswith(("stable_baselines3.", "sb3_contrib.")):
        return None
    policies = sys.modules.get("stable_baselines3.common.policies")
    policy = getattr(model, "policy", model)
    return policy if policies and isinstance(policy, policies.BasePolicy) else None


class LivePolicy(PolicyAgent):
    """A policy in memory, which may still be learning. It samples by the game's luck."""

    runs_user_code = True

    def __init__(self, name: str, rules: Rules, observation: str, policy: Any) -> None:
        super().__init__(name, rules, observation)
        self.policy = policy
        self.keeps_rows = hasattr(policy, "lstm_actor")
        self._masked = "action_masks" in inspect.signature(policy.predict).parameters

    def distribution(self, given: Given, state: Any) -> tuple[Array, Any]:
        import torch

        was_training = self.policy.training
        self.policy.set_training_mode(False)
        try:
            with torch.no_grad():
                return self._distribution(given, state)
        finally:
            self.policy.set_training_mode(was_training)

    def _distribution(self, given: Given, state: Any) -> tuple[Array, Any]:
        import torch

        policy = self.policy
        if not hasattr(policy, "get_distribution"):  # the DQN family, played greedily
            actions = policy.predict(given.obs, deterministic=True)[0]
            return np.eye(self.rules.action_count)[actions], state

        def tensor(values: Array) -> Any:
            return torch.as_tensor(values, dtype=torch.float32, device=policy.device)

        if self.keeps_rows:
            layers, _, units = policy.lstm_hidden_state_shape
            before = np.zeros((2, layers, len(given.obs), units)) if state is None else state
            memory = tensor(before[0]), tensor(before[1])
            chosen, after = policy.get_distribution(tensor(given.obs), memory, tensor(given.starts))
            state = tuple(part.cpu().numpy() for part in after)
        elif self._masked:
            chosen = policy.get_distribution(tensor(given.obs), given.masks)
        else:
            chosen = policy.get_distribution(tensor(given.obs))
        return chosen.distribution.probs.cpu().numpy(), state


def load_normalizer(source: Any, size: int) -> Normalizer | None:
    """From a `VecNormalize` or its file. That file is a pickle, so it must be trusted."""
    wrapper = source
    if not hasattr(source, "norm_obs"):
        require_extra("train", "stable_baselines3")
        try:
            wrapper = pickle.loads(Path(source).read_bytes())
        except Exception as error:  # unpickling can raise anything
            raise InputError(f"cannot read the VecNormalize file {source}: {error}") from error
    if not hasattr(wrapper, "norm_obs"):
        raise InputError(f"{source} is not a VecNormalize file")
    if not wrapper.norm_obs:
        return None
    if (shape := wrapper.observation_space.shape) != (size,):
        raise InputError(f"{source} normalises observations of shape {shape}, not ({size},)")
    return Normalizer(wrapper.obs_rms, wrapper.epsilon, wrapper.clip_obs)
