"""What `muon-ppo` adds to SB3's zip, so that a run can go on. Reading it needs no torch."""

import itertools
import math
import zipfile
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from war_env.agents.network import Layer
from war_env.engine.state import Array
from war_env.files import PathLike

_MEMBER = "war_env/muon.npz"


class State(NamedTuple):
    """One network's weights and optimiser state. The arrays are flat, as `MLP.weights` is."""

    steps: int
    weights: Array
    average: Array
    momentum: Array
    squares: Array


def write_states(file: BinaryIO, *states: State) -> None:
    with (
        zipfile.ZipFile(file, "a") as archive,
        archive.open(_MEMBER, "w", force_zip64=True) as member,
    ):
        np.savez(member, *(each[1:] for each in states), steps=[each.steps for each in states])


def read_states(path: PathLike) -> tuple[State, ...]:
    """The actor's and the critic's, or a module's one."""
    with zipfile.ZipFile(path) as archive, np.load(archive.open(_MEMBER)) as saved:
        return tuple(State(int(n), *saved[f"arr_{at}"]) for at, n in enumerate(saved["steps"]))


def unflattened(flat: Array, sizes: Sequence[int]) -> tuple[Layer, ...]:
    """One of a state's arrays as layers. `sizes` are those of the input and of each layer."""
    shapes = [*itertools.pairwise(sizes), *((size,) for size in sizes[1:])]
    ends = np.cumsum([math.prod(shape) for shape in shapes])[:-1]
    parts = [part.reshape(shape) for part, shape in zip(np.split(flat, ends), shapes, strict=True)]
    return tuple(zip(parts[: len(sizes) - 1], parts[len(sizes) - 1 :], strict=True))
