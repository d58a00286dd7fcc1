"""Stable-Baselines3's live models as agents. Importing this does not import torch."""

import inspect
import sys
from typing import Any

import numpy as np

from war_env.agents.adapters.sb3.wrappers import is_stock
from war_env.agents.base import PolicyAgent, PolicyInput
from war_env.agents.inputs import ModelAgent
from war_env.engine.rules import Rules
from war_env.engine.state import Array

_SAMPLING = "get_actions", "sample", "mode"


def policy_of(model: Any) -> Any:
    """The torch policy of an SB3 model or policy. None for a model with its own `predict`."""
    policies = sys.modules.get("stable_baselines3.common.policies")
    if not (policies and hasattr(model, "predict") and is_stock(model, "predict")):
        return None
    # Through `predict`, which wrappers such as torch.compile's pass on to what they wrap.
    owner = getattr(model.predict, "__self__", None)
    policy = owner if isinstance(owner, policies.BasePolicy) else getattr(owner, "policy", None)
    inner = getattr(getattr(policy, "predict", None), "__self__", None)
    return inner if isinstance(inner, policies.BasePolicy) else policy


def chooses_as_stock(policy: Any) -> bool:
    """Whether no method of the user's stands between the policy's network and its action."""
    parts = policy.modules() if hasattr(policy, "modules") else [policy]
    return (
        all(is_stock(part, "predict", "_predict") for part in parts)
        and is_stock(getattr(policy, "action_dist", None), *_SAMPLING)
        # ARS's policy chooses in `forward`.
        and (hasattr(policy, "get_distribution") or is_stock(policy, "forward"))
    )


class LivePolicy(PolicyAgent, ModelAgent):
    """A policy in memory, which may still be learning. It samples by the game's seed."""

    runs_user_code = True

    def __init__(self, name: str, rules: Rules, observation: str, policy: Any) -> None:
        super().__init__(name, rules, observation)
        self.policy = policy
        self._recurrent = self.keeps_rows = hasattr(policy, "lstm_actor")
        self._masked = "action_masks" in inspect.signature(policy.predict).parameters

    def distribution(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        was_training = self.policy.training
        self.policy.set_training_mode(False)
        try:
            with sys.modules["torch"].no_grad():
                return self._distribution(batch, state)
        finally:
            self.policy.set_training_mode(was_training)

    def _distribution(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        policy, torch = self.policy, sys.modules["torch"]
        if not hasattr(policy, "get_distribution"):  # the DQN family, played greedily
            actions = policy.predict(batch.obs, deterministic=True)[0]
            return np.eye(self.rules.action_count)[actions], state

        def tensor(values: Array) -> Any:
            return torch.as_tensor(values, dtype=torch.float32, device=policy.device)

        obs = policy.obs_to_tensor(batch.obs)[0]
        if self._recurrent:
            layers, _, units = policy.lstm_hidden_state_shape
            before = np.zeros((2, layers, len(batch.draws), units)) if state is None else state
            memory = tensor(before[0]), tensor(before[1])
            chosen, after = policy.get_distribution(obs, memory, tensor(batch.starts))
            state = tuple(part.cpu().numpy() for part in after)
        elif self._masked:
            chosen = policy.get_distribution(obs, batch.masks)
        else:
            chosen = policy.get_distribution(obs)
        if not is_stock(chosen, *_SAMPLING):
            raise TypeError(
                "its distribution samples in its own way: make it the policy's action_dist"
            )
        return chosen.distribution.probs.cpu().numpy(), state
