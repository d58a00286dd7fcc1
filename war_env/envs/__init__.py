"""The environments: one `core`, and a thin adapter for each library."""

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """Load an adapter on first use, since some need an extra."""
    if name not in ("open_spiel", "pettingzoo", "sb3", "single", "vector"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
