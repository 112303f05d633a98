"""How hot loops are compiled: a `kernel` for Python to call, and a `step` for kernels to call."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import njit, types
from numba.extending import overload_method

from tallygram.runtime.jit import internals
from tallygram.runtime.jit.instructions import (
    as_float,
    count_ones,
    in_range16,
    leading_zeros,
    load8,
    opaque,
    prefetch,
    store8,
    trailing_zeros,
)

__all__ = [
    "as_float", "count_ones", "in_range16", "kernel", "leading_zeros", "load8", "method", "opaque",
    "prefetch", "signed", "step", "store8", "trailing_zeros", "unsigned",
]  # fmt: skip

Function = TypeVar("Function", bound=Callable[..., Any])

# In kernels, an unsigned index skips the check for negative ones, and uint64 must not meet a
# signed integer, which would give a float. Numba compiles a step again for each literal argument.
unsigned: Callable[[Any], Any] = np.uint64
signed: Callable[[Any], Any] = np.int64

_KERNEL = {"nogil": True, "error_model": "numpy", **internals.options(no_cfunc_wrapper=True)}
_STEP = _KERNEL | internals.options(forceinline=True, no_cpython_wrapper=True, _nrt=False)


def kernel(function: Function) -> Function:
    """A loop that Python calls: compiled on first use, cached on disk, and free of the GIL."""
    return internals.cached(njit(**_KERNEL)(function))


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel, which allocates nothing and which Python never calls."""
    return njit(**_STEP)(function)


def method(function: Callable[..., Any]) -> Callable[..., Any]:
    """A step in the body of a NamedTuple. A kernel is compiled for each class that it is given."""
    _dispatch_by_class(function.__name__)
    return function


@functools.cache
def _dispatch_by_class(name: str) -> None:
    @overload_method(types.BaseNamedTuple, name, jit_options=_STEP, strict=False)
    def choose(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, name, None)
