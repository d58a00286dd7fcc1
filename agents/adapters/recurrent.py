"""A recurrent module's state: arrays with an axis of games, alone or in tuples, lists, dicts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any


def is_recurrent(module: object) -> bool:
    return callable(getattr(module, "initial_state", None))


@dataclass(frozen=True)
class StateLayout:
    """Turns a module's own state into a flat list with the games first, and back."""

    example: Any  # a state of one game
    axes: tuple[int, ...]  # each array's axis of games

    @classmethod
    def of(cls, module: Any) -> "StateLayout":
        example, axes = module.initial_state(1), []
        for one, two in zip(_leaves(example), _leaves(module.initial_state(2)), strict=True):
            if not hasattr(one, "shape"):
                raise ValueError(f"initial_state(n) must give tensors, not {one!r:.80}")
            sizes = list(zip(one.shape, two.shape, strict=True))
            if [pair for pair in sizes if pair[0] != pair[1]] != [(1, 2)]:
                raise ValueError(
                    "each tensor of initial_state(n) needs one axis of length n, and one has "
                    f"shape {tuple(one.shape)} for 1 game and {tuple(two.shape)} for 2"
                )
            axes.append(sizes.index((1, 2)))
        if not axes:
            raise ValueError("initial_state(n) gives no tensor")
        return cls(example, tuple(axes))

    def flat(self, state: Any) -> list[Any]:
        found, wanted = (list(_leaves(each)) for each in (state, self.example))
        if _row_shapes(found, self.axes) != _row_shapes(wanted, self.axes):
            shapes = [tuple(each.shape) if hasattr(each, "shape") else each for each in found]
            raise ValueError(f"expected a state like initial_state(n), not {shapes!r:.200}")
        return self.turned(state)

    def turned(self, state: Any) -> list[Any]:
        """`flat` without its check, which a tracer would take for a branch."""
        return self._swapped(_leaves(state))

    def nested(self, arrays: Iterable[Any]) -> Any:
        # cuDNN's recurrent layers refuse a state that is not contiguous.
        parts = self._swapped(arrays)
        packed = (each.contiguous() if hasattr(each, "contiguous") else each for each in parts)
        return _rebuilt(self.example, packed)

    def _swapped(self, arrays: Iterable[Any]) -> list[Any]:
        pairs = zip(arrays, self.axes, strict=True)
        return [each.swapaxes(0, axis) if axis else each for each, axis in pairs]


def _row_shapes(arrays: list[Any], axes: tuple[int, ...]) -> list[tuple[int, ...]] | None:
    if len(arrays) != len(axes) or not all(hasattr(each, "shape") for each in arrays):
        return None
    pairs = zip(arrays, axes, strict=True)
    return [(*each.shape[:axis], 1, *each.shape[axis + 1 :]) for each, axis in pairs]


def _leaves(state: Any) -> Iterator[Any]:
    if isinstance(state, dict):
        state = [state[key] for key in sorted(state)]
    if isinstance(state, tuple | list):
        for part in state:
            yield from _leaves(part)
    else:
        yield state


def _rebuilt(example: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(example, dict):
        return {key: _rebuilt(example[key], leaves) for key in sorted(example)}
    if isinstance(example, tuple | list):
        parts = [_rebuilt(part, leaves) for part in example]
        return getattr(example, "_make", type(example))(parts)  # a named tuple has `_make`
    return next(leaves)
