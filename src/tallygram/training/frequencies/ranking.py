"""Sort more rows of numbers than memory holds.

Each part is sorted where it is made, and waits in a depot. Every 256th row of each is a sample,
from which cuts are chosen. The rows between two cuts fit in memory, and are sorted once more.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tallygram.runtime.arrays import Array, Ids
from tallygram.runtime.depot import Depot, Parcel
from tallygram.runtime.sorting import sorted_keys
from tallygram.runtime.workers import Workers

SAMPLE_EVERY = 256
_BIG_ENDIAN = np.dtype(">u4")  # so that rows compare as their bytes do


class Part(NamedTuple):
    rows: Parcel[Array]  # each as one string of bytes
    samples: Array

    @staticmethod
    def of(rows: Ids, depot: Depot, limit: int | None = None) -> "Part":
        """Sort some rows, and keep the first `limit` of them."""
        ordered = sorted_rows(rows)[:limit].astype(_BIG_ENDIAN)
        strings = ordered.view(f"S{4 * rows.shape[1]}").ravel()
        return Part(depot.put(strings), strings[SAMPLE_EVERY // 2 :: SAMPLE_EVERY].copy())


def sorted_rows(rows: Ids) -> Ids:
    """By the first column, then the second, and so on: a stable sort for each, from the last."""
    places = np.arange(len(rows), dtype=np.uint64)
    for column in rows.T[::-1] if len(rows) else ():
        keys = column.take(places.view(np.int64)).astype(np.uint64) << np.uint64(32) | places
        places = sorted_keys(keys, 32) & np.uint64(0xFFFFFFFF)
    return rows.take(places.view(np.int64), axis=0)


def _between(parts: Sequence[Parcel[Array]], cuts: tuple[bytes | None, bytes | None]) -> Ids:
    def own(rows: Array) -> Ids:
        start, end = (None if cut is None else np.searchsorted(rows, cut) for cut in cuts)
        return rows[start:end].view(_BIG_ENDIAN).astype(np.uint32).reshape(-1, rows.itemsize // 4)

    return sorted_rows(np.concatenate([own(part.get()) for part in parts]))


def merged(parts: Sequence[Part], workers: Workers, size: int) -> Iterator[Ids]:
    """All the rows in order, about `size` at a time. No two may be equal."""
    samples, step = np.sort(np.concatenate([p.samples for p in parts])), size // SAMPLE_EVERY + 1
    cuts = [None, *samples[step::step].tolist(), None]
    return workers.map(partial(_between, [part.rows for part in parts]), pairwise(cuts))
