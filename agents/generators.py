"""The global generators of Python, NumPy and torch, which users' agents may sample from."""

import contextlib
import os
import random
import sys
import threading
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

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
        restore.callback(saved_generators())
        yield


def saved_generators() -> Callable[[], None]:
    """A function that puts the generators back as they are now."""
    states: list[Any]
    states = [(random.setstate, random.getstate()), (np.random.set_state, np.random.get_state())]
    states += [(generator.set_state, generator.get_state()) for generator in _torch_generators()]

    def restore() -> None:
        for set_state, state in states:
            set_state(state)

    return restore


@contextlib.contextmanager
def seeded_globals(key: int, *agents: Agent) -> Iterator[None]:
    """Make users' agents that sample from the generators repeatable, then put those back."""
    if not any(agent.runs_user_code for agent in agents):
        yield
        return
    with kept_generators():
        seed_generators(key % 2**32)
        yield


def seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    for generator in _torch_generators():
        generator.manual_seed(seed)


def _torch_generators() -> list[Any]:
    """The CPU's and the GPUs'. Torch lists CUDA's only once a GPU is in use."""
    if not (torch := sys.modules.get("torch")):
        return []
    apple = [torch.mps._get_default_mps_generator()] if torch.backends.mps.is_available() else []
    return [torch.default_generator, *torch.cuda.default_generators, *apple]
