"""Keep intermediate results in memory while they fit a quota, and on disk after that."""

import mmap
import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from tallygram.runtime import scratch
from tallygram.runtime.arrays import Array, Bytes
from tallygram.runtime.errors import TallygramError, option
from tallygram.runtime.files import PathLike, sharing
from tallygram.runtime.memory_maps import map_for_writing, own_pages, paged_size

Value = TypeVar("Value")

_allocated = weakref.WeakValueDictionary[int, Bytes]()


def allocated_bytes() -> int:
    """The memory in all depots' arrays that are still in use, such as models."""
    return sum(len(pages) for each in _allocated.valuerefs() if (pages := each()) is not None)


@dataclass(eq=False)
class Parcel(Generic[Value]):
    """A value whose arrays lie in memory or in a file. Once on disk, it is cheap to send around."""

    skeleton: bytes  # the value without its arrays
    extents: list[tuple[int, int]]
    pages: Bytes | None
    path: str = ""

    @staticmethod
    def of(value: Value) -> "Parcel[Value]":
        """In memory, under no quota."""
        return Depot().put(value)

    @property
    def size(self) -> int:
        return (
            len(self.skeleton)
            + paged_size(self.extents[-1][1] if self.extents else 0)
            + mmap.PAGESIZE
        )

    def get(self) -> Value:
        if (pages := self.pages) is None:
            with open(self.path, "rb", opener=sharing.opener) as file:
                pages = np.frombuffer(
                    mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8
                )
        arrays = [pages.data[start:end] for start, end in self.extents]
        return cast(Value, pickle.loads(self.skeleton, buffers=arrays))


class Depot:
    """Use it in a `with` block, which removes its files."""

    def __init__(self, parent: PathLike | None = None, quota: float = float("inf")) -> None:
        self.parent = os.path.abspath(parent or tempfile.gettempdir())
        self._outer = os.path.join(self.parent, f".tallygram-{os.urandom(6).hex()}")
        self.folder = os.path.join(self._outer, os.urandom(12).hex())
        self.quota = quota
        self._held: set[Parcel[Any]] = set()
        self._used = 0
        self._lock = threading.RLock()  # An array may be collected while it is held.
        self._closed = False

    def __enter__(self) -> "Depot":
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._closed = True
            self._held.clear()
        scratch.remove(self._outer)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process writes straight to the same folder."""
        self._make_folder()
        return _remote_depot, (self.parent, self.folder)

    def put(self, value: Value) -> Parcel[Value]:
        buffers: list[pickle.PickleBuffer] = []
        skeleton, extents, size = pickle.dumps(value, 5, buffer_callback=buffers.append), [], 0
        for array in (arrays := [buffer.raw() for buffer in buffers]):
            extents.append((size, size + array.nbytes))
            size = -(-extents[-1][1] // 8) * 8
        parcel: Parcel[Value] = Parcel(skeleton, extents, None)
        if not self._take(parcel.size):
            padded = [part for array in arrays for part in (array, bytes(-array.nbytes % 8))]
            self._spill(parcel, [*padded, b"\0"])  # An empty file cannot be mapped.
            return parcel
        parcel.pages = pages = own_pages(size + 1)
        for array, (start, end) in zip(arrays, extents, strict=True):
            pages[start:end] = array  # NumPy lets go of the GIL.
        with self._lock:
            self._held.add(parcel)
        return parcel

    def release(self, *parcels: Parcel[Any]) -> None:
        for parcel in parcels:
            with self._lock:
                if parcel in self._held:
                    self._held.remove(parcel)
                    self._used -= parcel.size
            parcel.pages = None
            if parcel.path:
                os.unlink(parcel.path)

    def shrink(self, quota: float) -> None:
        """Lower the quota, and move to disk what no longer fits."""
        self.quota = min(self.quota, quota)
        while True:
            with self._lock:
                if self._used <= self.quota or not self._held:
                    return
                parcel = self._held.pop()
                self._used -= parcel.size
            self._spill(parcel, [parcel.pages])

    def allocate(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint32) -> Array:
        """An array of zeros that starts at a cache line, and may outlive the depot.

        It lies in memory if it fits the quota, and else in a file with no name.
        """
        count = int(np.prod(shape))
        size = max(1, count * np.dtype(dtype).itemsize)
        if self._take(paged_size(size)):
            data = own_pages(size)
            weakref.finalize(data, self._take, -paged_size(size))
            _allocated[id(data)] = data
        else:
            with self._writing(), tempfile.TemporaryFile(dir=self.parent) as file:
                data = map_for_writing(file.fileno(), size)
        return np.frombuffer(data, dtype, count).reshape(shape)

    def path(self, name: str) -> str:
        """For a temporary file."""
        self._make_folder()
        return os.path.join(self.folder, name)

    def _take(self, size: int) -> bool:
        """Use so much of the quota, if it is there. A negative size gives it back."""
        with self._lock:
            fits = size < 0 or self._used + size < self.quota
            self._used += size * fits
            return fits

    def _make_folder(self) -> None:
        """A cluster's workers may be other users, so `folder` is open to all who know its name.

        Nobody else can learn that name, since only we may list the folder around it.
        """
        with self._lock, self._writing():
            if not self._closed and not os.path.isdir(self.folder):
                scratch.create(self._outer, lambda name: os.mkdir(name, 0o700))
                os.mkdir(self.folder)
                with suppress(PermissionError):  # Some file systems have no modes.
                    os.chmod(self.folder, 0o777)
                    os.chmod(self._outer, 0o711)

    def _spill(self, parcel: Parcel[Any], parts: list[Any]) -> None:
        path = self.path(os.urandom(8).hex())
        with self._writing(), open(path, "xb", opener=sharing.opener) as file:
            file.writelines(parts)
        parcel.path, parcel.pages = path, None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TallygramError(
                f"cannot write temporary files in {self.parent}: {error.strerror}. "
                f"Name a folder with free space, which all workers share, in {option('temp_dir')}."
            ) from error


class Spool:
    """Copies of arrays in a depot, when it is not known how many will come. Thread-safe."""

    def __init__(self, depot: Depot) -> None:
        self._depot, self._free, self._taken = depot, np.empty(0, np.uint8), 0
        self._lock = threading.Lock()

    def add(self, array: Array) -> Array:
        size = -(-array.nbytes // 8) * 8
        with self._lock:
            if size > len(free := self._free):  # Each array on disk holds a descriptor, so few.
                free = self._depot.allocate(max(size, self._taken // 2), np.uint8)
            self._free, self._taken = free[size:], self._taken + size
        (copy := free[: array.nbytes].view(array.dtype).reshape(array.shape))[:] = array
        return copy


def _remote_depot(parent: str, folder: str) -> Depot:
    depot = Depot(parent, quota=0)
    depot.folder, depot._closed = folder, True  # Only its owner may create the folder.
    return depot
