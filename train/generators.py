"""Keeping a run's random numbers apart from those of the program around it."""

import contextlib
import random
import time
from collections.abc import Callable, Iterator

import numpy as np

from war_env.agents.generators import kept_generators

Progress = Callable[[int, str], None]


@contextlib.contextmanager
def own_generators(progress: Progress | None) -> Iterator[Progress]:
    """Borrow the global generators, which SB3 draws from, and hand them back for `progress`.

    That is also when a run or a match on another thread gets its turn with them.
    """
    import torch

    def show(steps: int, note: str) -> None:
        ours = random.getstate(), np.random.get_state(), torch.get_rng_state()
        borrowed.close()
        if progress:
            progress(steps, note)
        time.sleep(0)
        borrowed.enter_context(kept_generators())
        random.setstate(ours[0])
        np.random.set_state(ours[1])
        torch.set_rng_state(ours[2])

    with contextlib.ExitStack() as borrowed:
        borrowed.enter_context(kept_generators())
        yield show
