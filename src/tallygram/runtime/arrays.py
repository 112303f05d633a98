"""Names for the kinds of array that the engine passes around, and the operations on groups."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Ids = NDArray[np.uint32]
Keys = NDArray[np.uint64]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Flags = NDArray[np.bool_]
Array = NDArray[Any]
Record = Any  # an element of a structured array, whose fields kernels read as attributes


def read_only(array: Array) -> Array:
    """A view that cannot be written. Numba would otherwise compile a kernel for both kinds."""
    view = array.view()
    view.flags.writeable = False
    return view


def aligned_cells(count: int) -> Ids:
    """An empty array that starts at a cache line."""
    cells = np.empty(count + 16, np.uint32)
    return cells[-cells.ctypes.data % 64 // 4 :][:count]


def offsets_of(sizes: Array) -> Ints:
    """Where each of some consecutive groups starts, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def group_numbers(offsets: Array) -> Ints:
    """For each member of some consecutive groups, the number of its group."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def ranges(starts: Array, sizes: Array) -> Ints:
    """The concatenation of range(start, start + size) for each pair."""
    offsets = offsets_of(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def split_groups(offsets: Array, size: int) -> list[slice]:
    """Divide consecutive groups into slices of whole groups with about `size` members each."""
    members = np.arange(size, int(offsets[-1]), size, dtype=offsets.dtype)
    bounds = np.unique([0, *offsets.searchsorted(members, "right") - 1, len(offsets) - 1]).tolist()
    return list(map(slice, bounds, bounds[1:]))


def sum_by(groups: Array, values: Array, count: int) -> Floats:
    """The sum of the values in each of `count` groups."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)


def locate(haystack: Array, needles: Array) -> Ints:
    """The position of each needle in a sorted array, or -1."""
    if not len(haystack):
        return np.full(len(needles), -1)
    places = np.minimum(np.searchsorted(haystack, needles), len(haystack) - 1)
    return np.where(haystack[places] == needles, places, -1)
