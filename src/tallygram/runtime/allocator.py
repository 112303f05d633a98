"""Tune the allocator of a process that is our own: a command's, or a worker's that we started."""

import ctypes
from contextlib import suppress

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Or glibc has each block of text fault in its working arrays anew."""
    with suppress(AttributeError, OSError, TypeError):  # Other C libraries have no such call.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 31 << 20)
        mallopt(_M_TRIM_THRESHOLD, 62 << 20)
