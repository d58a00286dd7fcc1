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

from war_env.jit.compiled import ARRAY, inline, instruction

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


@instruction(_LANES, types.int64, types.int64)
def join(builder: Any, first: int, second: int) -> Lanes:
    """The bytes of two integers, lowest first, as the first eight lanes and the last eight."""
    halves = _bytes_of(builder, first), _bytes_of(builder, second)
    return builder.uitofp(_pick(builder, *halves, list(range(WIDTH))), _FLOATS)


def _nibble_counts(builder: Any, word: Any) -> Any:
    halves = _bytes_of(builder, word), _bytes_of(builder, builder.lshr(word, word.type(4)))
    nibbles = _pick(builder, *halves, [lane // 2 + 8 * (lane % 2) for lane in range(WIDTH)])
    signature = ir.FunctionType(_BYTES, [_BYTES])
    count = cgutils.get_or_insert_function(builder.module, signature, "llvm.ctpop.v16i8")
    return builder.call(count, [builder.and_(nibbles, _BYTES([15] * WIDTH))])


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


def _address(builder: Any, array: Any, start: int) -> Any:
    return builder.bitcast(cgutils.gep(builder, array.data, start), _FLOATS.as_pointer())


@instruction(_LANES, ARRAY, types.int64)
def load(builder: Any, array: Any, start: int) -> Lanes:
    """All 16 lanes of a contiguous float32 array, from a flat index on."""
    return builder.load(_address(builder, array, start), align=4)


@instruction(types.void, ARRAY, types.int64, _LANES)
def store(builder: Any, array: Any, start: int, vector: Lanes) -> None:
    builder.store(vector, _address(builder, array, start), align=4)


@instruction(types.void, ARRAY, types.int64, _LANES)
def store_half(builder: Any, array: Any, start: int, vector: Lanes) -> None:
    """The first eight lanes. Work on the others is then compiled away."""
    half = _pick(builder, vector, vector, list(range(WIDTH // 2)))
    address = builder.bitcast(_address(builder, array, start), half.type.as_pointer())
    builder.store(half, address, align=4)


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
