"""The two decorators through which all Numba code is compiled."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime nothing can allocate or count references inside a loop.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_LONGEST_ROW = 576  # bytes worth prefetching: the usual observation


def inline(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    function.is_inline = True  # type: ignore[attr-defined]
    compile_with = register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)
    return cast(Function, compile_with(function))


def _unroll_in_caller(_: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, ___: Any) -> None:
        builder.function.attributes.add("optsize")

    return numba.void(), generate


# Call this in a helper whose loop lengths are constants of its caller's. LLVM otherwise reshapes
# the loops for unknown lengths before it inlines the helper, and then cannot unroll them.
unroll_in_caller: Callable[[], None] = intrinsic(_unroll_in_caller)


def _prefetch(_: Any, array: Any, row: Any) -> Any:
    size = array.dtype.size if array.ndim == 1 else _LONGEST_ROW

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        byte_pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [byte_pointer, number, number, number])
        fetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        rows = context.make_array(array)(context, builder, args[0])
        distance = builder.mul(args[1], builder.extract_value(rows.strides, 0))
        start = builder.gep(builder.bitcast(rows.data, byte_pointer), [distance])
        for offset in range(0, size, 64):
            builder.call(fetch, [builder.gep(start, [number(offset)]), *map(number, (0, 3, 1))])

    return numba.void(array, numba.int64), generate


# Start loading one record, or one row of floats, into the cache. A row past the end is harmless.
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)


def kernel(function: Function) -> Function:
    """An entry point from Python: cached on disk, and run without the GIL.

    Kernels check no bounds, so validate everything that reaches one.
    """
    # Numba's cache misses an edit to a helper in another file. It files entries by name.
    function.__qualname__ += "_" + _digest(frozenset(_helper_files(function, set())))
    options = {"nogil": True, "no_cfunc_wrapper": True, **_OPTIONS}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # nowhere to keep a cache: compile in each process
        return cast(Function, numba.njit(**options)(function))


def _helper_files(function: Any, found: set[str]) -> set[str]:
    found.add(function.__code__.co_filename)
    for value in list(function.__globals__.values()):
        is_helper = getattr(value, "__dict__", {}).get("is_inline")
        if is_helper and value.__code__.co_filename not in found:
            _helper_files(value, found)
    return found


@functools.cache
def _digest(helper_files: frozenset[str]) -> str:
    files = {*Path(__file__).parent.glob("*.py"), *map(Path, helper_files)}
    sources = sorted(file.read_bytes() for file in files if file.is_file())
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]
