"""The checks that stand between any chosen action and the kernels."""

from typing import Any

import numpy as np

from war_env.engine.state import Array
from war_env.errors import InputError


def check_action(action: Any, count: int) -> int:
    """One action as an int. It takes what `Discrete(count)` contains, except for bools."""
    if type(action) is int or isinstance(action, np.integer):
        number = int(action)
    else:
        value = _as_array(action)
        number = int(value) if value.shape == () and value.dtype.kind in "iu" else -1
    if not 0 <= number < count:
        raise InputError(f"an action is a whole number from 0 to {count - 1}, not {action!r}")
    return number


def check_actions(actions: Any, size: int, count: int, rows: Array | None = None) -> Array:
    """A batch of `size` actions as int64, or an error for the whole batch.

    With `rows`, only those entries are checked and returned.
    """
    values = _as_array(actions)
    if values.shape != (size,):
        raise InputError(f"expected actions of shape ({size},), not {values.shape}")
    if values.dtype.kind not in "iuf":
        raise InputError(f"actions must be whole numbers, not of type {values.dtype}")
    if rows is not None:
        values = values[rows]
    # As unsigned numbers, negative actions are too large: one pass checks both ends.
    if values.dtype == np.int64 and values.view(np.uint64).max(initial=0) < count:
        return values if values.flags.carray else values.copy()
    bad = np.flatnonzero(~((values >= 0) & (values < count) & (values == np.trunc(values))))
    if len(bad):
        index = bad[0] if rows is None else rows[bad[0]]
        raise InputError(
            f"an action is a whole number from 0 to {count - 1}, "
            f"not {values[bad[0]]} (at index {index})"
        )
    return values.astype(np.int64)


def _as_array(actions: Any) -> Array:
    try:
        return np.asarray(actions)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot read the actions as an array of numbers: {error}") from error
