"""Go through any store's n-grams, order by order and a chunk at a time, sorted by their words' ids.

A *stem* is some contexts of one length. Listing their followers leaves those in a depot, as the
next order's stems, so each n-gram is read once.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from tallygram.model.stores.store import CHUNK, ListedStore, Listing, Stem, chunks, damaged_index
from tallygram.runtime.arrays import Ids, offsets_of, split_groups
from tallygram.runtime.depot import Depot, Spool

ListingJob = Callable[[], Listing]
Result = TypeVar("Result")


def listings(store: ListedStore, depot: Depot) -> Iterator[Iterator[ListingJob]]:
    """For each order, jobs for threads. All must have run before the next order is asked for."""
    return walk(store.counts, store.branch, depot)


def walk(
    counts: list[int], branch: Callable[[int, Stem], tuple[Result, Ids, Ids]], depot: Depot
) -> Iterator[Iterator[Callable[[], Result]]]:
    """`listings`, with any function in place of a store's `branch`. A job may be run twice."""

    def job(n: int, stem: Stem, spool: Spool, longer: list[Stem]) -> Result:
        result, spans, paths = branch(n, stem)
        longer[:] = _stems(spans, paths, spool) if n + 1 < len(counts) else ()
        return result

    # The empty context is followed by all words, so it is repeated for each chunk of them.
    spans = np.array(
        [(rows.start, rows.stop - rows.start) for rows in chunks(counts[0])], np.uint32
    )
    stems = deque(Stem(span, span[:, :0], int(span[0, 1])) for span in spans[:, None])
    for n, count in enumerate(counts):
        # In a damaged file, contexts could share followers, which would multiply at each order.
        if sum(stem.size for stem in stems) != count:
            raise damaged_index()
        spool, longer = Spool(depot), [list[Stem]() for _ in stems]
        yield (partial(job, n, stems.popleft(), spool, own) for own in longer)
        stems = deque(stem for own in longer for stem in own)


def _stems(spans: Ids, paths: Ids, spool: Spool) -> Iterator[Stem]:
    """Copies of some contexts, divided into stems of about equal size."""
    if not (offsets := offsets_of(spans[:, 1]))[-1]:
        return
    spans, paths = spool.add(spans), spool.add(paths)
    count = max(1, round(offsets[-1] / CHUNK))
    for rows in split_groups(offsets, int(offsets[-1]) // count + 1):
        if size := int(offsets[rows.stop] - offsets[rows.start]):
            yield Stem(spans[rows], paths[rows], size)
