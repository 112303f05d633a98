"""Mapped memory and files, in huge pages where the system has them, for faster look-ups."""

import errno
import mmap
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from tallygram.runtime.arrays import Bytes, Ids

_HUGE_PAGE = 2 << 20


def _in_huge_pages(pages: mmap.mmap, *extent: int) -> mmap.mmap:
    with suppress(AttributeError, OSError):  # Only Linux has them.
        pages.madvise(mmap.MADV_HUGEPAGE, *extent)
    return pages


def paged_size(size: int) -> int:
    """The memory that `own_pages(size)` takes.

    A last huge page is used if it would be three quarters full, since the system hands out one
    huge page faster than that many small ones.
    """
    return max(size, (size + _HUGE_PAGE // 4) // _HUGE_PAGE * _HUGE_PAGE)


def own_pages(size: int) -> Bytes:
    """Zero bytes. Unlike memory from the heap, they go back to the system when they are freed."""
    # Linux starts a map at a huge page only if its size is a whole number of them.
    whole = size + -size % _HUGE_PAGE if paged_size(size) >= _HUGE_PAGE else size
    pages = _in_huge_pages(mmap.mmap(-1, whole, access=mmap.ACCESS_COPY), 0, paged_size(size))
    return np.frombuffer(pages, np.uint8, size)


def map_for_writing(descriptor: int, size: int) -> Bytes:
    """An empty file, grown to this size."""
    os.ftruncate(descriptor, size)
    if hasattr(os, "posix_fallocate"):  # Otherwise a full disk would kill us at a later write.
        os.posix_fallocate(descriptor, 0, size)
    return np.frombuffer(_in_huge_pages(mmap.mmap(descriptor, size)), np.uint8)


def map_for_reading(descriptor: int, will_read_all: bool) -> Bytes:
    """In a file larger than memory, huge pages would make each look-up load 2 MB."""
    pages = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    return np.frombuffer(_in_huge_pages(pages) if will_read_all else pages, np.uint8)


def map_output(stream: BinaryIO, size: int) -> Bytes | None:
    """An empty output, grown to this many zero bytes and mapped; None where that cannot be done."""
    # Elsewhere, space cannot be reserved, or a mapped file cannot be renamed.
    if sys.platform != "linux" or not stream.seekable():
        return None
    try:
        return map_for_writing(stream.fileno(), size)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        return None  # Some file systems map nothing.


def _page_cache_identity(descriptor: int) -> tuple[str, int, int]:
    """Two processes that get the same answer share one copy of the file's pages. Linux only."""
    status = os.fstat(descriptor)
    return Path("/proc/sys/kernel/random/boot_id").read_text(), status.st_dev, status.st_ino


class SharedFile(NamedTuple):
    """The 32-bit cells of a mapped file, which other processes on this machine may fill.

    Processes on other machines must not. On a network file system, our map would not see what they
    wrote, and two machines that wrote to one page would each save all of it.
    """

    path: str = ""
    start: int = 0  # the byte at which the cells begin
    identity: tuple[str, int, int] | None = None

    @staticmethod
    def of(stream: BinaryIO, start: int) -> "SharedFile":
        with suppress(OSError):
            path = os.path.abspath(str(stream.name))
            return SharedFile(path, start, _page_cache_identity(stream.fileno()))
        return SharedFile()

    def cells(self) -> Ids | None:
        """None unless this process shares the owner's pages."""
        with suppress(OSError), open(self.path, "r+b") as file:
            if _page_cache_identity(file.fileno()) == self.identity:
                return np.frombuffer(mmap.mmap(file.fileno(), 0), np.uint32, offset=self.start)
        return None
