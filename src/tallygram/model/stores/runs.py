"""Sort any number of n-grams by context and word, in bounded memory.

Each batch is sorted by context on its own, into a *run*. A stretch of contexts then takes its
piece of every run, and is sorted while it is in the processor's cache.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tallygram.model.stores.store import CHUNK
from tallygram.runtime.arrays import Ids, Ints, Keys, offsets_of
from tallygram.runtime.depot import Depot
from tallygram.runtime.jit import kernel, unsigned
from tallygram.runtime.sorting import sorted_keys

# A record's cells. The context and the suffix are nodes. At the top order, it ends after the line.
CONTEXT, WORD, PROBABILITY, LINE, BACKOFF, SUFFIX = range(6)
_SAMPLES = 128  # that decide where a stretch ends


def batch_size(total: int) -> int:
    """Each stretch visits each run, so both grow a little with the order."""
    return min(max(CHUNK, total // 256), 4 * CHUNK)


def rows_by(column: Ints | Ids) -> Keys:
    """Keys in the order of a column, with their rows in the low 32 bits."""
    keys = column.astype(np.uint64)
    keys <<= unsigned(32)
    keys |= np.arange(len(keys), dtype=np.uint64)
    return sorted_keys(keys, 32)


@kernel
def _deal(records: Ids, by_word: Keys, first_context: int, places: Ints, out: Ids) -> None:
    """Move each record to the next place of its context."""
    for key in by_word:
        row = key & unsigned(0xFFFFFFFF)
        context = unsigned(records[row, CONTEXT] - first_context)
        place = unsigned(places[context])
        places[context] += 1
        for cell in range(records.shape[1]):
            out[place, cell] = records[row, cell]


class SortedRuns:
    def __init__(self, runs: list[Ids], context_count: int, depot: Depot) -> None:
        self._runs, self.count = runs, sum(map(len, runs))
        size = batch_size(self.count)
        stride = max(1, size // _SAMPLES)
        # Staggered, or runs that are alike would all give the same contexts.
        samples = [run[197 * i % stride :: stride, CONTEXT] for i, run in enumerate(runs)]
        cuts = np.sort(np.concatenate(samples))[::_SAMPLES].tolist()
        self._bounds = sorted({*cuts, *range(0, context_count, size), context_count})
        self._places = depot.allocate((len(runs), len(self._bounds)))
        for places, run in zip(self._places, runs, strict=True):
            places[:] = run[:, CONTEXT].searchsorted(np.array(self._bounds, np.uint32))

    def stretches(self) -> Iterator[tuple[slice, list[Ids]]]:
        """Some contexts, and the pieces of the runs that have their followers."""
        for i, (start, end) in enumerate(pairwise(self._bounds)):
            places = self._places[:, i : i + 2].tolist()
            pieces = [run[a:b] for run, (a, b) in zip(self._runs, places, strict=True) if a < b]
            yield slice(start, end), pieces or [self._runs[0][:0]]


def merged(contexts: slice, pieces: list[Ids]) -> tuple[Ints, Ids]:
    """Where each context's followers start, and their records. Equals keep their order."""
    records = np.concatenate(pieces)
    own = records[:, CONTEXT] - np.uint32(contexts.start)
    offsets = offsets_of(np.bincount(own, minlength=contexts.stop - contexts.start))
    out = np.empty_like(records)
    _deal(records, rows_by(records[:, WORD]), contexts.start, offsets.copy(), out)
    return offsets, out
