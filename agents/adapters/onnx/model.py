"""An ONNX file: what is checked before onnxruntime sees it, and what it records of its agent."""

import hashlib
import json
import math
import os
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from war_env.agents.adapters.onnx.graph import Graph
from war_env.agents.adapters.onnx.limits import has_fixed_cost, try_loading
from war_env.agents.archives import MAX_UNPACKED_BYTES
from war_env.agents.base.facts import Facts, ValueMeaning
from war_env.errors import InputError, require_extra, true_or_false
from war_env.files import PathLike, atomic_write
from war_env.formats import ONNX_AGENT
from war_env.version import VERSION

_KEY = "war_env"  # of our JSON, among the file's metadata
_LIMIT = f"the limit is {MAX_UNPACKED_BYTES // 2**20} MiB"
_RANDOM = "Random", "Multinomial", "Bernoulli"
_SAVED_NETWORK = {"module.policy.layers.0.weight", "module.critic.layers.0.weight"}

_safe_to_load: set[bytes] = set()  # see `_structure`


class OnnxPolicy:
    """The bytes of an ONNX file, ready to run. A `trusted` one skips the trial of its loading."""

    facts = Facts()  # what its record makes certain
    stated = Facts()  # the whole record, which is certain too if a run wrote it
    deterministic = False

    def __init__(
        self, content: bytes, name: object = "the ONNX file", trusted: bool = False
    ) -> None:
        require_extra("onnx", "onnx", "onnxruntime")
        self.content = content
        try:
            model, operators = _checked_model(content)
            self.draws = any(name.startswith(_RANDOM) for name in operators)
            if record := {entry.key: entry.value for entry in model.metadata_props}.get(_KEY):
                self._read(json.loads(record), model)
            if _lower_opset(model, operators):
                content = model.SerializeToString()
            if (structure := _structure(model)) not in _safe_to_load and not trusted:
                try_loading(content)
            _safe_to_load.add(structure)
            fixed_cost = not self.draws and has_fixed_cost(model.graph)
            self.graph = Graph(content, any_state=bool(record), fixed_cost=fixed_cost)
        except InputError as error:
            raise InputError(f"cannot load {name}: {error}") from None
        except Exception as error:  # a damaged file can raise nearly anything
            fault = "is not a whole ONNX model that can run"
            if "ValidateOpset" in str(error) or "IR version" in str(error):
                fault = "is too new for onnxruntime: upgrade that, or export with opset_version=18"
            raise InputError(f"{name} {fault}: {error}") from error

    def _read(self, about: dict[str, Any], model: Any) -> None:
        ONNX_AGENT.check(about["format"])
        for weights, found in _checksums(model).items():
            if about.get("checksums", {}).get(weights, found) != found:
                raise InputError(f"it is damaged: {weights} differs from its checksum")
        probabilities, greedy, self.deterministic = (
            true_or_false(name, about.get(name, False))
            for name in ("probabilities", "greedy", "deterministic")
        )
        output = "action_values" if greedy else "probabilities" if probabilities else "logits"
        renamed = {"value": about.get("critic"), "version": about.get("agent_version")}
        facts = Facts.from_data({"output": output, "trained_against": ()} | about | renamed)
        self.facts = self.stated = facts
        if "output" not in about:  # an earlier release, which wrote these two where it did not know
            if facts.output == "logits":
                self.facts = replace(self.facts, output=None)
            names = {each.name for each in model.graph.initializer}
            if facts.value == ValueMeaning("lead", 0.998) and not names >= _SAVED_NETWORK:
                self.facts = replace(self.facts, value=None)

    def __reduce__(self) -> tuple[object, ...]:
        return OnnxPolicy, (self.content, "the ONNX file", True), {"facts": self.facts}

    @classmethod
    def recording(cls, content: bytes, facts: Facts, deterministic: bool = False) -> "OnnxPolicy":
        """A graph that we made or have loaded, with a record of how it is to be played."""
        import onnx

        model, about = onnx.load_model_from_string(content), facts.to_data()
        about["critic"], about["agent_version"] = about.pop("value"), about.pop("version")
        about |= {
            "format": ONNX_AGENT.version,
            "version": VERSION,
            "probabilities": facts.output == "probabilities",
            "greedy": facts.output == "action_values",
            "deterministic": deterministic,
            "checksums": _checksums(model),
        }
        kept = {entry.key: entry.value for entry in model.metadata_props}
        onnx.helper.set_model_props(model, kept | {_KEY: json.dumps(about)})
        return cls(model.SerializeToString(), trusted=True)

    @classmethod
    def load(cls, source: PathLike | BinaryIO, name: object = None) -> "OnnxPolicy":
        if not isinstance(source, str | os.PathLike):
            return cls(source.read(MAX_UNPACKED_BYTES + 1), name or "the ONNX file")
        try:
            with Path(source).open("rb") as file:
                return cls.load(file, source)
        except OSError as error:
            raise InputError(f"cannot read {source}: {error.strerror}") from error

    def save(self, path: PathLike) -> None:
        with atomic_write(path) as file:
            self.write(file)

    def write(self, file: BinaryIO) -> None:
        file.write(self.content)


