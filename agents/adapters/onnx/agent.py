"""An ONNX policy as an agent."""

from typing import Any

import numpy as np

from war_env.agents.adapters.forward_pass import ForwardPassAgent, Outputs, State
from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.base import PolicyInput
from war_env.agents.inputs import space_mismatch
from war_env.engine.game import Game
from war_env.engine.layout import KINDS, observation_kind
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.files import PathLike


class OnnxAgent(ForwardPassAgent):
    _how_to_declare = "If they are probabilities, name that output 'probabilities'"

    def __init__(
        self, name: str, rules: Rules, model: OnnxPolicy, observation: str | None = None
    ) -> None:
        size = model.graph.input_size
        kind = model.observation or observation or observation_kind(size, rules)
        if kind is None or KINDS[kind].size(rules) != size:
            sizes = ", ".join(f"{each.name!r} has {each.size(rules)}" for each in KINDS.values())
            asked = f" of {kind!r}" if kind else ""
            raise space_mismatch(name, rules, f"it takes {size} values{asked}, and {sizes}")
        super().__init__(name, rules, kind)
        self.model, self.critic, self.deterministic = model, model.critic, model.deterministic
        self.depends_on_rules = model.rules is not None
        self._ends_in_softmax = model.probabilities
        self.carry_state(model.graph.zero_state())
        # A graph's shapes are sure only once it has run: refuse it before any game.
        self.ask(Game(rules, 0).records.repeat(2), np.arange(2), 0)

    def forward(self, batch: PolicyInput, state: State) -> Outputs:
        return self.model.graph.run(batch.obs, batch.masks, batch.starts, state)

    def distribution(self, batch: PolicyInput, state: Any) -> tuple[Array, Any]:
        probs, state = super().distribution(batch, state)
        return np.eye(probs.shape[1])[probs.argmax(1)] if self.model.greedy else probs, state

    def to_onnx(self, path: PathLike) -> None:
        """The same graph, with a record of the rules and the observation that it has here."""
        self.require_plain_input()
        how = self.critic, self.model.greedy, self.deterministic, bool(self.model.probabilities)
        OnnxPolicy.recording(self.model.content, self.rules, self.observation, *how).save(path)
