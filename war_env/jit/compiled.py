"""The decorators through which all Numba code is compiled."""

import contextlib
import functools
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from war_env.errors import InputError

if numba.config.DISABLE_JIT:
    raise InputError(
        "war-env cannot run with NUMBA_DISABLE_JIT set, because its kernels use processor "
        "instructions that Python lacks: unset it"
    )

Function = TypeVar("Function", bound=Callable[..., Any])
Operands = ParamSpec("Operands")
Result = TypeVar("Result")

ARRAY = numba.types.Array  # any array: an instruction gets its `type`, `data` and `strides`
TUPLE = numba.types.UniTuple  # any tuple of one type: an instruction gets a list
# Without Numba's runtime nothing can allocate or count references inside a loop.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_LONGEST_ROW = 576  # bytes worth prefetching: the usual observation


def inline(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    function.is_inline = True  # type: ignore[attr-defined]
    compile_with = register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)
    return cast(Function, compile_with(function))


def instruction(
    result: Any, *operands: Any
) -> Callable[[Callable[Concatenate[Any, Operands], Result]], Callable[Operands, Result]]:
    """An operation that Numba lacks, written with LLVM's builder. Callers leave the builder out."""

    def define(generate: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            unpack = functools.partial(_unpacked, context, builder)
            return generate(builder, *map(unpack, signature.args, values))

        @functools.wraps(generate)
        def typed(_: Any, *given: Any) -> Any:
            pairs = zip(operands, given, strict=True)
            return result(
                *(found if kind in (ARRAY, TUPLE) else kind for kind, found in pairs)
            ), lower

        return intrinsic(typed)

    return define


def _unpacked(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, TUPLE):
        return cgutils.unpack_tuple(builder, value)
    if not isinstance(kind, ARRAY):
        return value
    array = context.make_array(kind)(context, builder, value)
    return SimpleNamespace(type=kind, data=array.data, strides=array.strides)


@instruction(numba.void)
def unroll_in_caller(builder: Any) -> None:
    """Call this in a helper whose loop lengths are constants of its caller's. LLVM otherwise
    reshapes the loops for unknown lengths before it inlines them, and then cannot unroll them."""
    builder.function.attributes.add("optsize")


@instruction(numba.void, ARRAY, numba.int64)
def prefetch(builder: Any, array: Any, row: Any) -> None:
    """Start loading one record, or one row of floats, into the cache. Past the end is harmless."""
    size = array.type.dtype.size if array.type.ndim == 1 else _LONGEST_ROW
    byte_pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [byte_pointer, number, number, number])
    fetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    distance = builder.mul(row, builder.extract_value(array.strides, 0))
    start = builder.gep(builder.bitcast(array.data, byte_pointer), [distance])
    for offset in range(0, size, 64):
        builder.call(fetch, [builder.gep(start, [number(offset)]), *map(number, (0, 3, 1))])


def kernel(function: Function) -> Function:
    """An entry point from Python: cached on disk, and run without the GIL.

    Kernels check no bounds, so validate everything that reaches one.
    """
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    compile_for = dispatcher.compile

    def compile_with_cache(signature: Any) -> Any:
        # Not before the first call, when the helpers further down the kernel's file exist.
        # Numba files entries by name, and misses an edit to anything in another file.
        function.__qualname__ = f"{function.__name__}_{_digest(function)}"
        with contextlib.suppress(RuntimeError):  # nowhere to keep a cache
            dispatcher.enable_caching()
        with contextlib.suppress(OSError):  # a full disk: the kernel is compiled, though not kept
            return compile_for(signature)
        return compile_for(signature)

    dispatcher.compile = compile_with_cache
    return cast(Function, dispatcher)


def _digest(function: Callable[..., Any]) -> str:
    """A hash of this package's intrinsics, and of each helper and constant that a kernel uses."""
    machinery = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
    used = "\n".join(_describe(function, set())).encode()
    return hashlib.sha256(b"".join([*machinery, used])).hexdigest()[:12]


def _describe(value: Any, seen: set[FunctionType]) -> Iterator[str]:
    if isinstance(value, FunctionType):
        if value not in seen and (not seen or hasattr(value, "is_inline")):
            seen.add(value)
            cells = (cell.cell_contents for cell in value.__closure__ or ())
            for part in (value.__code__, value.__defaults__, *cells, *_globals_named_by(value)):
                yield from _describe(part, seen)
    elif isinstance(value, CodeType):
        yield from _describe((value.co_code, value.co_names, value.co_consts), seen)
    elif isinstance(value, tuple):
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.tolist()))
    elif isinstance(value, int | float | str | bytes | np.generic | np.dtype | None):
        yield repr(value)


def _globals_named_by(function: FunctionType) -> Iterator[Any]:
    """Those behind a module's name too, such as `encode.AT_WAR`."""
    names = function.__code__.co_names
    for value in map(function.__globals__.get, names):
        yield from map(vars(value).get, names) if isinstance(value, ModuleType) else [value]
