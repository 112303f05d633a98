"""Sort any number of n-grams by context and word, in bounded memory.

Each chunk is sorted by context on its own, into a *run*. A stretch of contexts then takes its
piece of every run, and is sorted while it is in the processor's cache.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from tallygram.model.stores.store import CHUNK, chunks
from tallygram.runtime.arrays import Ids, Ints, Keys, offsets_of
from tallygram.runtime.jit import kernel, load8, signed, store8, unsigned
from tallygram.runtime.resources import Workspace
from tallygram.runtime.sorting import sorted_by_column

# A record has four cells. Its context is a node, and its tag is the caller's own.
CONTEXT, WORD, PROBABILITY, TAG = range(4)
_ROW = unsigned(0xFFFFFFFF)
_SAMPLES = 128  # A stretch ends after so many of the contexts that are sampled from the runs.


@kernel
def _deal(records: Ids, by_word: Keys, first_context: int, places: Ints, out: Ids) -> None:
    """Move each record to the next place of its context."""
    for key in by_word:
        row = key & _ROW
        context = unsigned(records[row, CONTEXT] - first_context)
        place = unsigned(places[context])
        places[context] += 1
        for cell in (0, 2):  # two cells at a time
            store8(out, 4 * signed(place) + cell, load8(records, 4 * signed(row) + cell))


class SortedRuns:
    def __init__(
        self, count: int, prepare: Callable[[slice], Ids], context_count: int,
        workspace: Workspace,
    ) -> None:  # fmt: skip
        """`prepare` gives some of `count` records. They are sorted in place."""

        def sort(rows: slice) -> Ids:
            run = prepare(rows)
            run[:] = run.take((sorted_by_column(run, CONTEXT) & _ROW).view(np.int64), axis=0)
            return run

        # Every stretch reads from every run, so a large order gets larger ones of both.
        size = min(max(CHUNK, count // 256), 4 * CHUNK)
        self._runs = runs = list(workspace.workers.map(sort, [slice(0, 0), *chunks(count, size)]))
        stride = max(1, size // _SAMPLES)
        # Each run is sampled from another offset, or similar runs would give the same contexts.
        samples = [run[197 * i % stride :: stride, CONTEXT] for i, run in enumerate(runs)]
        cuts = np.sort(np.concatenate(samples))[::_SAMPLES].tolist()
        self._bounds = sorted({*cuts, *range(0, context_count, size), context_count})
        self._places = workspace.depot.allocate((len(runs), len(self._bounds)))
        for places, run in zip(self._places, runs, strict=True):
            places[:] = run[:, CONTEXT].searchsorted(np.array(self._bounds, np.uint32))

    def stretches(self) -> Iterator[tuple[slice, list[Ids]]]:
        """Some contexts, and the pieces of the runs that have their followers."""
        for i, (start, end) in enumerate(pairwise(self._bounds)):
            places = self._places[:, i : i + 2].tolist()
            pieces = [run[a:b] for run, (a, b) in zip(self._runs, places, strict=True) if a < b]
            yield slice(start, end), pieces or [self._runs[0]]


def merged(contexts: slice, pieces: list[Ids]) -> tuple[Ints, Ids]:
    """Where each context's followers start, and their records. Equals keep their order."""
    records = np.concatenate(pieces)
    own = records[:, CONTEXT] - np.uint32(contexts.start)
    offsets = offsets_of(np.bincount(own, minlength=contexts.stop - contexts.start))
    out = np.empty_like(records)
    _deal(records, sorted_by_column(records, WORD), contexts.start, offsets.copy(), out)
    return offsets, out
