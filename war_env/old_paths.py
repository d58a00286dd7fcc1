"""Released module paths go on importing, and running with `python -m`, from their new homes.

`old_paths.toml` lists them. Those in docs/api.md also have a stub, for type checkers and editors.
"""

import importlib.abc
import importlib.util
import sys
import tomllib
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

MOVED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_HOMES = {f"war_env.{old}": [f"war_env.{new}" for new in homes] for old, homes in MOVED.items()}


class _Redirect(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        origin = name.replace(".", "/") + ".py"  # `python -m` puts it in sys.argv[0]
        return ModuleSpec(name, self, origin=origin) if name in _HOMES else None

    def exec_module(self, module: ModuleType) -> None:
        homes = [importlib.import_module(name) for name in _HOMES[module.__name__]]
        if len(homes) == 1:  # the very module, so that what is set through one path shows in both
            sys.modules[module.__name__] = homes[0]
            return
        for home in homes:
            for name, value in vars(home).items():
                vars(module).setdefault(name, value)

    def get_code(self, name: str) -> Any:
        """What `python -m` runs: the home, unless the path has a `__main__` row."""
        home: Any = importlib.util.find_spec(_HOMES.get(f"{name}.__main__", _HOMES[name])[0])
        return home.loader.get_code(home.name)


def keep_importable() -> None:
    sys.meta_path.insert(0, _Redirect())  # first, so that no file left by an old install wins
