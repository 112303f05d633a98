"""The one way into a flat store, for training, model files, pruning and mixing alike.

N-grams arrive in the store's own order, a stretch at a time. Until all of an order's are there,
their nodes cannot be numbered, so an entry's key is first a draft: 2 * word + whether it has one.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tallygram.model.stores.flat import FlatStore, Shape
from tallygram.model.stores.order import OVERHANG, Order
from tallygram.model.stores.store import CHUNK, Followers
from tallygram.runtime.arrays import Flags, Floats32, Ids, aligned_cells, offsets_of, stretches
from tallygram.runtime.jit import kernel, signed
from tallygram.runtime.workers import Workers

Allocate = Callable[[int], Ids]  # so many cells: in memory, in a temporary file, or in the output


class Stretch(NamedTuple):
    """Some entries, and their contexts' nodes. Workers make these, and the writer only copies."""

    entries: Ids
    nodes: Ids

    @staticmethod
    def of(followers: Followers, has_node: Flags) -> "Stretch":
        """Each of the contexts must have been given a node, and no other n-gram."""
        entries = np.empty((len(followers.words), 2), np.uint32)
        nodes = np.empty((len(followers.log10_backoffs), 2), np.uint32)
        np.add(followers.words << 1, has_node, out=entries[:, 0])
        entries[:, 1] = followers.log10_probabilities.view(np.uint32)
        nodes[:, 0], nodes[:, 1] = followers.offsets[:-1], followers.log10_backoffs.view(np.uint32)
        return Stretch(entries.ravel(), nodes.ravel())


@kernel
def _count_nodes(entries: Ids, nodes_of_word: Ids) -> None:
    for i in range(0, len(entries), 2):
        nodes_of_word[entries[i] >> 1] += entries[i] & 1


@kernel
def _number_nodes(entries: Ids, first_keys: Ids, last_keys: Ids) -> None:
    for i in range(0, len(entries), 2):
        word, has_node = entries[i] >> 1, entries[i] & 1
        last_keys[word] += has_node
        entries[i] = last_keys[word] if has_node else first_keys[word]


class OrderWriter:
    """Fills one order's entries, and the nodes of the order below if there is one."""

    def __init__(self, order: Order, below: Order | None) -> None:
        self._order, self._below, self._entries, self._nodes = order, below, 0, 0

    def add(self, stretch: Stretch) -> None:
        entry, node = self._entries, self._nodes
        self._entries += len(stretch.entries) // 2
        self._order.entries[2 * entry : 2 * self._entries] = stretch.entries
        if self._below is not None:
            self._nodes += len(stretch.nodes) // 2
            self._below.nodes[2 * node : 2 * self._nodes] = stretch.nodes
            self._below.first_followers[node : self._nodes] += np.uint32(entry)

    def finish(self) -> None:
        order, below = self._order, self._below
        if (self._entries, self._nodes) != (len(order), 0 if below is None else below.node_count):
            raise RuntimeError("the n-grams did not fill the shape that was planned for them")
        if below is not None:
            below.nodes[-2:] = len(order), 0
        nodes_of_word = np.zeros(len(order.first_keys) - 1, np.uint32)
        _count_nodes(order.entries, nodes_of_word)
        order.first_keys[:] = offsets_of(nodes_of_word + signed(1))
        _number_nodes(order.entries, order.first_keys, order.first_keys[:-1].copy())


class IndexWriter:
    def __init__(self, shape: Shape, allocate: Allocate = aligned_cells) -> None:
        self._shape, self._cells = shape, allocate(shape.cell_count)
        layout, orders = shape.layout, shape.orders(self._cells)
        # No padding may keep what the memory held before.
        for start in layout["entries"][1:]:
            self._cells[start - OVERHANG : start] = 0
        for order, start in zip(orders, layout["nodes"], strict=True):
            order.padded_entries[-OVERHANG:] = order.nodes[-2:] = self._cells[start - 1] = 0
        self.orders = list(map(OrderWriter, orders, [None, *orders]))

    def finish(self, workers: Workers) -> FlatStore:
        workers.run(OrderWriter.finish, reversed(self.orders))
        return FlatStore(self._shape, self._cells)


def copy_of(
    orders: Sequence[Order],
    log10_backoffs: Sequence[Floats32],
    kept: Sequence[Flags] | None,
    workers: Workers,
) -> FlatStore:
    """All the entries or those that are kept, with these backoffs by node, below the top order.

    A node with no followers and no backoff says nothing, and is left out.
    """
    starts = [np.array([0, len(orders[0])]), *(order.first_followers for order in orders[:-1])]
    new_starts = starts
    if kept is not None:
        new_starts = [offsets_of(flags)[old] for flags, old in zip(kept, starts, strict=True)]
    backoffs = [np.zeros(1, np.float32), *log10_backoffs]
    is_needed = [
        np.append((np.diff(offsets) > 0) | (weights != 0), False)  # Node -1 is none.
        for offsets, weights in zip(new_starts, backoffs, strict=True)
    ] + [np.zeros(orders[-1].node_count + 1, bool)]

    def stretch(n: int, contexts: slice) -> Stretch:
        rows = slice(starts[n][contexts.start], starts[n][contexts.stop])
        chosen = rows if kept is None else np.flatnonzero(kept[n][rows]) + rows.start
        (words, nodes), needed = orders[n].decode(chosen), is_needed[n][contexts]
        offsets = offsets_of(np.diff(new_starts[n][contexts.start : contexts.stop + 1])[needed])
        values = orders[n].log10_probabilities[chosen], backoffs[n][contexts][needed]
        return Stretch.of(Followers(offsets, words, *values), is_needed[n + 1][nodes])

    node_counts = [int(np.count_nonzero(flags)) for flags in is_needed[1:]]
    writer = IndexWriter(Shape([int(offsets[-1]) for offsets in new_starts], node_counts))
    for n, order in enumerate(writer.orders):
        for each in workers.map(partial(stretch, n), stretches(starts[n], CHUNK)):
            order.add(each)
    return writer.finish(workers)
