"""Finding the object that `module:attribute` names, from the user's own folder."""

import importlib
import operator
import sys
from pathlib import Path
from typing import Any

from war_env.errors import InputError


def import_attribute(spec: str) -> Any:
    """The module may be a dotted name or a path to a .py file. A class is made with no arguments."""
    module_name, _, attribute = spec.rpartition(":")
    folder = Path.cwd()
    if module_name.endswith(".py"):
        folder, module_name = Path(module_name).resolve().parent, Path(module_name).stem
    # A console script has no current folder on its path. It stays there for later imports.
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
        found = operator.attrgetter(attribute)(module)
        return found() if isinstance(found, type) else found
    except Exception as error:
        raise InputError(f"cannot load agent {spec!r}: {type(error).__name__}: {error}") from error
