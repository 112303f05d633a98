"""A flat store made of another's orders, with fewer n-grams or other values."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from tallygram.model.build.writer import IndexWriter, Stretch
from tallygram.model.stores.flat import FlatStore, Shape
from tallygram.model.stores.order import Order
from tallygram.model.stores.store import CHUNK
from tallygram.runtime.arrays import Flags, Floats32, Ids, Ints, offsets_of, stretches
from tallygram.runtime.resources import Workspace


def context_stretches(first_followers: Ids) -> list[slice]:
    """Runs of contexts, of which there are not too many, nor of their followers."""
    count = len(first_followers) - 1
    starts = (stretch.start for stretch in stretches(first_followers, CHUNK))
    bounds = sorted({*starts, *range(0, count, CHUNK), count})
    return list(map(slice, bounds, bounds[1:]))


def order_of(kept: Sequence[Flags]) -> int:
    """Orders that lose all their n-grams are left out, but for the second, which KenLM needs."""
    return sum(n < 2 or bool(flags.any()) for n, flags in enumerate(kept))


def copy_of(
    orders: Sequence[Order],
    log10_backoffs: Sequence[Floats32],
    workspace: Workspace,
    kept: Sequence[Flags] | None = None,
    log10_probabilities: Sequence[Floats32] | None = None,
) -> FlatStore:
    """All the entries or those that are kept, with these backoffs by node, below the top order.

    An entry that is not kept must have no backoff. A node with no followers and no backoff says
    nothing, and is left out. The words that are kept get new ids, in the same order.
    """
    workers, depot = workspace
    starts = [np.array([0, len(orders[0])], np.uint32), *(o.first_followers for o in orders[:-1])]
    backoffs = [np.zeros(1, np.float32), *log10_backoffs]
    probabilities = log10_probabilities or [order.log10_probabilities for order in orders]
    new_ids = None if kept is None else offsets_of(kept[0]).astype(np.uint32)
    # For the contexts of each order, and then for node -1, which is none.
    is_needed = [depot.allocate(len(offsets), bool) for offsets in starts]
    is_needed.append(depot.allocate(orders[-1].node_count + 1, bool))

    def followers(n: int, contexts: slice) -> tuple[slice, Ints]:
        """Their old entries, and how many each context keeps."""
        offsets = starts[n][contexts.start : contexts.stop + 1].astype(np.int64)
        rows = slice(offsets[0], offsets[-1])
        if kept is not None:
            offsets = offsets_of(kept[n][rows]).take(offsets - rows.start)
        return rows, np.diff(offsets)

    def survey(n: int, contexts: slice) -> tuple[int, int]:
        sizes = followers(n, contexts)[1]
        is_needed[n][contexts] = needed = (sizes > 0) | (backoffs[n][contexts] != 0)
        return int(sizes.sum()), int(np.count_nonzero(needed))

    def stretch(n: int, contexts: slice) -> Stretch:
        (rows, sizes), needed = followers(n, contexts), np.flatnonzero(is_needed[n][contexts])
        chosen = rows if kept is None else np.flatnonzero(kept[n][rows]) + rows.start
        words, nodes = orders[n].decode(chosen)
        words = words if new_ids is None else new_ids.take(words)
        values = probabilities[n][chosen], is_needed[n + 1].take(nodes)
        return Stretch.of(
            offsets_of(sizes.take(needed)), words, *values, backoffs[n][contexts][needed]
        )

    pieces, counts, context_counts = list(map(context_stretches, starts)), [], []
    for n in range(len(orders)):
        surveyed = list(workers.map(partial(survey, n), pieces[n]))
        counts.append(sum(count for count, _ in surveyed))
        context_counts.append(sum(count for _, count in surveyed))
    writer = IndexWriter(Shape(counts, [*context_counts[1:], 0]), depot.allocate)
    for n in range(len(orders)):
        for each in workers.map(partial(stretch, n), pieces[n]):
            writer.add(n, each)
    return writer.finish(workers)
