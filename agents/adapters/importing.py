"""Finding the object that `module:attribute` names, from the user's own folder."""

import ast
import contextlib
import hashlib
import importlib
import importlib.util
import operator
import os
import site
import sys
from collections import defaultdict
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from war_env.agents.generators import kept_generators
from war_env.errors import InputError

_LIBRARIES = *site.getsitepackages(), site.getusersitepackages()
# By folder: what loading its agents added to `sys.path`, and the modules that came from there.
_paths: defaultdict[Path, list[str]] = defaultdict(list)
_modules: defaultdict[Path, dict[str, ModuleType]] = defaultdict(dict)


class StoredName(str):
    """A name that only a stored file gives. Anyone may have written it, so it is never imported."""

    again = "name it again"  # or the words that do so


def import_attribute(spec: str, what: str = "agent") -> Any:
    """The module may be a dotted name or a path to a .py file."""
    if isinstance(spec, StoredName):
        raise InputError(
            f"{what} {spec!r} is code that only a run's files name, which is never imported: "
            f"if you trust it, {spec.again}"
        )
    module, _, attribute = spec.rpartition(":")
    with _users_code(spec, what):
        return operator.attrgetter(attribute)(_import(module))


def instance_of(agent_class: type) -> Any:
    with _users_code(agent_class.__name__):
        return agent_class()


@contextlib.contextmanager
def _users_code(name: str, what: str = "agent") -> Iterator[None]:
    """Such code often calls SB3's `load`, which reseeds the global generators, or `os.chdir`."""
    try:
        with kept_generators(), contextlib.chdir(os.curdir):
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
    importlib.invalidate_caches()
    others = (each for at, own in _modules.items() if at != file.parent for each in own.items())
    clashes = _clashes(file.parent) | {name for name, it in others if sys.modules.get(name) is it}
    _refuse_late_imports(file, clashes, {file})
    with _preferring(file.parent, clashes):
        if not is_path and ("." in module or not file.is_file()):
            return importlib.import_module(module)
        # The plain name is what worker processes can import, but it may belong to another file.
        found = "." not in file.stem and file.stem not in clashes and _spec_of(file.stem)
        if found and _place(found) == file:
            return importlib.import_module(file.stem)
        return _import_file(file)


def _spec_of(name: str) -> ModuleSpec | None:
    module = sys.modules.get(name)
    return getattr(module, "__spec__", None) if module else importlib.util.find_spec(name)


def _place(spec: ModuleSpec) -> Path:
    return Path(spec.origin or next(iter(spec.submodule_search_locations or ()), "")).resolve()


def _clashes(folder: Path) -> set[str]:
    """The folder's modules whose names would import others, but for libraries that are in use."""
    clashes = set()
    for name in {path.stem for path in folder.glob("[!._]*")} - sys.stdlib_module_names:
        own = name.isidentifier() and PathFinder.find_spec(name, [str(folder)])
        other = own and _spec_of(name)
        if not (own and other) or _place(own) == _place(other):
            continue
        is_in_use = name in sys.modules and str(other.origin).startswith(_LIBRARIES)
        is_mere_folder = other.origin and not own.origin  # Python prefers any real module
        if not (is_in_use or is_mere_folder):
            clashes.add(name)
    return clashes


@contextlib.contextmanager
def _preferring(folder: Path, clashes: set[str]) -> Iterator[None]:
    """While an agent loads, those names import its own modules, and others' paths are gone."""

    def take_out() -> dict[str, ModuleType]:
        names = [name for name in sys.modules if name.partition(".")[0] in clashes]
        return {name: sys.modules.pop(name) for name in names}

    others, before, known = take_out(), sys.path.copy(), set(sys.modules)
    hidden = {path for paths in _paths.values() for path in paths} - set(_paths[folder])
    sys.path[:] = shown = [str(folder), *(path for path in before if path not in hidden)]
    try:
        yield
    finally:
        # Its paths stay for later imports, and last, so that they hide nothing from earlier agents.
        added = [path for path in sys.path if path not in shown[1:]]
        _paths[folder] += [path for path in added if not str(path).startswith(_LIBRARIES)]
        sys.path[:] = before + [path for path in added if path not in before]
        for name in sys.modules.keys() - known:
            own = "." not in name and PathFinder.find_spec(name, _paths[folder])
            if own and (found := _spec_of(name)) and _place(own) == _place(found):
                _modules[folder][name] = sys.modules[name]
        take_out()
        sys.modules.update(others)


def _refuse_late_imports(
    file: Path, clashes: set[str], seen: set[Path], late: bool = False
) -> None:
    """An import inside a function runs during play, when its name is another folder's again."""
    if not (clashes and file.is_file()):
        return
    tree = ast.parse(file.read_bytes(), file)
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    inside = {id(node) for function in functions for node in ast.walk(function)}
    for node in ast.walk(tree):
        names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
        names += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
        for name in (each.partition(".")[0] for each in names):
            is_late, sibling = late or id(node) in inside, file.with_name(f"{name}.py")
            if is_late and name in clashes:
                raise ImportError(
                    f"another folder has a module {name!r} too, and {file} imports it inside a "
                    "function: move that import to the top of the file, or rename the module"
                )
            if sibling not in seen:
                _refuse_late_imports(sibling, clashes, seen | {sibling}, is_late)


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
