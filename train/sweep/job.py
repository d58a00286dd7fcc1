"""One run of a sweep, packed so that a process with another disk can do it, and its folder."""

import contextlib
import hashlib
import json
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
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
from war_env.envs.core import SELF
from war_env.errors import InputError
from war_env.files import write_text
from war_env.train.muon_ppo import ModuleName
from war_env.train.run_folder import Run
from war_env.train.runs.opponents import checked_fingerprints
from war_env.train.runs.warm_start import ModuleStart, checked_start
from war_env.train.settings import Settings
from war_env.train.training import train

RESULT = "result.json"

Files = dict[str, bytes]  # a run's folder, by relative path
Outcome = Files | str  # or why the run failed


@dataclass(frozen=True)
class Packed:
    """An agent's or a module's name, with the weights or the source file that it stands for."""

    name: str
    network: Network | OnnxPolicy | None = None
    source: bytes | None = None

    @classmethod
    def agent(cls, name: str, rules: Rules) -> "Packed":
        origin = make_agent(name, rules).origin
        if ":" in name and not Path(name).exists():
            return cls.code(name)
        saved = origin and origin.source
        return cls(name, saved if isinstance(saved, Network | OnnxPolicy) else None)

    @classmethod
    def code(cls, name: str) -> "Packed":
        file = source_file(name.rpartition(":")[0])
        return cls(name, source=file.read_bytes() if file.is_file() else None)

    def unpacked(self, rules: Rules, scratch: Path) -> Agent:
        return make_agent(self.network or self.spec(scratch), rules, name=self.name)

    def spec(self, scratch: Path) -> str:
        """What to import in place of the name."""
        # Where the file itself is at hand, so are the modules and data beside it.
        if self.source is None or self.code(self.name).source == self.source:
            return self.name
        module, _, attribute = self.name.rpartition(":")
        copy = Path(tempfile.mkdtemp(dir=scratch), source_file(module).name)
        copy.write_bytes(self.source)
        return f"{copy}:{attribute}"

    def contents(self) -> bytes:
        return self.network.content if self.network else self.source or b""


@dataclass(frozen=True)
class Job:
    settings: Settings
    name: str  # of the folder that holds every seed of these settings
    games: int
    command: tuple[str, ...]
    opponents: tuple[Packed, ...]
    init: Packed | ModuleStart | None
    module: Packed | None

    @classmethod
    def packed(cls, settings: Settings, games: int, out: Path) -> "Job":
        names = [name for name in settings.opponents if name != SELF]
        opponents = tuple(Packed.agent(name, settings.rules) for name in names)
        settings, start = checked_start(settings)
        settings.changed({"device": "cpu"}).check()  # a cluster's devices are not here
        module = Packed.code(settings.module) if settings.module else None
        init = start and (ModuleStart if module else Packed)(settings.init, start)
        contents = [part.contents() for part in (*opponents, init, module) if part]
        if module and module.source is None:  # a package's is not sent, but decides the run too
            contents.append(_imported_source(module.name))
        name = folder_name(settings, contents, out)
        if kept := min(out.glob(f"{name}/seed-*"), default=None):
            _refuse_changed_code(settings, kept)
        return cls(settings, name, games, tuple(sys.orig_argv), opponents, init, module)

    @property
    def folder(self) -> str:
        return f"{self.name}/seed-{self.settings.seed}"

    @property
    def baselines(self) -> Sequence[str]:
        """Whom it would be scored against, if it were alone in the sweep."""
        return list(dict.fromkeys(each.name for each in self.opponents)) or SIMPLE

    def run(self, scratch: Path, progress: Callable[[int], None]) -> Files:
        with tempfile.TemporaryDirectory(dir=scratch) as own:
            settings, start, folder = self.settings, cast(Any, self.init), Path(own, "run")
            agents = {at.name: at.unpacked(settings.rules, Path(own)) for at in self.opponents}
            if isinstance(start, Packed):
                start = make_agent(cast(Network, start.network), name=start.name)
            if self.module:  # the record keeps the user's own spelling
                name = ModuleName(self.module.name)
                name.source = self.module.spec(Path(own))
                settings = settings.changed({"module": name})
            met = [agents.get(name, name) for name in settings.opponents]
            train(settings, folder, opponents=met, init=start, progress=lambda at, _: progress(at))
            self.score(folder, agents.values() or SIMPLE)
            files = filter(Path.is_file, folder.rglob("[!.]*"))
            return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}

    def score(self, folder: Path, opponents: Iterable[Agent | str]) -> None:
        agent = make_agent(Run(folder).agent, name=self.folder)
        match = self.games, self.settings.seed, self.settings.rules
        matches = [evaluate(agent, opponent, *match, num_threads=1) for opponent in opponents]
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


def _refuse_changed_code(settings: Settings, kept: Path) -> None:
    """A hash misses what a file imports or reads, so a kept run is also checked as on a resume."""
    agents = [make_agent(name, settings.rules) for name in settings.opponents if name != SELF]
    try:
        checked_fingerprints(Run(kept), agents)
        if settings.module:
            checked_start(settings, kept)
    except InputError as error:
        raise InputError(
            f"an opponent or the module no longer plays as it did for the runs in {kept.parent}: "
            "delete that folder to train them again, or use another --out"
        ) from error


def _imported_source(name: str) -> bytes:
    file = getattr(sys.modules.get(name.rpartition(":")[0]), "__file__", None)
    return Path(file).read_bytes() if file and Path(file).is_file() else b""
