"""Keeping a run's random numbers apart from those of the program around it."""

import contextlib
import random
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from war_env.agents.generators import kept_generators

Progress = Callable[[int, str], None]
Outside = Callable[[Callable[..., Any] | None], Callable[..., Any]]


@contextlib.contextmanager
def borrowed_generators() -> Iterator[Outside]:
    """Borrow the global generators, which SB3 draws from.

    It yields a wrapper that hands them back for each call of a user's function. That is also
    when a run or a match on another thread gets its turn with them.
    """
    import torch

    def outside(function: Callable[..., Any] | None) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            ours = random.getstate(), np.random.get_state(), torch.get_rng_state()
            borrowed.close()
            try:
                return function(*args) if function else None
            finally:
                time.sleep(0)
                borrowed.enter_context(kept_generators())
                random.setstate(ours[0])
                np.random.set_state(ours[1])
                torch.set_rng_state(ours[2])

        return call

    with contextlib.ExitStack() as borrowed:
        borrowed.enter_context(kept_generators())
        yield outside


@contextlib.contextmanager
def own_generators(progress: Progress | None) -> Iterator[Progress]:
    """The same, where `progress` is the user's only function."""
    with borrowed_generators() as outside:
        yield outside(progress)
