"""Stable-Baselines3's models as agents. Importing this does not import torch."""

import io
import json
import pickle
import re
import sys
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from war_env.agents.base import Given, PolicyAgent
from war_env.agents.network import ACTIVATIONS, Layer, Network
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import InputError, require_extra

_LOAD_IT_YOURSELF = "load it with its algorithm's load(), and pass the model or module:attribute"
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
    except (OSError, LookupError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a whole Stable-Baselines3 zip: {error}") from error
    require_extra("train", "torch")
    import torch

    try:
        weights = torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} does not hold plain weights") from error
    head, activation = _PLAIN_POLICIES.get(module, (None, None))
    if "activation_fn" in options:
        named = re.search(r"torch\.nn\.modules\.activation\.(\w+)'", str(options["activation_fn"]))
        activation = named and named[1]
    extractor = str(options.get("features_extractor_class", "FlattenExtractor"))
    if head is None or activation not in ACTIVATIONS or "FlattenExtractor" not in extractor:
        raise InputError(f"{path} has a custom policy: {_LOAD_IT_YOURSELF}")
    if "n" not in data.get("action_space", {}):
        raise InputError(f"the spaces of {path} do not fit: its actions are not discrete")
    return _network(weights, head, activation, None)


def network_from_policy(policy: Any, rules: Rules) -> Network:
    """A frozen copy of one of SB3's plain MLP or LSTM policies."""
    head = _PLAIN_POLICIES[type(policy).__module__][0]
    return _network(policy.state_dict(), head, policy.activation_fn.__name__, rules)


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
    """The torch policy of an SB3 model or policy, and None for anything else."""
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
        from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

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
        elif isinstance(policy, MaskableActorCriticPolicy):
            chosen = policy.get_distribution(tensor(given.obs), given.masks)
        else:
            chosen = policy.get_distribution(tensor(given.obs))
        return chosen.distribution.probs.cpu().numpy(), state


@dataclass(frozen=True, eq=False)
class Normalizer:
    """The observation statistics of a `VecNormalize`."""

    statistics: Any
    epsilon: float
    limit: float

    def __call__(self, obs: Array) -> Array:
        scaled = (obs - self.statistics.mean) / np.sqrt(self.statistics.var + self.epsilon)
        return np.asarray(np.clip(scaled, -self.limit, self.limit), np.float32)


def load_normalizer(source: Any, size: int) -> Normalizer | None:
    """From a `VecNormalize` or its file. SB3 writes that file as a pickle, so it must be trusted."""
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
