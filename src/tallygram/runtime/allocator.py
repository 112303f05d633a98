"""Keep the C library from asking the system for the same pages over and over."""

import ctypes
from contextlib import suppress
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
LARGE_BLOCK = 31 << 20  # just under the most that glibc adapts to


def keep_freed_memory() -> None:
    """Tell glibc to keep freed pages, or each block of text would fault its arrays in anew.

    Only for a command's process, which is our own.
    """
    with suppress(AttributeError, OSError, TypeError):  # Other C libraries have no such call.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, LARGE_BLOCK)
        mallopt(_M_TRIM_THRESHOLD, 2 * LARGE_BLOCK)


@cache
def free_one_large_block() -> None:
    """Raise glibc's threshold without mallopt, which would change the host program's settings."""
    bytes(LARGE_BLOCK)
