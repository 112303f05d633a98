"""Go through a flat store's n-grams, a piece at a time, in the order of their words' ids."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tallygram.model.stores.order import Order
from tallygram.model.stores.store import CHUNK, Listing, damaged_index
from tallygram.runtime.arrays import Ids, Ints, offsets_of, stretches
from tallygram.runtime.jit import kernel, unsigned


@kernel
def _branch(contexts: Ids, starts: Ints, sizes: Ints, words: Ids, entries: Ints) -> None:
    """Write each follower's entry, and its context's words."""
    row = 0
    for context in range(len(starts)):
        for entry in range(starts[context], starts[context] + sizes[context]):
            entries[unsigned(row)] = entry
            for column in range(contexts.shape[1]):
                words[unsigned(row), column] = contexts[context, column]
            row += 1


@dataclass(frozen=True)
class Stem:
    """Some contexts, and where their followers are: a piece of work for a thread."""

    orders: Sequence[Order]
    contexts: Ids
    starts: Ints
    sizes: Ints

    def followers(self) -> tuple[Ids, Ints, Ints]:
        """Their words, entries and nodes."""
        count, length = int(self.sizes.sum()), self.contexts.shape[1]
        words, entries = np.empty((count, length + 1), np.uint32), np.empty(count, np.int64)
        _branch(self.contexts, self.starts, self.sizes, words, entries)
        words[:, -1], nodes = self.orders[length].decode(entries)
        return words, entries, nodes

    def listing(self) -> Listing:
        order = self.orders[self.contexts.shape[1]]
        words, entries, nodes = self.followers()
        return Listing(words, order.log10_probabilities[entries], order.log10_backoffs[nodes])

    def longer(self) -> list["Stem"]:
        order, (words, _, nodes) = self.orders[self.contexts.shape[1]], self.followers()
        starts = order.first_followers[nodes].astype(np.int64)
        sizes = np.where(nodes < 0, 0, order.first_followers[nodes + 1] - starts)
        parts = stretches(offsets_of(sizes), CHUNK)
        return [Stem(self.orders, words[part], starts[part], sizes[part]) for part in parts]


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
