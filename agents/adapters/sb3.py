"""An SB3 model in memory: how its policy chooses, and what its env's wrappers do to its play."""

import contextlib
import copy
import inspect
import os
import pickle
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from war_env.agents.adapters.forward_pass import sample_observations
from war_env.agents.base import PolicyAgent, PolicyInput
from war_env.agents.inputs import OBSERVATION, ModelAgent, Normalizer, Transform
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import InputError, refused_as, require_extra
from war_env.formats import STATISTICS, refuse_other_kinds

_TRIED_TURNS = 256
_SAMPLING = "get_actions", "sample", "mode"
_SB3 = ("stable_baselines3.", "sb3_contrib.")
# Their wrappers are either followed here, or change nothing that a policy sees or does.
_UNDERSTOOD = (
    *_SB3,
    "war_env.",
    "gymnasium.core",
    "gymnasium.wrappers.common",
    "gymnasium.wrappers.rendering",
    "gymnasium.wrappers.stateful_reward",
)
_KINDS = gymnasium.ObservationWrapper, gymnasium.ActionWrapper
_STATEFUL = ("gymnasium.wrappers.stateful_observation", "gymnasium.wrappers.stateful_action")


def _home_of(owner: object, method: str) -> str:
    """The module that a method was written in. Decorators copy `__module__`, but not this."""
    return str(getattr(getattr(owner, method, None), "__globals__", {}).get("__name__"))


def is_stock(owner: object, *methods: str) -> bool:
    """Whether those of these methods that it has are SB3's own."""
    return all(_home_of(owner, name).startswith(_SB3) for name in methods if hasattr(owner, name))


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


@dataclass
class Wrapping:
    """All that can be seen of the env that a model learns in."""

    rules: Rules | None = None
    normalizers: list[Any] = field(default_factory=list)  # each VecNormalize, innermost first
    altering: list[str] = field(default_factory=list)  # wrappers that we cannot repeat
    unknown: list[str] = field(default_factory=list)  # those that may or may not matter
    lost_normalizer: bool = False  # it had a VecNormalize, and was loaded into an env without


def wrapping_of(model: Any) -> Wrapping:
    found, stacks = Wrapping(), 0
    is_algorithm = hasattr(model, "get_env") and hasattr(model, "get_vec_normalize_env")
    env: Any = model.get_env() if is_algorithm else None
    while "venv" in getattr(env, "__dict__", ()):  # SB3's wrappers pass other names on
        if vars(env).get("norm_obs"):
            found.normalizers.insert(0, env)
        stacks += "stacked_obs" in vars(env)
        if stacks > 1 and "stacked_obs" in vars(env):
            found.altering.append("a second VecFrameStack")
        elif not _is_understood(env, "step", "step_async", "step_wait"):
            found.unknown.append(type(env).__name__)
        env = env.venv
    if is_algorithm and not found.normalizers:
        kept = model.get_vec_normalize_env()
        found.normalizers = [kept] if kept is not None and kept.norm_obs else []
        if kept is None and hasattr(model, "rollout_buffer") and model._last_obs is None:
            found.lost_normalizer = model._last_original_obs is not None
    with contextlib.suppress(AssertionError, AttributeError):  # unless it has workers of ours
        if env.processes[0].is_alive() and not env.waiting:  # which tell only the wrappers' kinds
            found.unknown += [each.__name__ for each in _KINDS if env.env_is_wrapped(each, 0)[0]]
    env = next(iter(getattr(env, "envs", ())), env)
    if isinstance(rules := getattr(getattr(env, "unwrapped", None), "rules", None), Rules):
        found.rules = rules
    while isinstance(env, gymnasium.Wrapper):
        changes = _changes_play(env, found.rules)
        if changes is not False:
            (found.altering if changes else found.unknown).append(type(env).__name__)
        env = env.env
    return found


def _is_understood(wrapper: object, *methods: str) -> bool:
    return all(_home_of(wrapper, name).startswith(_UNDERSTOOD) for name in methods)


def _changes_play(wrapper: Any, rules: Rules | None) -> bool | None:
    """None where that cannot be told. A `reset` alone, as to swap opponents, changes nothing."""
    if any(kind.__module__.startswith(_STATEFUL) for kind in type(wrapper).__mro__):
        return True
    if not _is_understood(wrapper, "step"):
        return True if _home_of(wrapper, "step").startswith("gymnasium.") else None
    with contextlib.suppress(Exception):  # it may need a game under way
        if hasattr(type(wrapper), "action_masks") and not _masks_as_ours(wrapper, rules):
            return None
        if not isinstance(wrapper, _KINDS):
            return False
        if isinstance(wrapper, gymnasium.ActionWrapper):
            slots = range(rules.action_count) if rules else ()
            # No trial can clear it, since it may look at the game.
            return any(copy.copy(wrapper).action(slot) != slot for slot in slots) or None
        kind = getattr(wrapper.unwrapped, "observation", "memory")
        space: Any = wrapper.env.observation_space
        seen = sample_observations(rules or Rules(), kind, _TRIED_TURNS)[:, : space.shape[0]]
        for raw in (*seen, space.low, space.high):  # the bounds stand in for what comes rarely
            shown = copy.copy(wrapper).observation(raw.copy())
            shown = shown[OBSERVATION] if isinstance(shown, dict) else shown
            if not np.allclose(shown, raw[: len(shown)], atol=1e-3):
                return True
        return False if _is_understood(wrapper, "reset") else None  # which may keep a state
    return None


def _masks_as_ours(wrapper: Any, rules: Rules | None) -> bool:
    twin = copy.copy(wrapper)
    twin.env = env = type(wrapper.unwrapped)("random", rules)
    env.reset(seed=0)
    for _ in range(_TRIED_TURNS):
        if not np.array_equal(twin.action_masks(), env.action_masks()):
            return False
        if env.step(0)[2]:
            env.reset()
    return True


def placed_normalizer(source: Any, size: int, frames: int) -> tuple[Transform | None, str]:
    """A `VecNormalize`'s statistics, and the `ModelAgent`'s attribute in which they belong."""
    wrapper = _vec_normalize(source)
    if not wrapper.norm_obs:
        return None, "normalize"
    space = wrapper.observation_space
    shape = getattr(space, "spaces", {}).get(OBSERVATION, space).shape
    if shape not in ((size,), (size * frames,)):
        raise InputError(f"the VecNormalize is for observations of shape {shape}, not ({size},)")
    place = "normalize" if shape == (size,) else "normalize_stack"
    if is_stock(wrapper, "normalize_obs", "_normalize_obs"):
        return Normalizer(wrapper.obs_rms, wrapper.epsilon, wrapper.clip_obs), place
    return wrapper.normalize_obs, place


def _vec_normalize(source: Any) -> Any:
    wrapper = source
    if not hasattr(source, "norm_obs"):
        if not isinstance(source, str | os.PathLike):
            raise InputError(
                f"normalize takes a VecNormalize, its file, a function or False, not {source!r:.80}"
            )
        refuse_other_kinds(os.path.expanduser(source), STATISTICS)  # noqa: PTH111
        require_extra("train", "stable_baselines3")
        with refused_as(f"cannot read the VecNormalize file {source}"):
            wrapper = pickle.loads(Path(source).expanduser().read_bytes())
    if not hasattr(wrapper, "norm_obs"):
        raise InputError(f"{source} is not a VecNormalize file")
    # It may lie under other wrappers, which pass its names on.
    return getattr(getattr(wrapper, "normalize_obs", None), "__self__", wrapper)
