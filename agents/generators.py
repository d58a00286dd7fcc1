"""The global generators of Python, NumPy and torch, which users' agents may sample from."""

import contextlib
import os
import random
import sys
import threading
from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np

from war_env.agents.base import Agent

# The process has one set of them, so threads that seed or restore it take turns.
_shared = SimpleNamespace(lock=threading.RLock())
if hasattr(os, "register_at_fork"):  # the thread that holds the lock is not in the child
    os.register_at_fork(after_in_child=lambda: setattr(_shared, "lock", threading.RLock()))


@contextlib.contextmanager
def kept_generators() -> Iterator[None]:
    """Put the generators back as they were."""
    with _shared.lock, contextlib.ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
        yield


@contextlib.contextmanager
def seeded_globals(key: int, *agents: Agent) -> Iterator[None]:
    """Make users' agents that sample from the generators repeatable, then put those back."""
    if not any(agent.runs_user_code for agent in agents):
        yield
        return
    with kept_generators():
        seed = key % 2**32
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(seed)
        yield
