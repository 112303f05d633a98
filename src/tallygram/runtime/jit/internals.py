"""The only file that uses Numba's private names. If they go, each run compiles its kernels anew.

Numba's own cache will not do: it goes by the date of one file, runs a damaged entry, and imports
the whole compiler before it loads anything.
"""

import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import xxhash

from tallygram.runtime import progress
from tallygram.runtime.errors import notify
from tallygram.runtime.jit.fingerprint import fingerprint
from tallygram.runtime.progress import cold_start

_CHECKSUM_BYTES = 16

# A fork waits until no other thread is compiling or loading a kernel. Otherwise the child would
# inherit the compiler's lock without the thread that is to release it. Windows has no fork.
with suppress(ImportError, AttributeError):
    from numba.core.compiler_lock import global_compiler_lock as _lock

    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def options(**wanted: bool) -> dict[str, bool]:
    """Those of some undocumented options that this Numba has. They save time and change nothing."""
    with suppress(ImportError):
        from numba.core.registry import cpu_target

        return {name: on for name, on in wanted.items() if hasattr(cpu_target.options, name)}
    return {}


def cached(dispatcher: Any) -> Any:
    with suppress(ImportError):
        from numba.core.caching import NullCache

        dispatcher._cache = type("Cache", (_Cache, NullCache), {})(dispatcher.py_func)
    return dispatcher


def _classes(kinds: Any) -> list[Any]:
    """The NamedTuple classes of some Numba types, and of the tuples nested in them."""
    return [
        (getattr(kind, "instance_class", None), _classes(getattr(kind, "types", ())))
        for kind in kinds
    ]


class _Cache:
    """An entry is named by its fingerprint. One that fails to load is compiled and replaced."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def _entry(self, signature: Any, context: Any) -> Path:
        from numba.core.caching import FunctionCache

        function, config = self._function, cast(Any, numba.config)
        machine = sys.version, numba.__version__, context.codegen().magic_tuple()
        settings = config.BOUNDSCHECK, str(config.OPT), config.DEBUGINFO_DEFAULT
        name = fingerprint(
            function, function.__module__, str(signature), _classes(signature), machine, settings
        )
        return Path(config.CACHE_DIR or FunctionCache(function).cache_path, f"{name}.kernel")

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            from numba.core.compiler import CompileResult
            from numba.core.runtime.nrt import rtsys

            data = self._entry(signature, context).read_bytes()
            if xxhash.xxh3_128_digest(data[_CHECKSUM_BYTES:]) == data[:_CHECKSUM_BYTES]:
                rtsys.initialize(context)
                cold_start.listener = None
                return CompileResult._rebuild(context, *pickle.loads(data[_CHECKSUM_BYTES:]))
        _say_compiling()
        progress.report("Compiling", 0, None)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            from numba.core.serialize import dumps

            if not compiled.library.has_dynamic_globals:  # Those are addresses in this process.
                path = self._entry(signature, compiled.target_context)
                data = dumps(compiled._reduce())
                path.parent.mkdir(parents=True, exist_ok=True)
                partial = path.with_suffix(f".{os.getpid()}")
                partial.write_bytes(xxhash.xxh3_128_digest(data) + data)
                partial.replace(path)


@cache
def _say_compiling() -> None:
    notify(
        "Compiling for this machine. It takes a few seconds, once for each kind of job. "
        "To compile for all kinds at once, run: tallygram warm"
    )
    if cold_start.listener is not None:
        cold_start.listener()
