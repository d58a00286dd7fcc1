"""Keeping a run's random numbers apart from those of the program around it."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from war_env.agents.generators import kept_generators, saved_generators

Progress = Callable[[int, str], None]
Outside = Callable[[Callable[..., Any] | None], Callable[..., Any]]


@contextlib.contextmanager
def borrowed_generators() -> Iterator[Outside]:
    """Borrow the global generators, which SB3 draws from.

    It yields a wrapper that hands them back for each call of a user's function. That is also
    when a run or a match on another thread gets its turn with them.
    """
    import torch  # noqa: F401 (its generator is kept only once it is imported)

    def outside(function: Callable[..., Any] | None) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            restore_ours = saved_generators()
            borrowed.close()
            try:
                return function(*args) if function else None
            finally:
                time.sleep(0)
                borrowed.enter_context(kept_generators())
                restore_ours()

        return call

    with contextlib.ExitStack() as borrowed:
        borrowed.enter_context(kept_generators())
        yield outside
