"""A SIMD vector of 16 floats, one lane per rank, for compiled code.

Numba leaves short loops scalar, and they are most of an observation. LLVM lowers these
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


def _splat(_: Any, value: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        first = builder.insert_element(_FLOATS(None), args[0], _INDEX(0))
        return _pick(builder, first, first, [0] * WIDTH)

    return _LANES(types.float32), generate


def _interleave(_: Any, even: Any, odd: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        even, odd = (builder.bitcast(arg, ir.VectorType(ir.IntType(8), 8)) for arg in args)
        order = [lane // 2 + 8 * (lane % 2) for lane in range(WIDTH)]
        return builder.uitofp(_pick(builder, even, odd, order), _FLOATS)

    return _LANES(types.int64, types.int64), generate


def _clip(_: Any, vector: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        value = args[0]
        for keep_if, bound in ((">", _FLOATS([0.0] * WIDTH)), ("<", _FLOATS([1.0] * WIDTH))):
            value = builder.select(builder.fcmp_ordered(keep_if, value, bound), value, bound)
        return value

    return _LANES(_LANES), generate


def _store(_: Any, row: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        data = context.make_array(row)(context, builder, args[0]).data
        target = cgutils.gep(builder, data, args[1])
        builder.store(args[2], builder.bitcast(target, _FLOATS.as_pointer()), align=4)

    return types.void(row, types.int64, _LANES), generate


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

# The same number in every lane.
splat: Callable[[Any], Lanes] = intrinsic(_splat)
# The bytes of two integers, lowest first, as the even and the odd lanes.
interleave: Callable[[int, int], Lanes] = intrinsic(_interleave)
# Each lane held between 0 and 1.
clip: Callable[[Lanes], Lanes] = intrinsic(_clip)
# Write all 16 lanes into a contiguous float32 row, from an index on.
store: Callable[[Any, int, Lanes], None] = intrinsic(_store)
