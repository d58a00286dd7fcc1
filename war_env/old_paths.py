"""The module paths of earlier releases, which go on importing from where their names now live."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "arena.terminal": ["arena.tables"],
    "cli.entrants": ["cli.agent_options"],
    "cli.learning": ["cli.train_options"],
    "cli.running": ["cli.app"],
    "cli.sitting": ["cli.terminal_game"],
    "engine.bits": ["jit.bits", "engine.observation"],
    "engine.compiled": ["jit.compiled"],
    "engine.lanes": ["jit.lanes"],
    "engine.threads": ["jit.threads"],
    "train.learning": ["train.learners.sb3", "train.learners.base"],
    "train.run": ["train.run_folder"],
    "train.sweep_cluster": ["train.sweep.cluster"],
    "train.sweep_job": ["train.sweep.job"],
    "train.sweep_local": ["train.sweep.local"],
    "train.sweep_report": ["train.sweep.report"],
    "train.sweep_summary": ["train.sweep.summary"],
    "train.sweep_worker": ["train.sweep.worker"],
    "train.trainer": ["train.loop"],
}
_HOMES = {f"war_env.{old}": [f"war_env.{new}" for new in homes] for old, homes in MOVED.items()}


class _Redirect:
    """A finder and loader for Python's import system."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _HOMES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        homes = [importlib.import_module(name) for name in _HOMES[module.__name__]]
        if len(homes) == 1:  # the very module, so that what is set through one path shows in both
            sys.modules[module.__name__] = homes[0]
            return
        for home in homes:
            for name, value in vars(home).items():
                vars(module).setdefault(name, value)


def keep_importable() -> None:
    sys.meta_path.append(_Redirect())
