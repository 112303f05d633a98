"""How hot loops are compiled, and the few machine instructions that Numba does not offer."""

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core import event
from numba.extending import intrinsic, is_jitted

from tallygram.errors import notify

Function = TypeVar("Function", bound=Callable[..., Any])

_jit = functools.partial(njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def kernel(function: Function) -> Function:
    """A loop that Python calls: compiled on first use, cached on disk, and free of the GIL."""
    # Numba's cache watches only the kernel's own file, so the others go into the entry's name.
    others = _source_files(function) - {function.__code__.co_filename}
    function.__qualname__ += f"_{sum(os.stat(name).st_mtime_ns for name in others) % 10**18:x}"
    try:
        return cast(Function, _jit(cache=True)(function))
    except RuntimeError:  # No cache folder can be written: compile on every run.
        return cast(Function, _jit()(function))


def step(function: Function) -> Function:
    """A part of a kernel, which allocates nothing and which Python never calls."""
    return cast(Function, _jit(forceinline=True, no_cpython_wrapper=True, _nrt=False)(function))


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


event.register("numba:compile", _CompileNotice())  # type: ignore[no-untyped-call]


def _instruction(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Declare an instruction on array[index], from a function of the builder and that address."""

    def declare(emit: Callable[..., Any]) -> Callable[..., Any]:
        def typer(typing: Any, array: Any, index: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                data = context.make_array(array)(context, builder, values[0]).data
                made = emit(builder, builder.gep(data, [values[1]]))
                return context.get_dummy_value() if made is None else made

            return result(array, types.int64), generate

        typer.__name__ = emit.__name__
        return cast(Callable[..., Any], intrinsic(typer))

    return declare


@_instruction(types.uint64)
def load8(builder: Any, address: Any) -> Any:
    """load8(array, i): eight bytes from array[i] on. The caller pads the array."""
    return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)


@_instruction(types.none)
def prefetch(builder: Any, address: Any) -> None:
    """prefetch(array, i): start fetching array[i] into the cache. Harmless at any index."""
    byte_pointer, int32 = ir.IntType(8).as_pointer(), ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [byte_pointer, int32, int32, int32])
    function = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], signature)
    builder.call(function, [builder.bitcast(address, byte_pointer), int32(0), int32(3), int32(1)])


def _store8(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.gep(
            context.make_array(array)(context, builder, values[0]).data, [values[1]]
        )
        builder.store(values[2], builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(array, types.int64, types.uint64), generate


def _trailing_zeros(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


def _as_float(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.FloatType())

    return types.float32(types.uint32), generate


store8: Callable[[Any, Any, Any], None] = intrinsic(_store8)
trailing_zeros: Callable[[Any], int] = intrinsic(_trailing_zeros)
as_float: Callable[[Any], float] = intrinsic(_as_float)
