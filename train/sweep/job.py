"""One run of a sweep, packed so that a process with another disk can do it, and its folder."""

import contextlib
import hashlib
import json
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, cast

from war_env.agents.adapters.importing import source_file
from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.base import Agent
from war_env.agents.heuristics import SIMPLE
from war_env.agents.loading import make_agent
from war_env.agents.network import Network
from war_env.arena.evaluate import evaluate
from war_env.arena.report_data import evaluation_data, to_json
from war_env.engine.rules import Rules
from war_env.envs.core import SELF, is_self
from war_env.errors import InputError
from war_env.files import write_text
from war_env.train.muon_ppo import ModuleName, MuonPPOSettings
from war_env.train.run_folder import Run
from war_env.train.runs.warm_start import ModuleStart, checked_start
from war_env.train.settings import Settings
from war_env.train.training import train

RESULT = "result.json"

Files = dict[str, bytes]  # a run's folder, by relative path
Outcome = Files | str  # or why the run failed


@dataclass(frozen=True)
class Opponent:
    """An agent's or a module's name, with the weights or the source file that it stands for."""

    name: str
    network: Network | OnnxPolicy | None = None
    source: bytes | None = None

    @classmethod
    def packed(cls, name: str, rules: Rules) -> "Opponent":
        agent = make_agent(name, rules)
        if (packed := cls.of_code(name)).source is not None:
            return packed
        is_saved = ":" not in name or Path(name).exists()
        saved = agent.origin.source if is_saved and agent.origin else None
        return cls(name, saved if isinstance(saved, Network | OnnxPolicy) else None)

    @classmethod
    def of_code(cls, name: str) -> "Opponent":
        file = _source_file(name)
        return cls(name, source=file.read_bytes() if file.is_file() else None)

    def unpacked(self, rules: Rules, scratch: Path) -> Agent:
        return make_agent(self.network or self.spec(scratch), rules, name=self.name)

    def spec(self, scratch: Path) -> str:
        """What to import in place of the name."""
        file = _source_file(self.name)
        # Where the file itself is at hand, so are the modules and data beside it.
        if self.source is None or (file.is_file() and file.read_bytes() == self.source):
            return self.name
        copy = Path(tempfile.mkdtemp(dir=scratch), file.name)
        copy.write_bytes(self.source)
        return f"{copy}:{self.name.rpartition(':')[2]}"

    def contents(self) -> bytes:
        if isinstance(self.network, OnnxPolicy):
            return self.network.content
        layers = (*self.network.lstm, *self.network.dense) if self.network else ()
        return self.source or b"".join(part.tobytes() for layer in layers for part in layer)


@dataclass(frozen=True)
class Job:
    settings: Settings
    opponents: tuple[Opponent, ...]
    games: int
    command: tuple[str, ...]
    init: Opponent | ModuleStart | None = None
    kept_in: str | None = None  # the name under which the sweep keeps runs of these settings
    module: Opponent | None = None

    @classmethod
    def packed(cls, settings: Settings, games: int, out: Path) -> "Job":
        names = [name for name in settings.opponents if name != SELF]
        opponents = tuple(Opponent.packed(name, settings.rules) for name in names)
        settings, start = checked_start(settings)
        settings.changed({"device": "cpu"}).check()  # a cluster's devices are not here
        module = None
        if isinstance(settings, MuonPPOSettings) and settings.module:
            module = Opponent.of_code(settings.module)
        init = start and (ModuleStart if module else Opponent)(vars(settings)["init"], start)
        job = cls(settings, opponents, games, tuple(sys.orig_argv), init, module=module)
        contents = job._contents()
        if module and module.source is None:  # a package's is not sent, but decides the run too
            contents.append(_imported_source(module.name))
        return replace(job, kept_in=folder_name(settings, contents, out))

    @property
    def folder(self) -> str:
        """Named by all that decides the run, so it is found again in a grid that has grown."""
        name = self.kept_in or folder_name(self.settings, self._contents())
        return f"{name}/seed-{self.settings.seed}"

    def _contents(self) -> list[bytes]:
        return [agent.contents() for agent in (*self.opponents, self.init, self.module) if agent]

    def run(self, scratch: Path, progress: Callable[[int], None]) -> Files:
        with tempfile.TemporaryDirectory(dir=scratch) as own:
            settings, rules, start = self.settings, self.settings.rules, cast(Any, self.init)
            agents = {each.name: each.unpacked(rules, Path(own)) for each in self.opponents}
            opponents = [agents.get(name, name) for name in self.settings.opponents]
            if isinstance(start, Opponent) and start.network:
                start = make_agent(start.network, name=start.name)
            if self.module:  # the record keeps the user's own spelling
                name = ModuleName(self.module.name)
                name.source = self.module.spec(Path(own))
                settings = settings.changed({"module": name})
            folder = Path(own, "run")
            train(
                settings,
                folder,
                opponents=opponents,
                init=start,
                progress=lambda done, _: progress(done),
            )
            self.score(folder, opponents)
            return {
                file.relative_to(folder).as_posix(): file.read_bytes()
                for file in folder.rglob("[!.]*")
                if file.is_file()
            }

    def score(self, folder: Path, opponents: Sequence[Any]) -> None:
        settings = self.settings
        agent = make_agent(Run(folder).agent, name=self.folder)
        matches = [
            evaluate(agent, opponent, self.games, settings.seed, settings.rules, num_threads=1)
            for opponent in [each for each in opponents if not is_self(each)] or SIMPLE
        ]
        write_text(folder / RESULT, to_json(evaluation_data(matches)))


def folder_name(settings: Settings, contents: Sequence[bytes], out: Path | None = None) -> str:
    """A hash of the settings and of the agents' `contents`, unless `out` keeps such runs already.

    A hash changes when a recipe gains a setting. So a kept run is known by its own record:
    that must give these settings today, and must give the folder's name as it was written.
    """
    for record in sorted(out.glob("*/seed-*/run.json")) if out else ():
        run, name = Run(record.parent), record.parent.parent.name
        with contextlib.suppress(InputError):  # it is reported if the run turns out to be needed
            if (
                name == _name(settings.algo, run.read_record()["settings"], contents)
                and run.settings(type(settings)).changed({"seed": settings.seed}) == settings
            ):
                return name
    return _name(settings.algo, asdict(settings), contents)


def _name(algo: str, settings: Mapping[str, Any], contents: Sequence[bytes]) -> str:
    described = json.dumps({**settings, "seed": None}).encode()
    return f"{algo}-{hashlib.sha256(b''.join([described, *contents])).hexdigest()[:10]}"


def _source_file(name: str) -> Path:
    """Where the module of `module:attribute` is, if it is a file of the user's."""
    return source_file(name.rpartition(":")[0])


def _imported_source(name: str) -> bytes:
    file = getattr(sys.modules.get(name.rpartition(":")[0]), "__file__", None)
    return Path(file).read_bytes() if file and Path(file).is_file() else b""
