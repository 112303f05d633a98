"""How hot loops are compiled: a `kernel` for Python to call, and a `step` for kernels to call."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, typeof, types
from numba.extending import models, overload_method, register_model, typeof_impl

from tallygram.runtime.jit import internals
from tallygram.runtime.jit.instructions import (
    as_float,
    count_ones,
    in_range16,
    leading_zeros,
    load8,
    on_stack,
    opaque,
    prefetch,
    store8,
    trailing_zeros,
)
from tallygram.runtime.jit.pipelines import KernelCompiler, StepCompiler

__all__ = [
    "allocating_kernel", "as_float", "compiled_for", "count_ones", "in_range16", "kernel",
    "leading_zeros", "load8", "on_stack", "opaque", "prefetch", "quick_call", "signed", "step",
    "store8", "trailing_zeros", "unsigned", "with_methods",
]  # fmt: skip

Class = TypeVar("Class", bound=type)
Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels use these casts for three reasons. An unsigned index needs no check for negative values.
# Arithmetic on a uint64 and a signed integer would give a float. And Numba compiles a step anew for
# each literal argument, so `signed(0)` is passed in place of `0`.
unsigned: Callable[[Any], Any] = np.uint64
signed: Callable[[Any], Any] = np.int64

_ALLOCATING: Any = {"nogil": True, "error_model": "numpy", "pipeline_class": KernelCompiler}
_ALLOCATING |= internals.options(no_cfunc_wrapper=True)
_KERNEL = _ALLOCATING | internals.options(_nrt=False)
_STEP = _KERNEL | internals.options(forceinline=True, no_cpython_wrapper=True)
_STEP["pipeline_class"] = StepCompiler


def kernel(function: Function) -> Function:
    """A loop that Python calls: compiled on first use, cached on disk, and free of the GIL.

    Its caller allocates the arrays. So it need not count references, and compiles faster.
    """
    return internals.cached(njit(**_KERNEL)(function))


def allocating_kernel(function: Function) -> Function:
    """A kernel that makes arrays of its own."""
    return internals.cached(njit(**_ALLOCATING)(function))


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that is inlined into kernels. It allocates nothing, and Python cannot call it."""
    return njit(**_STEP)(function)


def quick_call(function: Function) -> Function:
    """A kernel so short that the call is most of its cost.

    It keeps the GIL, and callers rely on that to share its working arrays between threads.
    """
    return internals.cached(njit(**_KERNEL | {"nogil": False})(function))


def compiled_for(function: Function, *example: Any) -> Function:
    """A kernel without its check of types, for speed. Every call must have the example's types."""
    return cast(Any, function).compile(tuple(map(typeof, example)))


class _WithMethods(types.NamedTuple):
    """A Numba type of our own, so that our methods shadow no field of anyone else's tuples."""


register_model(_WithMethods)(models.TupleModel)
_dispatched: set[str] = set()


def with_methods(kind: Class) -> Class:
    """Make a NamedTuple's methods steps. A kernel is compiled for each class that it is given."""
    typeof_impl.register(kind, lambda value, _: _WithMethods(list(map(typeof, value)), kind))
    for name, function in vars(kind).items():
        is_method = isinstance(function, FunctionType) and not name.startswith("_")
        if is_method and name not in _dispatched:
            _dispatched.add(name)  # Numba would compile a method once for each registration.
            _dispatch_by_class(name, function)
    return kind


def _dispatch_by_class(name: str, function: FunctionType) -> None:
    @functools.wraps(function)  # All methods of one name must have the same parameters.
    def choose(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, name, None)

    how: Any = {"jit_options": _STEP, "strict": False}
    overload_method(_WithMethods, name, **how)(choose)
