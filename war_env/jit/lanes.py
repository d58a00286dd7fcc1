"""A SIMD vector of 16 floats, for compiled code.

Numba leaves short loops scalar, and they are most of the work. LLVM lowers these
vectors to whatever the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

Lanes = Any
WIDTH = 16

_INDEX = ir.IntType(32)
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


def _splat(_: Any, value: Any) -> Any:
    return _LANES(types.float32), lambda _, builder, __, args: spread(builder, args[0], _FLOATS)


def _interleave(_: Any, even: Any, odd: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        even, odd = (builder.bitcast(arg, ir.VectorType(ir.IntType(8), 8)) for arg in args)
        order = [lane // 2 + 8 * (lane % 2) for lane in range(WIDTH)]
        return builder.uitofp(_pick(builder, even, odd, order), _FLOATS)

    return _LANES(types.int64, types.int64), generate


def _bound(crosses: str) -> Any:
    def typed(_: Any, vector: Any, bound: Any) -> Any:
        def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
            return builder.select(builder.fcmp_ordered(crosses, args[1], args[0]), args[1], args[0])

        return _LANES(_LANES, _LANES), generate

    return intrinsic(typed)


def _fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        signature = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        fused = cgutils.get_or_insert_function(builder.module, signature, "llvm.fmuladd.v16f32")
        return builder.call(fused, args)

    return _LANES(_LANES, _LANES, _LANES), generate


def _nonzero(_: Any, vector: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        flags = builder.fcmp_unordered("!=", args[0], _FLOATS([0.0] * WIDTH))
        return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(_LANES), generate


def _total(_: Any, vector: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        sums = args[0]
        while half := sums.type.count // 2:
            parts = (_pick(builder, sums, sums, [*range(at, at + half)]) for at in (0, half))
            sums = builder.fadd(*parts)
        return builder.extract_element(sums, _INDEX(0))

    return types.float32(_LANES), generate


def _clip(_: Any, vector: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        value = args[0]
        for keep_if, bound in ((">", _FLOATS([0.0] * WIDTH)), ("<", _FLOATS([1.0] * WIDTH))):
            value = builder.select(builder.fcmp_ordered(keep_if, value, bound), value, bound)
        return value

    return _LANES(_LANES), generate


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(cgutils.gep(builder, data, start), _FLOATS.as_pointer())


def _load(_: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=4)

    return _LANES(array, types.int64), generate


def _store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=4)

    return types.void(array, types.int64, _LANES), generate


def _define(operation: Any, instruction: str) -> None:
    def typed(_: Any, left: Any, right: Any) -> Any:
        def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args)

        return _LANES(_LANES, _LANES), generate

    apply = intrinsic(typed)
    overload(operation, jit_options={"forceinline": True, "no_cfunc_wrapper": True})(
        lambda left, right: (lambda left, right: apply(left, right)) if left == _LANES else None
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

# The same number in every lane.
splat: Callable[[Any], Lanes] = intrinsic(_splat)
# The bytes of two integers, lowest first, as the even and the odd lanes.
interleave: Callable[[int, int], Lanes] = intrinsic(_interleave)
# Each lane held between 0 and 1.
clip: Callable[[Lanes], Lanes] = intrinsic(_clip)
# Each lane held to a bound. NaN stays NaN.
at_least: Callable[[Lanes, Lanes], Lanes] = _bound(">")
at_most: Callable[[Lanes, Lanes], Lanes] = _bound("<")
# `a * b + c`, as one instruction where the processor has it.
fma: Callable[[Lanes, Lanes, Lanes], Lanes] = intrinsic(_fma)
# A bit for each lane that is not 0, and the sum of the lanes.
nonzero: Callable[[Lanes], int] = intrinsic(_nonzero)
total: Callable[[Lanes], float] = intrinsic(_total)
# Read or write all 16 lanes in a contiguous float32 array, from a flat index on.
load: Callable[[Any, int], Lanes] = intrinsic(_load)
store: Callable[[Any, int, Lanes], None] = intrinsic(_store)
