"""Keep C and Python from asking the system for the same pages over and over."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TypeVar

Result = TypeVar("Result")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE = 31 << 20  # just under the most that glibc adapts to


def keep_freed_memory() -> None:
    """Or glibc has each block of text fault in its working arrays anew.

    Only for a process that is our own: a command's, or a worker's that we started.
    """
    with suppress(AttributeError, OSError, TypeError):  # Other C libraries have no such call.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGE)
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGE)


@cache
def free_one_large_block() -> None:
    """What a guest may do instead: glibc then keeps that much, unless the host has set a limit."""
    bytes(_LARGE)


def on_roomy_stack(function: Callable[[], Result]) -> Result:
    """Call a function that imports Numba.

    Python maps and unmaps 16 KB whenever a call crosses the end of its stack of frames. At an
    unlucky depth, that adds 0.15 s to the import. A huge frame gets a stack with room to spare.
    """
    return function()


on_roomy_stack.__code__ = on_roomy_stack.__code__.replace(co_stacksize=1 << 15)
