"""A saved network as an agent."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from war_env.agents.base import ActorCriticAgent, PolicyInput
from war_env.agents.inputs import OBSERVATION, Inputs, ModelAgent, Normalizer, space_mismatch
from war_env.agents.network.forward import CompiledMLP
from war_env.agents.network.saved import Network
from war_env.engine.layout import observation_kind
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import InputError, require_extra
from war_env.files import PathLike

if TYPE_CHECKING:
    from torch.nn import Module


class NetworkAgent(ActorCriticAgent, ModelAgent):
    def __init__(self, name: str, rules: Rules, network: Network) -> None:
        size, count = network.input_size, network.action_count
        inputs = network.inputs or Inputs(observation_kind(size, rules) or "memory")
        if (size, count) != (inputs.size(rules), rules.action_count):
            takes = f"{size} values" + (f" of {inputs.observation!r}" if network.inputs else "")
            raise space_mismatch(name, rules, f"it takes {takes} and has {count} actions")
        super().__init__(name, rules, inputs.observation)
        self.network = network
        self.keeps_rows = bool(network.lstm)
        self.bytes_per_game = sum(16 * len(biases) for _, biases in network.lstm)
        self.set_inputs(inputs)
        self.facts, critic = network.facts, network.critic
        self.gives_value = critic is not None
        self._mlp = CompiledMLP(network.dense, network.activation, network.head)
        self._critic_mlp = critic and CompiledMLP(critic.dense, "ReLU", "value", count)

    def _values(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        return cast(CompiledMLP, self._critic_mlp).values(batch.obs), None

    def to_torch(self) -> "Module":
        """A trainable copy, from the env's observations to logits."""
        self.require_raw_input()
        module = self._as_module(self.network)
        # As text, which TorchScript keeps too. The copy has no critic, and may be trained on.
        facts = replace(self.facts, observation=None, value=None, version=None)
        module.war_env_facts = json.dumps(facts.to_data())  # type: ignore[assignment]
        return module

    def to_onnx(self, path: PathLike) -> None:
        self.require_fit()  # the file records these rules
        module = self.to_torch()
        from war_env.agents.adapters.onnx.export import export_module
        from war_env.agents.network.torch_module import WithValue

        if critic := self.network.critic:
            module = WithValue(module, self._as_module(Network(critic.dense, "ReLU", "greedy")))
        facts = replace(self.facts, rules=self.rules, observation=self.observation)
        export_module(module, facts, deterministic=self.deterministic).save(path)

    def _as_module(self, network: Network) -> "Module":
        require_extra("train", "torch")
        from torch.nn import Identity

        from war_env.agents.network.torch_module import RecurrentNetwork, Scaling, TorchNetwork

        front: Module = Identity()
        scale = self.normalize
        if not (self.inputs.is_plain and isinstance(scale, Normalizer | None)):
            raise InputError(
                f"agent {self.name!r} takes a dict, a stack or a function of the observations, "
                "which a module of one observation cannot: use its algorithm's load()"
            )
        if scale and (known := scale.of(OBSERVATION)):
            front = Scaling(known.mean, np.sqrt(known.var + scale.epsilon), scale.limit)
        form = RecurrentNetwork if network.lstm else TorchNetwork
        shorter = self.kind.extends or self.kind
        return form(network, self.rules.hand_size, front, str(self.wrong_observation(shorter.name)))

    def distribution(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        values = batch.obs
        if keys := self.inputs.keys:
            values = np.concatenate([values[key] for key in keys], 1)
        if self.network.lstm:
            values, state = self.network.recur(values, state, batch.starts)
        return self._mlp.probabilities(values, batch.masks), state

    def choose_on(
        self, threads: int, games: Array, rows: Array, seat: int, carry: Any
    ) -> tuple[Array, Any]:
        sees_raw = self.inputs.is_plain and self.normalize is None
        if type(self) is NetworkAgent and sees_raw and not self.keeps_rows:
            kind, likeliest = self.kind.number, bool(self.deterministic)
            actions = self._mlp.choose(games, rows, seat, kind, likeliest, threads)
            if actions.min(initial=0) >= 0:  # or the plain way words the error
                return actions, None
        return self.choose(games, rows, seat, carry)
