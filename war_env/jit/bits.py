"""Sets of small numbers as the bits of a 64-bit integer."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from war_env.jit.compiled import inline, unroll_in_caller
from war_env.jit.lanes import spread


def _count(_: Any, members: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


def _lowest(_: Any, members: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), generate


def _either(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64, types.int64), generate


def _remove_from_each(_: Any, sets: Any, members: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        vector = ir.VectorType(ir.IntType(64), sets.shape[0])
        data = context.make_array(sets)(context, builder, args[0]).data
        pointer = builder.bitcast(data, vector.as_pointer())
        keep = spread(builder, builder.not_(args[1]), vector)
        builder.store(builder.and_(builder.load(pointer, align=8), keep), pointer, align=8)

    return types.void(sets, types.int64), generate


# `a if condition else b` without a branch, for conditions that cannot be predicted.
either: Callable[[bool, int, int], int] = intrinsic(_either)
# Strike members from every set in a record's array, as one SIMD operation.
remove_from_each: Callable[[Any, int], None] = intrinsic(_remove_from_each)
count: Callable[[int], int] = intrinsic(_count)
lowest: Callable[[int], int] = intrinsic(_lowest)  # 64 for the empty set


@inline
def nth(members: int, index: int) -> int:
    """The member that has `index` members below it."""
    for _ in range(index):
        members &= members - 1
    return lowest(members)


@inline
def nth_of_few(members: int, index: int, largest_index: int) -> int:
    """`nth` up to a largest index, in fixed steps: a branch on a player's choice mispredicts."""
    unroll_in_caller()
    for step in range(largest_index):
        members = either(step < index, members & (members - 1), members)
    return lowest(members)
