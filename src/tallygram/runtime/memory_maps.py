"""Memory straight from the system, in huge pages where it has them: they make look-ups faster."""

import mmap
import os
from contextlib import suppress

import numpy as np

from tallygram.runtime.arrays import Bytes

_HUGE_PAGE = 2 << 20


def _in_huge_pages(pages: mmap.mmap, *part: int) -> mmap.mmap:
    with suppress(AttributeError, OSError):  # Only Linux has them.
        pages.madvise(mmap.MADV_HUGEPAGE, *part)
    return pages


def paged_size(size: int) -> int:
    """What so many bytes of `own_pages` take. A huge page comes quicker than 400 small ones."""
    return max(size, (size + _HUGE_PAGE // 4) // _HUGE_PAGE * _HUGE_PAGE)


def own_pages(size: int) -> Bytes:
    """Zeros, whose memory goes back to the system with them, where the heap would keep it."""
    # Linux starts a map at a huge page only if its size is a whole number of them.
    whole = size + -size % _HUGE_PAGE if paged_size(size) >= _HUGE_PAGE else size
    pages = _in_huge_pages(mmap.mmap(-1, whole, access=mmap.ACCESS_COPY), 0, paged_size(size))
    return np.frombuffer(pages, np.uint8, size)


def map_for_writing(descriptor: int, size: int) -> Bytes:
    """An empty file, grown to this size."""
    os.ftruncate(descriptor, size)
    if hasattr(os, "posix_fallocate"):  # Or a full disk would kill us at a later write.
        os.posix_fallocate(descriptor, 0, size)
    return np.frombuffer(_in_huge_pages(mmap.mmap(descriptor, size)), np.uint8)


def map_for_reading(descriptor: int, will_read_all: bool) -> Bytes:
    """Huge pages would make each look-up in a file larger than memory read megabytes."""
    pages = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    return np.frombuffer(_in_huge_pages(pages) if will_read_all else pages, np.uint8)
