"""Finding the object that `module:attribute` names, from the user's own folder."""

import contextlib
import hashlib
import importlib
import importlib.util
import operator
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from war_env.agents.generators import kept_generators
from war_env.errors import InputError


def import_attribute(spec: str, what: str = "agent") -> Any:
    """The module may be a dotted name or a path to a .py file."""
    module, _, attribute = spec.rpartition(":")
    with _users_code(spec, what):
        return operator.attrgetter(attribute)(_import(module))


def instance_of(agent_class: type) -> Any:
    with _users_code(agent_class.__name__):
        return agent_class()


@contextlib.contextmanager
def _users_code(name: str, what: str = "agent") -> Iterator[None]:
    """Such code often calls SB3's `load`, which reseeds the global generators."""
    try:
        with kept_generators():
            yield
    except Exception as error:
        raise InputError(f"cannot load {what} {name!r}: {type(error).__name__}: {error}") from error


def source_file(module: str) -> Path:
    """The file that a path, or a plain name in the current folder, stands for."""
    return Path(module if _is_path(module) else f"{module}.py").expanduser()


def _is_path(module: str) -> bool:
    is_file = module.lower().endswith(".py") and Path(module).expanduser().is_file()
    return is_file or module.endswith(".py")  # "package.Py" can also be a module's name


def _import(module: str) -> ModuleType:
    is_path, file = _is_path(module), source_file(module).resolve()
    # A console script has no current folder on its path. It stays there for later imports.
    if str(file.parent) not in sys.path:
        sys.path.insert(0, str(file.parent))
    importlib.invalidate_caches()
    if not is_path and ("." in module or not file.is_file()):
        return importlib.import_module(module)
    # The plain name is what worker processes can import, but it may belong to another file.
    found = "." not in file.stem and importlib.util.find_spec(file.stem)
    if found and found.origin and Path(found.origin).resolve() == file:
        return importlib.import_module(file.stem)
    return _import_file(file)


def _import_file(file: Path) -> ModuleType:
    name = "war_env_user_" + hashlib.sha256(bytes(file)).hexdigest()[:12]
    if name not in sys.modules:
        loader = SourceFileLoader(name, str(file))  # none is found for a suffix in capitals
        spec = importlib.util.spec_from_file_location(name, file, loader=loader)
        assert spec
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
