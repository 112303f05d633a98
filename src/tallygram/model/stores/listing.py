"""List the followers of some contexts in a flat store."""

import numpy as np

from tallygram.model.stores.order import Order
from tallygram.model.stores.store import Listing, Stem
from tallygram.runtime.arrays import Ids, Ints, read_only
from tallygram.runtime.jit import kernel, opaque, prefetch, signed, unsigned

_AHEAD = 24  # Each context's followers, and each node, are in a cache line of their own.


@kernel
def _branch(
    entries: Ids, spans: Ids, contexts: Ids, owners: Ids, words: Ids, keys: Ints, values: Ids
) -> None:
    """Write each follower's key and probability, and its context's words. `owners` has zeros.

    The loops are over all followers, since one over a context's few would be mispredicted.
    """
    row = unsigned(0)
    for context in range(len(spans)):
        owners[row] = context  # One with no followers is overwritten by the next.
        row += unsigned(spans[context, 1])
    context = first = 0
    for i in range(len(keys)):
        first += (i - first) & opaque(-signed(owners[i] > context))
        context = max(context, signed(owners[i]))
        keys[i], owners[i] = spans[unsigned(context), 0] + i - first, context
    for i in range(len(keys)):
        prefetch(entries, 2 * keys[unsigned(min(i + _AHEAD, len(keys) - 1))])
        keys[i], values[i] = entries[unsigned(2 * keys[i])], entries[unsigned(2 * keys[i] + 1)]
    for column in range(contexts.shape[1]):
        for i in range(len(keys)):
            words[i, column] = contexts[owners[i], column]


@kernel
def _read_nodes(cells: Ids, nodes: Ints, spans: Ids, backoffs: Ids) -> None:
    """Where each node's followers start, how many they are, and its backoff. None has zeros."""
    for i in range(len(nodes)):
        prefetch(cells, 2 * nodes[unsigned(min(i + _AHEAD, len(nodes) - 1))] + 1)
        spans[i, 0] = spans[i, 1] = backoffs[i] = 0
        if nodes[i] >= 0:
            cell = 2 * nodes[i]
            spans[i, 0], backoffs[i] = cells[unsigned(cell)], cells[unsigned(cell + 1)]
            spans[i, 1] = cells[unsigned(cell + 2)] - spans[i, 0]


def followers_in(order: Order, stem: Stem) -> tuple[Listing, Ids]:
    """The followers, and the spans of their own. A stem's paths are its contexts' words."""
    words = np.empty((stem.size, stem.paths.shape[1] + 1), np.uint32)
    keys, spans = np.empty(stem.size, np.int64), np.empty((stem.size, 2), np.uint32)
    probabilities, backoffs = values = np.empty((2, stem.size), np.uint32)
    owners = np.zeros(stem.size + 1, np.uint32)
    _branch(read_only(order.entries), stem.spans, stem.paths, owners, words, keys, probabilities)
    words[:, -1], nodes = order.decode_keys(keys)
    _read_nodes(read_only(order.nodes), nodes, spans, backoffs)
    return Listing(words, *values.view(np.float32)), spans
