"""The one way into a flat store, for training, model files, pruning and mixing alike.

N-grams arrive in the store's own order, a stretch at a time. Until all of an order's are there,
their nodes cannot be numbered, so an entry's key is first a draft: 2 * word + whether it has one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tallygram.model.stores.flat import FlatStore, Shape
from tallygram.model.stores.order import OVERHANG, Order
from tallygram.model.stores.store import Followers
from tallygram.runtime.arrays import Bytes, Flags, Ids, aligned_cells, offsets_of
from tallygram.runtime.jit import kernel, signed
from tallygram.runtime.workers import Workers

Allocate = Callable[[int], Ids]  # so many cells: in memory, in a temporary file, or in the output


class Stretch(NamedTuple):
    """Some entries, and their contexts' nodes."""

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


class Room(NamedTuple):
    """Where one stretch belongs. Rooms may be filled side by side, in any order."""

    entries: Ids
    nodes: Ids  # none for unigrams
    first_entry: int
    has_nodes: bool  # If its order has none, each key is final at once: it is the word.

    def fill(self, stretch: Stretch) -> None:
        self.entries[:], self.nodes[:] = stretch.entries, stretch.nodes[: len(self.nodes)]
        self.nodes[::2] += np.uint32(self.first_entry)
        if not self.has_nodes:
            self.entries[::2] >>= 1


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
        self.order, self.below, self._entries, self._nodes = order, below, 0, 0
        self._is_finished = False

    def reserve(self, entries: int, nodes: int) -> Room:
        """The room for the next stretch, which has so many of each."""
        entry, node, has_nodes = self._entries, self._nodes, self.order.node_count > 0
        self._entries += entries
        own = self.order.entries[2 * entry : 2 * self._entries]
        if self.below is None:
            return Room(own, own[:0], entry, has_nodes)
        self._nodes += nodes
        return Room(own, self.below.nodes[2 * node : 2 * self._nodes], entry, has_nodes)

    def add(self, stretch: Stretch) -> None:
        self.reserve(len(stretch.entries) // 2, len(stretch.nodes) // 2).fill(stretch)

    def finish(self) -> None:
        if self._is_finished:
            return
        self._is_finished = True
        order, below = self.order, self.below
        if (self._entries, self._nodes) != (len(order), 0 if below is None else below.node_count):
            raise RuntimeError("the n-grams did not fill the shape that was planned for them")
        if below is not None:
            below.nodes[-2:] = len(order), 0
        nodes_of_word = np.zeros(len(order.first_keys) - 1, np.uint32)
        drafts = order.entries[: None if order.node_count else 0]
        _count_nodes(drafts, nodes_of_word)
        order.first_keys[:] = offsets_of(nodes_of_word + signed(1))
        _number_nodes(drafts, order.first_keys, order.first_keys[:-1].copy())


class IndexWriter:
    file: tuple[str, Bytes] | None = None  # its name and map, if other processes could open it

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
        return FlatStore(self._shape, self._cells, is_checked=True)
