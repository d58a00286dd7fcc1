"""An ONNX policy as an agent: which of its outputs is played, and as what."""

from dataclasses import replace

import numpy as np

from war_env.agents.adapters.forward_pass import (
    ForwardPassAgent,
    Outputs,
    State,
    sample_observations,
)
from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.base import PolicyInput
from war_env.agents.base.facts import OUTPUTS, Facts
from war_env.agents.base.sampling import are_probabilities
from war_env.agents.inputs import space_mismatch
from war_env.engine.encode import RANK_COUNT
from war_env.engine.game import Game
from war_env.engine.layout import KINDS, observation_kind
from war_env.engine.rules import Rules
from war_env.engine.state import Array
from war_env.errors import InputError, refused_as
from war_env.files import PathLike

EMPTY_SLOT = -1e8  # the logit that a masked export gives it
# What an output's name says of it. Of several such outputs, the earliest here is played.
_NAMES = {
    "logits": "logits",
    "probabilities": "probabilities",
    **dict.fromkeys(("actions", "action"), "actions"),
    **dict.fromkeys(("action_values", "q_values"), "action_values"),
}
_TRIED_GAMES = 16


class OnnxAgent(ForwardPassAgent):
    """`facts` are the file's, with the user's declarations on top. A trial proves the rest."""

    def __init__(self, name: str, rules: Rules, model: OnnxPolicy, facts: Facts) -> None:
        size = model.graph.input_size
        kind = model.facts.observation or facts.observation or observation_kind(size, rules)
        if kind is None or KINDS[kind].size(rules) != size:
            sizes = ", ".join(f"{each.name!r} has {each.size(rules)}" for each in KINDS.values())
            asked = f" of {kind!r}" if kind else ""
            raise space_mismatch(name, rules, f"it takes {size} values{asked}, and {sizes}")
        super().__init__(name, rules, kind)
        self.model, self.deterministic = model, model.deterministic
        self.carry_state(model.graph.zero_state())
        with refused_as(f"cannot play {name}"):
            self._heads, output = self._settled(facts)
        self.facts = replace(facts, observation=kind, output=output)
        self.gives_value = len(self._heads) > 1
        self.ask(Game(rules, 0).records.repeat(2), np.arange(2), 0)  # to refuse it before any game

    def _settled(self, facts: Facts) -> tuple[list[str], str]:
        """The names of the output to play and of the value, if any, and the first one's kind."""
        graph, slots = self.model.graph, self.rules.action_count
        obs = sample_observations(self.rules, self.observation, _TRIED_GAMES)
        masks, starts = obs[:, : RANK_COUNT * slots : RANK_COUNT] > 0.5, np.ones(len(obs), np.bool_)
        state = [part.repeat(len(obs), 0) for part in graph.zero_state()]
        found, again = (graph.run(graph.heads, obs, masks, starts, state)[0] for _ in range(2))
        if not (played := _played(found, slots, facts.output)):
            wanted = "an action" if facts.output == "actions" else f"{slots} numbers, one a slot,"
            raise InputError(f"none of its outputs {graph.heads} has {wanted} for each game")
        head = played[0]
        if len(played) > 1:
            raise InputError(
                f"any of its outputs {played} could be the policy. Name that one in the graph "
                f"(output_names= in torch.onnx.export) as one of {', '.join(OUTPUTS)}"
            )
        if not (output := facts.output or _kind(head, found[head]) or self.model.stated.output):
            raise InputError(
                f"nothing says what its output {head!r} holds. Declare it with output= (--output), "
                f"as one of {', '.join(OUTPUTS)}. war-env export writes a copy that records it"
            )
        is_steady = np.allclose(found[head], again[head], 1e-3, 1e-3, equal_nan=True)
        if self.model.draws and (output == "actions" or not is_steady):  # two draws can agree
            raise InputError(
                "it draws random numbers, which a game's seed cannot decide. Export its logits, "
                "which are then sampled, or its likeliest actions (deterministic=True in SB3)"
            )
        values = [n for n, v in found.items() if n != head and v[0].size == 1 and _is_real(v)]
        values = [name for name in values if name in ("value", "values")] or values
        if facts.value and len(values) != 1:
            raise InputError(f"reward= and gamma= need an output named 'value', not {graph.heads}")
        return [head, *values * (len(values) == 1)], output

    def forward(self, batch: PolicyInput, state: State) -> Outputs:
        if not len(batch.obs):
            shape = (0,) if self.facts.output == "actions" else batch.masks.shape
            return Outputs(np.zeros(shape, np.int64), np.zeros(0), state or None)
        found, after = self.model.graph.run(
            self._heads, batch.obs, batch.masks, batch.starts, state
        )
        if len(found) < len(self._heads):
            raise ValueError(f"expected outputs {self._heads} for {len(batch.obs)} games")
        rows, *value = found.values()
        if self.facts.output == "probabilities":
            rows = _without_empty_slots(rows)
        return Outputs(rows, value[0] if value else None, after or None)

    def to_onnx(self, path: PathLike) -> None:
        """The same graph, with a record of its facts and of the rules that it plays here."""
        self.require_plain_input()
        facts = replace(self.facts, rules=self.rules)
        OnnxPolicy.recording(self.model.content, facts, self.deterministic).save(path)


def _played(found: dict[str, Array], slots: int, declared: str | None) -> list[str]:
    """The outputs that have the best claim to be the policy."""
    kinds = {name: _kind(name, values) for name, values in found.items()}
    rows = [name for name, values in found.items() if values.shape[1:] == (slots,)]
    single = [name for name, values in found.items() if values[0].size == 1]
    actions = [name for name in single if kinds[name] == "actions"]
    if declared:
        fitting = single if declared == "actions" else rows
        claims = [[name for name in fitting if kinds[name] == kind] for kind in (declared, None)]
        best = next(filter(None, claims), fitting)
    else:
        is_known = any(kinds[name] for name in rows)
        best = rows if is_known or not actions else actions
    return [name for name in _NAMES if name in best][:1] or best


def _kind(name: str, values: Array) -> str | None:
    """What an output holds, by its numbers or else by its name."""
    if values[0].size == 1:
        return "actions" if values.dtype.kind in "iu" else _NAMES.get(name)
    if values.ndim == 2 and _is_real(values):
        with np.errstate(all="ignore"):
            if are_probabilities(_without_empty_slots(values), 0.01):
                return "probabilities"
            if name not in _NAMES and are_probabilities(np.exp(values), 0.01):
                return "logits"
    return None if _NAMES.get(name) == "actions" else _NAMES.get(name)


def _is_real(values: Array) -> bool:
    return values.dtype.kind == "f"


def _without_empty_slots(probs: Array) -> Array:
    """An earlier release exported probabilities as logits, and masked them as such."""
    if not (empty := probs <= np.float32(EMPTY_SLOT)).any():
        return probs
    held = np.where(empty, 0, probs + 1e-37)
    return np.where(empty.any(1, keepdims=True), held / held.sum(1, keepdims=True), probs)
