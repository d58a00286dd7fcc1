"""Sets of small numbers as the bits of a 64-bit integer."""

# mypy: warn-return-any=false

from typing import Any

from llvmlite import ir
from numba import types

from war_env.jit.compiled import ARRAY, inline, instruction, unroll_in_caller
from war_env.jit.lanes import spread


@instruction(types.int64, types.int64)
def count(builder: Any, members: int) -> int:
    return builder.ctpop(members)


@instruction(types.int64, types.int64)
def lowest(builder: Any, members: int) -> int:
    """64 for the empty set."""
    return builder.cttz(members, ir.IntType(1)(0))


@instruction(types.int64, types.boolean, types.int64, types.int64)
def either(builder: Any, condition: bool, if_true: int, if_false: int) -> int:
    """`a if condition else b` without a branch, for conditions that cannot be predicted."""
    choice = builder.select(condition, if_true, if_false)
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


@instruction(types.int64, types.int64)
def opaque(builder: Any, value: int) -> int:
    """The same value, which LLVM cannot see through. So it cannot vectorise the loop around it
    into a gather, which is slower than a few plain loads, or turn arithmetic on it into a branch.
    """
    nothing = ir.InlineAsm(ir.FunctionType(ir.IntType(64), [ir.IntType(64)]), "", "=r,0")
    return builder.call(nothing, [value], attrs=("readnone", "nounwind"))


@instruction(types.void, ARRAY, types.int64)
def remove_from_each(builder: Any, sets: Any, members: int) -> None:
    """Strike members from every set in a record's array, as one SIMD operation."""
    vector = ir.VectorType(ir.IntType(64), sets.type.shape[0])
    pointer = builder.bitcast(sets.data, vector.as_pointer())
    keep = spread(builder, builder.not_(members), vector)
    builder.store(builder.and_(builder.load(pointer, align=8), keep), pointer, align=8)


@inline
def nth(members: int, index: int) -> int:
    """The member that has `index` members below it."""
    for step in range(3):  # most sets are small, and a loop of unknown length mispredicts
        members = either(step < index, members & (members - 1), members)
    for _ in range(3, index):
        members &= members - 1
    return lowest(members)


@inline
def nth_of_few(members: int, index: int, largest_index: int) -> int:
    """`nth` up to a largest index, in fixed steps: a branch on a player's choice mispredicts."""
    unroll_in_caller()
    for step in range(largest_index):
        members = either(step < index, members & (members - 1), members)
    return lowest(members)
