"""Observation arrays that are new to the caller, without the cost of new memory."""

import sys
from typing import Any

import numpy as np

from war_env.engine.state import Array

_KEPT = 3  # the caller's last, the one being filled, and one that a helper thread may still hold


class Buffers:
    """The system zeroes every large allocation page by page, which slows a large batch by a third.

    So memory is used again, but only once nothing refers to it: not an array, a slice or a tensor.
    """

    def __init__(self, shape: tuple[int, int]) -> None:
        self._shape = shape
        self._kept: list[Array] = []
        self._unused_count = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Buffers, (self._shape,)

    def fresh(self) -> Array:
        if not self._kept:
            self._kept = [np.full(self._shape, 0, np.float32) for _ in range(_KEPT)]
            self._unused_count = self._references(0)
        for index in range(_KEPT):
            if self._references(index) == self._unused_count:
                return self._kept[index].view()  # every view of this refers to the kept array too
        return np.empty(self._shape, np.float32)

    def _references(self, index: int) -> int:
        return sys.getrefcount(self._kept[index])
