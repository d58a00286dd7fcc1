"""An ONNX file: what is checked before onnxruntime sees it, and what it records of the game."""

import json
import math
import os
import zlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

from war_env.agents.adapters.onnx.graph import Graph
from war_env.agents.archives import MAX_UNPACKED_BYTES
from war_env.agents.base.actor_critic import HasValueMeaning, ValueMeaning
from war_env.engine.layout import kind_named
from war_env.engine.reward import REWARDS
from war_env.engine.rules import Rules
from war_env.errors import InputError, one_of, real_number, require_extra, true_or_false
from war_env.files import PathLike, atomic_write
from war_env.formats import ONNX_AGENT, refuse_other_kinds
from war_env.version import VERSION

_KEY = "war_env"  # of our JSON, among the file's metadata
_LIMIT = f"the limit is {MAX_UNPACKED_BYTES // 2**20} MiB"


class OnnxPolicy:
    """The bytes of an ONNX file, ready to run. One from elsewhere records no rules."""

    rules: Rules | None = None
    observation: str | None = None
    probabilities: bool | None = None  # whether it gives those in place of logits, if known
    greedy = False  # whether its logits are action values
    deterministic = False

    def __init__(self, content: bytes, name: object = "the ONNX file") -> None:
        require_extra("onnx", "onnx", "onnxruntime")
        self.content = content
        try:
            self._read(_checked_model(content))
        except InputError as error:
            raise InputError(f"cannot load {name}: {error}") from None
        except Exception as error:  # a damaged file can raise nearly anything
            raise InputError(f"{name} is not a whole ONNX model that can run: {error}") from error

    def _read(self, model: Any) -> None:
        meaning = ValueMeaning()
        if text := {entry.key: entry.value for entry in model.metadata_props}.get(_KEY):
            about = json.loads(text)
            ONNX_AGENT.check(about["format"])
            self.rules = Rules().changed(about["rules"])
            self.observation = kind_named(about["observation"]).name
            self.probabilities, self.greedy, self.deterministic = (
                true_or_false(name, about.get(name, False))
                for name in ("probabilities", "greedy", "deterministic")
            )
            if critic := about.get("critic"):
                reward = one_of("the critic's reward", critic["reward"], REWARDS)
                meaning = ValueMeaning(reward, real_number("its gamma", critic["gamma"], 0, 1))
            for weights, found in _checksums(model).items():
                if about.get("checksums", {}).get(weights, found) != found:
                    raise InputError(f"it is damaged: {weights} differs from its checksum")
        self.graph = Graph(self.content)
        self.critic = None if self.graph.value is None else meaning
        logits = self.graph.logits
        if not text and (logits == "probabilities" or _last_step(model, logits) == "Softmax"):
            self.probabilities = True

    def __reduce__(self) -> tuple[object, ...]:
        return OnnxPolicy, (self.content,)

    @classmethod
    def recording(
        cls,
        content: bytes,
        rules: Rules,
        observation: str,
        critic: HasValueMeaning | None = None,
        greedy: bool = False,
        deterministic: bool = False,
        probabilities: bool = False,
    ) -> "OnnxPolicy":
        """The graph in `content`, with a record of how it is to be played."""
        import onnx

        model = onnx.load_model_from_string(content)
        about = {
            "format": ONNX_AGENT.version,
            "version": VERSION,
            "rules": asdict(rules),
            "observation": observation,
            "critic": critic and {"reward": critic.reward, "gamma": critic.gamma},
            "probabilities": probabilities,
            "greedy": greedy,
            "deterministic": deterministic,
            "checksums": _checksums(model),
        }
        kept = {entry.key: entry.value for entry in model.metadata_props}
        onnx.helper.set_model_props(model, kept | {_KEY: json.dumps(about)})
        return cls(model.SerializeToString())

    @classmethod
    def load(cls, source: PathLike | BinaryIO, name: object = None) -> "OnnxPolicy":
        if not isinstance(source, str | os.PathLike):
            return cls(source.read(MAX_UNPACKED_BYTES + 1), name or "the ONNX file")
        refuse_other_kinds(source, ONNX_AGENT.name)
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


def _checked_model(content: bytes) -> Any:
    import onnx

    if len(content) > MAX_UNPACKED_BYTES:
        raise InputError(f"it is too large: {_LIMIT}")
    model = onnx.load_model_from_string(content)
    if not model.graph.output:
        raise ValueError("it has no graph")
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto) and (part.data_location or part.external_data):
            raise InputError(
                "it refers to outside files for its weights, and those are never opened. Save it "
                "as one file, as with torch.onnx.export(..., external_data=False)"
            )
    # A small file can ask for a huge tensor, which onnxruntime would make as it loads.
    for part in _parts(onnx.shape_inference.infer_shapes(model, data_prop=False)):
        dims = part.dim if isinstance(part, onnx.TensorShapeProto) else getattr(part, "dims", ())
        values = math.prod(max(getattr(size, "dim_value", size), 1) for size in dims)
        if 4 * values > MAX_UNPACKED_BYTES:
            raise InputError(f"it is too large: one of its tensors has {values:,} values; {_LIMIT}")
    return model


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


def _last_step(model: Any, output: str) -> str | None:
    for node in reversed(model.graph.node):
        if output in node.output:
            if node.op_type != "Identity":
                return str(node.op_type)
            output = node.input[0]
    return None
