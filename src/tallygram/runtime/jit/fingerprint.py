"""A hash of all that a kernel's machine code depends on, so that a cached one is never stale."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import xxhash
from numba.extending import is_jitted


def fingerprint(*values: Any) -> str:
    """A hash of these values, and of the steps and constants that functions among them use."""
    return xxhash.xxh3_128_hexdigest(b"\0".join([_this_folder(), *_contents(values, set())]))


@cache
def _this_folder() -> bytes:
    """The source of this folder, which defines our instructions and the compiler's options."""
    return b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))


def _contents(value: Any, seen: set[Any]) -> Iterator[bytes]:
    value = value.py_func if is_jitted(value) else value
    parts: Any = ()
    if isinstance(value, np.ndarray):
        parts = value.dtype, value.shape, value.tobytes()
    elif isinstance(value, int | float | str | bytes | slice | np.generic | np.dtype | None):
        yield repr(value).encode()
    elif isinstance(value, tuple | list):
        parts = len(value), *value
    elif isinstance(value, frozenset):
        parts = sorted(map(repr, value))
    elif isinstance(value, CodeType):
        parts = value.co_code, value.co_consts, value.co_names, value.co_varnames
    elif not getattr(value, "__module__", "").startswith("tallygram.") or value in seen:
        parts = (getattr(value, "__name__", type(value).__name__),)
    elif isinstance(value, FunctionType):
        seen.add(value)
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = value.__code__, value.__defaults__, enclosed, *_globals_used(value.__code__, value)
    elif hasattr(value, "_fields"):  # a NamedTuple
        seen.add(value)
        methods = [each for each in vars(value).values() if isinstance(each, FunctionType)]
        parts = value.__module__, value.__name__, value._fields, methods
    for part in parts:
        yield from _contents(part, seen)


def _globals_used(code: CodeType, function: FunctionType) -> Iterator[Any]:
    for name in code.co_names:
        value = function.__globals__.get(name)
        if isinstance(value, ModuleType) and value.__name__.startswith("tallygram."):
            yield from map(vars(value).get, code.co_names)
        yield value
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_used(inner, function)
