"""Go through any store's n-grams, order by order and a piece at a time, sorted by their words' ids.

A *stem* is a piece of contexts. Listing its followers leaves them in a depot as the next order's
stems, so each n-gram is read once.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tallygram.model.stores.store import CHUNK, ListedStore, Listing, Stem, chunks, damaged_index
from tallygram.runtime.arrays import Ids, offsets_of, stretches
from tallygram.runtime.depot import Depot, Spool

Job = Callable[[], Listing]


def listings(store: ListedStore, depot: Depot) -> Iterator[Iterator[Job]]:
    """For each order, jobs for threads. All must have run before the next order is asked for."""
    stems = deque(roots(store.counts[0]))
    for n, count in enumerate(store.counts):
        # Or two n-grams share their followers, which could multiply without end.
        if sum(stem.size for stem in stems) != count:
            raise damaged_index()
        spool, longer = Spool(depot), [list[Stem]() for _ in stems]
        yield (partial(_list, store, n, stems.popleft(), spool, own) for own in longer)
        stems = deque(stem for own in longer for stem in own)


def roots(words: int) -> Iterator[Stem]:
    for part in chunks(words):
        size = part.stop - part.start
        yield Stem(np.array([[part.start, size]], np.uint32), np.empty((1, 0), np.uint32), size)


def divided(spans: Ids, paths: Ids, spool: Spool) -> Iterator[Stem]:
    """Copies of some contexts, as stems of about equal and bounded size."""
    if not (offsets := offsets_of(spans[:, 1]))[-1]:
        return
    spans, paths = spool.add(spans), spool.add(paths)
    pieces = max(1, round(offsets[-1] / CHUNK))
    for part in stretches(offsets, int(offsets[-1]) // pieces + 1):
        if size := int(offsets[part.stop] - offsets[part.start]):
            yield Stem(spans[part], paths[part], size)


def _list(store: ListedStore, n: int, stem: Stem, spool: Spool, longer: list[Stem]) -> Listing:
    listing, spans, paths = store.branch(n, stem)
    if n + 1 < len(store.counts):
        longer += divided(spans, paths, spool)
    return listing
