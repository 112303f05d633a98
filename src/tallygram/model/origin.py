"""The file that a model was read from, and whether it is still the file that it was."""

import os
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tallygram.runtime.errors import ModelFileError

SMALL = 1 << 25  # A model of up to so many bytes is read into memory, and needs its file no more.


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


class Mapped:
    """A file that a model lies in. It may be renamed or deleted, but not written to."""

    def __init__(self, descriptor: int, reopen: Callable[[str], Any]) -> None:
        self.reopen, self._descriptor = reopen, os.dup(descriptor)
        self.stamp = _stamp(os.fstat(descriptor))
        weakref.finalize(self, os.close, self._descriptor)

    def is_unchanged(self) -> bool:
        return _stamp(os.fstat(self._descriptor)) == self.stamp


@dataclass(frozen=True)
class Origin:
    format: str
    path: str
    size: int
    mapped: Mapped | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, (self.format, self.path, self.size)

    def check(self) -> None:
        if self.mapped is not None and not self.mapped.is_unchanged():
            raise ModelFileError(
                f"{self.path} was written to while its model was in use. Load it again. To replace "
                "a model that is in use, rename the new file into its place."
            )


def has_stamp(path: str, stamp: tuple[int, int]) -> bool:
    return os.path.exists(path) and _stamp(os.stat(path)) == stamp
