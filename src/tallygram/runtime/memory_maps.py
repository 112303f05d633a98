"""Memory straight from the system, in huge pages where it has them: they make look-ups faster."""

import mmap
import os
from contextlib import suppress

import numpy as np

from tallygram.runtime.arrays import Bytes


def _in_huge_pages(pages: mmap.mmap) -> mmap.mmap:
    with suppress(AttributeError, OSError):  # Only Linux has them.
        pages.madvise(mmap.MADV_HUGEPAGE)
    return pages


def own_pages(size: int) -> mmap.mmap:
    return _in_huge_pages(mmap.mmap(-1, size, access=mmap.ACCESS_COPY))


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
