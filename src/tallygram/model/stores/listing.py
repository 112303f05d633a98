"""Go through a flat store's n-grams, a piece at a time, in the order of their words' ids."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tallygram.model.stores.order import Order
from tallygram.model.stores.store import CHUNK, Listing, damaged_index
from tallygram.runtime.arrays import Ids, Ints, offsets_of, read_only, stretches
from tallygram.runtime.jit import kernel, prefetch, unsigned

_AHEAD = 24  # Each context's followers, and each node, are in a cache line of their own.


@kernel
def _branch(
    entries: Ids, contexts: Ids, starts: Ints, sizes: Ints, words: Ids, keys: Ints, values: Ids
) -> None:
    """Write each follower's key and probability, and its context's words."""
    row = unsigned(0)
    for context in range(len(starts)):
        prefetch(entries, 2 * starts[unsigned(min(context + _AHEAD, len(starts) - 1))])
        for entry in range(starts[context], starts[context] + sizes[context]):
            keys[row], values[row] = entries[unsigned(2 * entry)], entries[unsigned(2 * entry + 1)]
            for column in range(contexts.shape[1]):
                words[row, column] = contexts[context, column]
            row += unsigned(1)


@kernel
def _read_nodes(cells: Ids, nodes: Ints, starts: Ints, sizes: Ints, backoffs: Ids) -> None:
    """Where each node's followers start, how many they are, and its backoff. None has zeros."""
    for i in range(len(nodes)):
        prefetch(cells, 2 * nodes[unsigned(min(i + _AHEAD, len(nodes) - 1))] + 1)
        starts[i] = sizes[i] = backoffs[i] = 0
        if nodes[i] >= 0:
            cell = 2 * nodes[i]
            starts[i], backoffs[i] = cells[unsigned(cell)], cells[unsigned(cell + 1)]
            sizes[i] = cells[unsigned(cell + 2)] - starts[i]


@dataclass(frozen=True)
class Stem:
    """Some contexts, and where their followers are: a piece of work for a thread."""

    orders: Sequence[Order]
    contexts: Ids
    starts: Ints
    sizes: Ints

    def followers(self) -> tuple[Listing, Ints, Ints]:
        """The followers, and the starts and sizes of their own."""
        count, length = int(self.sizes.sum()), self.contexts.shape[1]
        order, words = self.orders[length], np.empty((count, length + 1), np.uint32)
        keys, starts, sizes = np.empty((3, count), np.int64)
        probabilities, backoffs = values = np.empty((2, count), np.uint32)
        own = self.contexts, self.starts, self.sizes
        _branch(read_only(order.entries), *own, words, keys, probabilities)
        words[:, -1], nodes = order.decode_keys(keys)
        _read_nodes(read_only(order.nodes), nodes, starts, sizes, backoffs)
        return Listing(words, *values.view(np.float32)), starts, sizes

    def listing(self) -> Listing:
        return self.followers()[0]

    def longer(self) -> list["Stem"]:
        listing, starts, sizes = self.followers()
        parts = stretches(offsets_of(sizes), CHUNK)
        return [Stem(self.orders, listing.words[part], starts[part], sizes[part]) for part in parts]


def stems(orders: Sequence[Order], order: int) -> Iterator[Stem]:
    """The orders must be those of a store that has been checked, or that we built."""
    root = partial(Stem, orders, np.empty((1, 0), np.uint32))
    return walk(root, list(map(len, orders[:order])))


def walk(root: Callable[[Ints, Ints], Any], counts: list[int]) -> Iterator[Any]:
    """The stems of the last of these orders, in any store. `root` makes one of some unigrams."""
    left = counts[-1]
    if len(counts) == 1:
        for start in range(0, left, CHUNK):
            yield root(np.array([start]), np.array([min(CHUNK, left - start)]))
        return
    for stem in (longer for shorter in walk(root, counts[:-1]) for longer in shorter.longer()):
        left -= stem.sizes.sum()
        if left < 0:  # Two n-grams share their followers, which could multiply without end.
            raise damaged_index()
        if stem.sizes.any():
            yield stem