def _checked_model(content: bytes) -> tuple[Any, set[str]]:
    """The model, and the operators that it uses."""
    import onnx

    if len(content) > MAX_UNPACKED_BYTES:
        raise InputError(f"it is too large: {_LIMIT}")
    model = onnx.load_model_from_string(content)
    if not model.graph.output:
        raise ValueError("it has no graph")
    operators = set()
    for part in _parts(model):
        operators.add(getattr(part, "op_type", ""))
        if isinstance(part, onnx.TensorProto) and (part.data_location or part.external_data):
            raise InputError(
                "it refers to outside files for its weights, and those are never opened. Save it "
                "as one file, as with torch.onnx.export(..., external_data=False)"
            )
        dims = part.dim if isinstance(part, onnx.TensorShapeProto) else getattr(part, "dims", ())
        values = math.prod(max(getattr(size, "dim_value", size), 1) for size in dims)
        if 4 * values > MAX_UNPACKED_BYTES:
            raise InputError(f"it is too large: one of its tensors has {values:,} values; {_LIMIT}")
        if _makes_text(part) or "Unique" in operators:
            raise InputError("it uses text or Unique, whose memory onnxruntime cannot limit")
    return model, operators


def _makes_text(part: Any) -> bool:
    import onnx

    text = onnx.TensorProto.STRING
    if isinstance(part, onnx.AttributeProto):
        return bool("string" in part.name or (part.name == "to" and part.i == text))
    return bool(getattr(part, "data_type", 0) == text)


def _lower_opset(model: Any, operators: set[str]) -> bool:
    """onnx writes its newest by default, which onnxruntime may lack. An older one can be equal."""
    from onnx import defs

    for opset in model.opset_import:
        if not opset.domain and opset.version == defs.onnx_opset_version():
            changed = (defs.get_schema(name).since_version for name in filter(defs.has, operators))
            opset.version = max([18, *changed])
            return True
    return False


def _structure(model: Any) -> bytes:
    """Strip a model to what decides how it loads, which a run's snapshots share, and hash that."""
    del model.metadata_props[:]
    for weights in model.graph.initializer:
        if weights.data_type == weights.FLOAT:
            weights.ClearField("raw_data")
    return hashlib.sha256(model.SerializeToString()).digest()


def _parts(message: Any) -> Iterator[Any]:
    """Every message within one: a tensor may also lie in a node, a branch or a function."""
    yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type:
            held = getattr(message, field.name)
            if hasattr(held, "DESCRIPTOR"):
                held = [held] if message.HasField(field.name) else []
            for part in held:
                yield from _parts(part)


def _checksums(model: Any) -> dict[str, int]:
    """ONNX has none. They go by name and type, so that a file can still be quantised."""
    tensors = model.graph.initializer
    return {f"{each.name} (type {each.data_type})": zlib.crc32(each.raw_data) for each in tensors}
