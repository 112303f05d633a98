"""The one way into a flat store, for training, model files, pruning and mixing alike.

N-grams arrive in the store's own order, a *stretch* of consecutive contexts at a time. Nodes cannot
be numbered until a whole order is there. So an entry first gets a provisional key: twice its word,
plus 1 if it has a node.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tallygram.model.stores.flat import OVERHANG, FlatStore, Shape
from tallygram.runtime.arrays import (
    Array,
    Flags,
    Floats32,
    Ids,
    Ints,
    aligned_cells,
    offsets_of,
)
from tallygram.runtime.jit import kernel, signed
from tallygram.runtime.memory_maps import SharedFile
from tallygram.runtime.workers import Workers

Allocate = Callable[[int], Ids]  # so many cells: in memory, in a temporary file, or in the output


class Stretch(NamedTuple):
    """The cells of some consecutive contexts: their followers' entries, and their own nodes."""

    entries: Ids
    nodes: Ids

    @staticmethod
    def of(
        offsets: Ints, words: Ids, log10_probabilities: Floats32, has_node: Flags,
        log10_backoffs: Floats32,
    ) -> "Stretch":  # fmt: skip
        """`offsets` says where each context's followers start, and where the last one's end.

        The backoffs are those of the contexts, and the other arrays are by follower. The contexts
        must be exactly those n-grams of the order below for which `has_node` was true.
        """
        entries = np.empty((len(words), 2), np.uint32)
        nodes = np.empty((len(log10_backoffs), 2), np.uint32)
        np.add(words << 1, has_node, out=entries[:, 0])
        entries[:, 1] = log10_probabilities.view(np.uint32)
        nodes[:, 0], nodes[:, 1] = offsets[:-1], log10_backoffs.view(np.uint32)
        return Stretch(entries.ravel(), nodes.ravel())


class Extent(NamedTuple):
    """Where one stretch belongs among a store's cells. Extents may be filled in any order."""

    entries: slice
    nodes: slice  # empty for unigrams, whose context is no n-gram
    first_entry: int
    has_nodes: bool  # In an order without nodes, a key is just the word, and is final at once.

    def fill(self, cells: Ids, stretch: Stretch) -> None:
        """This uses up the stretch."""
        stretch.nodes[::2] += np.uint32(self.first_entry)
        if not self.has_nodes:
            stretch.entries[::2] >>= 1
        cells[self.entries] = stretch.entries
        cells[self.nodes] = stretch.nodes[: len(cells[self.nodes])]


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


class IndexWriter:
    """Orders may be written side by side, but each from front to back. `n` is an order less one."""

    file = SharedFile()  # through which other processes may reach the cells

    def __init__(self, shape: Shape, allocate: Allocate = aligned_cells) -> None:
        self._shape, self._layout, self.cells = shape, shape.layout, allocate(shape.cell_count)
        self.orders = shape.orders(self.cells)
        self._reserved = [(0, 0)] * len(self.orders)  # entries, and nodes of the order below
        self._unnumbered = set(range(len(self.orders)))
        # Clear the padding, so that the same model always gives the same bytes.
        for start in self._layout["entries"][1:]:
            self.cells[start - OVERHANG : start] = 0
        for order, start in zip(self.orders, self._layout["nodes"], strict=True):
            order.padded_entries[-OVERHANG:] = order.nodes[-2:] = self.cells[start - 1] = 0

    def reserve(self, n: int, entries: int, nodes: int) -> Extent:
        """The place for an order's next stretch, which has so many entries and nodes."""
        (entry, node), nodes = self._reserved[n], nodes if n else 0
        self._reserved[n] = entry + entries, node + nodes
        entry_cell = self._layout[n]["entries"] + 2 * entry
        node_cell = self._layout[n - 1]["nodes"] + 2 * node
        return Extent(
            slice(entry_cell, entry_cell + 2 * entries),
            slice(node_cell, node_cell + 2 * nodes),
            entry,
            self._shape.nodes[n] > 0,
        )

    def add(self, n: int, stretch: Stretch) -> None:
        self.reserve(n, len(stretch.entries) // 2, len(stretch.nodes) // 2).fill(
            self.cells, stretch
        )

    def set_backoffs(self, n: int, nodes: Ints | slice, log10_backoffs: Array) -> None:
        """For callers that know these only later. It also works after `finish`."""
        self.orders[n].log10_backoffs[nodes] = log10_backoffs

    def finish_order(self, n: int) -> None:
        """Number an order's nodes, which turns its provisional keys into final ones."""
        order, below = self.orders[n], self.orders[n - 1]
        if self._reserved[n] != (len(order), below.node_count if n else 0):
            raise RuntimeError("the n-grams did not fill the shape that was planned for them")
        if n:
            below.nodes[-2:] = len(order), 0
        nodes_of_word = np.zeros(len(order.first_keys) - 1, np.uint32)
        provisional = order.entries[: None if order.node_count else 0]
        _count_nodes(provisional, nodes_of_word)
        order.first_keys[:] = offsets_of(nodes_of_word + signed(1))
        _number_nodes(provisional, order.first_keys, order.first_keys[:-1].copy())
        self._unnumbered.remove(n)

    def finish(self, workers: Workers) -> FlatStore:
        workers.run(self.finish_order, sorted(self._unnumbered, reverse=True))
        return FlatStore(self._shape, self.cells, is_checked=True)
