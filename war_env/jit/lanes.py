"""A SIMD vector of 16 floats, for compiled code.

Numba leaves short loops scalar, and they are most of the work. LLVM lowers these
vectors to whatever the processor has.
"""

# mypy: warn-return-any=false

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from war_env.jit.compiled import ARRAY, TUPLE, inline, instruction

Lanes = Any
WIDTH = 16

_INDEX = ir.IntType(32)
_BYTES = ir.VectorType(ir.IntType(8), WIDTH)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(
    lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _FLOATS)
)


def _pick(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    indices = ir.Constant(ir.VectorType(_INDEX, len(order)), order)
    return builder.shuffle_vector(first, second, indices)


def spread(builder: Any, value: Any, vector_type: Any) -> Any:
    """LLVM code for a vector that has `value` in every lane."""
    first = builder.insert_element(vector_type(None), value, _INDEX(0))
    return _pick(builder, first, first, [0] * vector_type.count)


@instruction(_LANES, types.float32)
def splat(builder: Any, value: Any) -> Lanes:
    """The same number in every lane."""
    return spread(builder, value, _FLOATS)


def _bytes_of(builder: Any, word: int) -> Any:
    return builder.bitcast(word, ir.VectorType(_BYTES.element, 8))


@instruction(_LANES, types.int64)
def of_bytes(builder: Any, word: int) -> Lanes:
    """The bytes of an integer, lowest first, as the first eight lanes."""
    floats = builder.uitofp(_bytes_of(builder, word), ir.VectorType(_FLOATS.element, 8))
    return _widened(builder, floats)


def _nibble_counts(builder: Any, word: Any) -> Any:
    halves = _bytes_of(builder, word), _bytes_of(builder, builder.lshr(word, word.type(4)))
    nibbles = _pick(builder, *halves, [lane // 2 + 8 * (lane % 2) for lane in range(WIDTH)])
    return _count(builder, builder.and_(nibbles, _BYTES([15] * WIDTH)))


def _count(builder: Any, vector: Any) -> Any:
    signature = ir.FunctionType(vector.type, [vector.type])
    name = f"llvm.ctpop.v{vector.type.count}{vector.type.element}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [vector])


@instruction(_LANES, types.int64, types.int64)
def nibble_surplus(builder: Any, first: int, second: int) -> Lanes:
    """For each nibble, lowest first, how many more bits it has set in `first` than in `second`."""
    counts = _nibble_counts(builder, first), _nibble_counts(builder, second)
    return builder.sitofp(builder.sub(*counts), _FLOATS)


@instruction(_LANES, types.int64)
def nibble_tails(builder: Any, word: int) -> Lanes:
    """For each nibble, lowest first, how many bits are set in it and in those above."""
    sums = _nibble_counts(builder, word)
    for shift in (1, 2, 4, 8):
        above = _pick(builder, sums, _BYTES(None), [*range(shift, shift + WIDTH)])
        sums = builder.add(sums, above)
    return builder.uitofp(sums, _FLOATS)


@instruction(_LANES, TUPLE, types.int64, TUPLE)
def weigh(builder: Any, sets: Any, among: int, digits: Any) -> Lanes:
    """A lane for each set, with the total weight of its members that are `among` these.

    A member weighs 2**k for each `digits[k]` that it is in.
    """
    size = len(sets)
    words = ir.VectorType(ir.IntType(64), size)
    members = sums = words(None)
    for lane, word in enumerate(sets):
        members = builder.insert_element(members, word, _INDEX(lane))
    members = builder.and_(members, spread(builder, among, words))
    for digit in reversed(digits):
        found = _count(builder, builder.and_(members, spread(builder, digit, words)))
        sums = builder.add(builder.add(sums, sums), found)
    narrow = builder.trunc(sums, ir.VectorType(_INDEX, size))
    floats = builder.sitofp(narrow, ir.VectorType(_FLOATS.element, size))
    return _widened(builder, floats)


def _widened(builder: Any, vector: Any) -> Lanes:
    """A shorter vector as the first lanes. The others are undefined."""
    size = vector.type.count
    return _pick(builder, vector, vector.type(ir.Undefined), [min(at, size) for at in range(WIDTH)])


@instruction(_LANES, _LANES, _LANES)
def at_least(builder: Any, vector: Lanes, bound: Lanes) -> Lanes:
    """Each lane held to a bound. Where either is NaN, the first stays."""
    return builder.select(builder.fcmp_ordered(">", bound, vector), bound, vector)


@instruction(_LANES, _LANES, _LANES)
def at_most(builder: Any, vector: Lanes, bound: Lanes) -> Lanes:
    return builder.select(builder.fcmp_ordered("<", bound, vector), bound, vector)


@inline
def clip(vector: Lanes) -> Lanes:
    """Each lane held between 0 and 1. NaN becomes 0."""
    return at_most(splat(1), at_least(splat(0), vector))


@instruction(_LANES, _LANES, _LANES, _LANES)
def fma(builder: Any, left: Lanes, right: Lanes, addend: Lanes) -> Lanes:
    """`left * right + addend`, as one instruction where the processor has it."""
    signature = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    fused = cgutils.get_or_insert_function(builder.module, signature, "llvm.fmuladd.v16f32")
    return builder.call(fused, [left, right, addend])


@instruction(types.int64, _LANES)
def nonzero(builder: Any, vector: Lanes) -> int:
    """A bit for each lane that is not 0."""
    flags = builder.fcmp_unordered("!=", vector, _FLOATS([0.0] * WIDTH))
    return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), ir.IntType(64))


@instruction(types.float32, _LANES)
def total(builder: Any, sums: Lanes) -> float:
    while half := sums.type.count // 2:
        parts = (_pick(builder, sums, sums, [*range(at, at + half)]) for at in (0, half))
        sums = builder.fadd(*parts)
    return builder.extract_element(sums, _INDEX(0))


def _address(builder: Any, array: Any, start: int, size: int) -> Any:
    vector = ir.VectorType(_FLOATS.element, size)
    return builder.bitcast(cgutils.gep(builder, array.data, start), vector.as_pointer())


def _loader(size: int) -> Callable[[Any, int], Lanes]:
    def load(builder: Any, array: Any, start: int) -> Lanes:
        return _widened(builder, builder.load(_address(builder, array, start, size), align=4))

    return instruction(_LANES, ARRAY, types.int64)(load)


def _storer(size: int) -> Callable[[Any, int, Lanes], None]:
    def store(builder: Any, array: Any, start: int, vector: Lanes) -> None:
        first = _pick(builder, vector, vector, list(range(size)))
        builder.store(first, _address(builder, array, start, size), align=4)

    return instruction(types.void, ARRAY, types.int64, _LANES)(store)


# The first lanes, at a flat index of a contiguous float32 array. Work on the rest is compiled away.
load, load_half, load_four, load_two = map(_loader, (WIDTH, WIDTH // 2, 4, 2))
store, store_half, store_four, store_two = map(_storer, (WIDTH, WIDTH // 2, 4, 2))


def _spreader(lane: int) -> Callable[[Lanes], Lanes]:
    order = [at - at % 4 + lane for at in range(WIDTH)]
    return instruction(_LANES, _LANES)(lambda builder, each: _pick(builder, each, each, order))


# Each group of four lanes is filled with one of its own.
firsts, seconds, thirds = map(_spreader, range(3))


def _define(operation: Any, generate: Callable[[Any, Lanes, Lanes], Lanes]) -> None:
    apply = instruction(_LANES, _LANES, _LANES)(lambda builder, a, b: generate(builder, a, b))
    overload(operation, jit_options={"forceinline": True, "no_cfunc_wrapper": True})(
        lambda left, right: (lambda left, right: apply(left, right)) if left == _LANES else None
    )


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
