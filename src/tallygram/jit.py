"""How hot loops are compiled, and the few machine instructions that Numba does not offer."""

import functools
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.extending import intrinsic, is_jitted

from tallygram.errors import notify

Function = TypeVar("Function", bound=Callable[..., Any])

# In kernels, an unsigned index skips the check for negative ones, and uint64 must not meet a
# signed integer, which would give a float. Numba compiles a step again for each literal argument.
unsigned: Callable[[Any], Any] = np.uint64
signed: Callable[[Any], Any] = np.int64

_jit = functools.partial(njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def kernel(function: Function) -> Function:
    """A loop that Python calls: compiled on first use, cached on disk, and free of the GIL."""
    # Numba's cache watches only the kernel's own file, so the others go into the entry's name.
    others = _source_files(function) - {function.__code__.co_filename}
    function.__qualname__ += f"_{sum(os.stat(name).st_mtime_ns for name in others) % 10**18:x}"
    compiled: Any = _jit()(function)
    # If no cache folder can be written, every run compiles.
    with suppress(RuntimeError):
        compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


class _QuickCache(FunctionCache):
    """Numba's own cache imports its whole compiler before it loads a kernel: 0.4 s for nothing."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except (OSError, EOFError, pickle.UnpicklingError):  # cut short by a full disk, say
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(signature, compiled)


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel, which allocates nothing and which Python never calls."""
    return _jit(forceinline=True, no_cpython_wrapper=True, _nrt=False)(function)


def _source_files(function: Any) -> set[str]:
    files = {function.__code__.co_filename}
    for name in function.__code__.co_names:
        if is_jitted(callee := function.__globals__.get(name)):
            files |= _source_files(cast(Any, callee).py_func)
    return files


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("tallygram.") and not self.said:
            self.said = True
            notify("Compiling for this machine: a few seconds, on first use only.")

    def on_end(self, compiled: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def _instruction(result: Any, *operands: Any) -> Callable[[Any], Callable[..., Any]]:
    """Declare an instruction, from a function that emits it with an LLVM builder.

    Where `operands` starts with Ellipsis, callers pass an array and an index, and the function
    gets the address. Nothing checks that address: its callers keep it inside the array.
    """

    def declare(emit: Callable[..., Any]) -> Callable[..., Any]:
        def typer(typing: Any, *given: Any) -> Any:
            addressed = operands[0] is Ellipsis
            kinds = (given[0], types.int64, *operands[1:]) if addressed else operands

            def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
                values = cgutils.unpack_tuple(builder, packed[0])
                values = [
                    context.cast(builder, *each) for each in zip(values, given, kinds, strict=True)
                ]
                if addressed:
                    data = context.make_array(given[0])(context, builder, values[0]).data
                    values[:2] = [builder.gep(data, [values[1]])]
                made = emit(builder, *values)
                return context.get_dummy_value() if result is types.none else made

            return result(types.StarArgTuple.from_types(given)), generate

        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return declare


_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


@_instruction(types.uint64, ...)
def load8(builder: Any, address: Any) -> Any:
    """load8(array, i): the eight bytes from array[i] on."""
    return builder.load(builder.bitcast(address, _INT64.as_pointer()), align=1)


@_instruction(types.none, ..., types.uint64)
def store8(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, _INT64.as_pointer()), align=1)


@_instruction(types.none, ...)
def prefetch(builder: Any, address: Any) -> None:
    """prefetch(array, i): start fetching array[i] into the cache. Harmless at any index."""
    byte_pointer = ir.IntType(8).as_pointer()
    signature = ir.FunctionType(ir.VoidType(), [byte_pointer, _INT32, _INT32, _INT32])
    function = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], signature)
    builder.call(function, [builder.bitcast(address, byte_pointer), *map(_INT32, (0, 3, 1))])


@_instruction(types.uint64, ..., types.uint32, types.uint32)
def in_range16(builder: Any, address: Any, low: Any, width: Any) -> Any:
    """in_range16(cells, i, low, width): bit j says whether low <= cells[i + j] < low + width."""
    vector = ir.VectorType(_INT32, 16)

    def spread(value: Any) -> Any:
        first = builder.insert_element(vector(ir.Undefined), value, _INT32(0))
        return builder.shuffle_vector(first, first, vector(None))

    cells = builder.load(builder.bitcast(address, vector.as_pointer()), align=4)
    inside = builder.icmp_unsigned("<", builder.sub(cells, spread(low)), spread(width))
    return builder.zext(builder.bitcast(inside, ir.IntType(16)), _INT64)


@_instruction(types.int64, types.uint64)
def trailing_zeros(builder: Any, value: Any) -> Any:
    return builder.cttz(value, ir.IntType(1)(0))


@_instruction(types.int64, types.uint64)
def leading_zeros(builder: Any, value: Any) -> Any:
    return builder.ctlz(value, ir.IntType(1)(0))


@_instruction(types.float32, types.uint32)
def as_float(builder: Any, bits: Any) -> Any:
    return builder.bitcast(bits, ir.FloatType())


@_instruction(types.int64, types.int64)
def opaque(builder: Any, value: Any) -> Any:
    """The value itself, hidden from the compiler, which would turn a mask back into a branch."""
    return builder.asm(ir.FunctionType(_INT64, [_INT64]), "", "=r,0", [value], side_effect=False)
