"""The index of a model's n-grams: one array of 32-bit cells, the same in memory and on disk.

Each order has three sections:

entries     (key, log10 probability) for each n-gram, grouped by context and sorted by word
first keys  for each word, the lowest key of the n-grams that end in it
nodes       (first follower, log10 backoff) for each n-gram that is a context or has a backoff

Nodes are sorted by their last word, then the one before, and so on, and the next order's groups
follow that order. So a key tells both the word and the node: `first_keys[word]` means that the
n-gram has no node, and any higher key means node `key - word - 1`. A shard of training text fills
one stretch of each section, with no need to look at any other.

Kernels clamp whatever they read from these cells, so no file can steer them outside the array.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Array, Floats32, Ids, Ints, offsets_of, read_only
from tallygram.runtime.errors import ModelFileError, TallygramError
from tallygram.runtime.jit import (
    in_range16,
    kernel,
    opaque,
    prefetch,
    signed,
    step,
    trailing_zeros,
    unsigned,
)
from tallygram.runtime.workers import Workers

MAX_ORDER = 32
MAX_NGRAMS = (1 << 32) - (1 << 28)  # of one order; keys must leave room for the vocabulary

# The columns of a layout, which has a row for each order.
ENTRIES, ENTRY_COUNT, FIRST_KEYS, NODES, NODE_COUNT = range(5)
CHUNK = 1 << 16  # n-grams in a task
OVERHANG = 16  # cells that a search may read past the last entry

# `find_into` works on rows of one flat array, which start at these places.
BATCH = 2048
WIDTH = BATCH + 40
CONTEXT, WORD, ENTRY, NODE, _END, _PENDING, FIND_ROWS = range(0, 7 * WIDTH, WIDTH)


@step
def node_of(key: int, word: int, first_key: int, node_count: int) -> int:
    node = key - word - 1
    return node if (key > first_key) & (unsigned(node) < unsigned(node_count)) else -1


@step
def _middle(start: int, end: int) -> int:
    """The first entry of the middle one of the cache lines that a range touches."""
    return ((start >> 3) + ((end + 7) >> 3) >> 1) << 3


@step
def find_into(
    nodes: Ids,
    entries: Ids,
    first_keys: Ids,
    entry_count: int,
    node_count: int,
    count: int,
    work: Ints,
) -> None:
    """Look up each WORD among the followers of its CONTEXT node. Write its ENTRY and NODE, or -1.

    All the binary searches advance together, so that their cache misses overlap, until each is
    down to one cache line of eight entries. One vector comparison settles those. Prefetches have
    short loops of their own, because the processor looks only so many instructions ahead.
    """
    pending = 0
    for i in range(count):
        context, word = work[CONTEXT + i], work[WORD + i]
        end = min(signed(nodes[unsigned(2 * context + 2)]), entry_count)
        start = min(signed(nodes[unsigned(2 * context)]), end)
        # Followers are distinct and sorted, so a frequent word, with its low id, is near the start.
        end = min(end, start + word + 1)
        work[ENTRY + i], work[_END + i], work[unsigned(_PENDING + pending)] = start, end, i
        pending += end > (start | 7) + 1
    for i in range(count):
        prefetch(entries, 2 * _middle(work[ENTRY + i], work[_END + i]))
        prefetch(first_keys, work[WORD + i] + 1)
    while pending:
        for j in range(pending):
            i = work[_PENDING + j]
            start, end = work[unsigned(ENTRY + i)], work[unsigned(_END + i)]
            limit = signed(first_keys[unsigned(work[unsigned(WORD + i)] + 1)])
            middle = _middle(start, end)
            is_above = opaque((entries[unsigned(2 * middle)] - limit) >> 63)
            start, end = start + ((middle - start) & is_above), middle + ((end - middle) & is_above)
            work[unsigned(ENTRY + i)], work[unsigned(_END + i)] = start, end
        searches, pending = pending, 0
        for j in range(searches):
            i = work[unsigned(_PENDING + pending)] = work[_PENDING + j]
            start, end = work[unsigned(ENTRY + i)], work[unsigned(_END + i)]
            prefetch(entries, 2 * _middle(start, end))
            pending += end > (start | 7) + 1
    for i in range(count):
        word, start, end = work[WORD + i], work[ENTRY + i], work[_END + i]
        first_key, line = signed(first_keys[unsigned(word)]), start & ~7
        hits = in_range16(entries, 2 * line, first_key, first_keys[unsigned(word + 1)] - first_key)
        hits &= unsigned(0x5555 & (1 << 2 * (end - line)) - (1 << 2 * (start - line)))
        cell = 2 * line + (trailing_zeros(hits) & 15)
        missing = -signed(hits == 0)
        work[ENTRY + i] = cell >> 1 | missing
        node = node_of(signed(entries[unsigned(cell)]), word, first_key, node_count)
        work[NODE + i] = node | missing


@step
def find_in_order(cells: Ids, layout: Ints, n: int, count: int, work: Ints) -> None:
    """`find_into` for the (n+1)-grams of a whole index. Unigrams need no CONTEXT."""
    entries, first_keys = cells[layout[n, ENTRIES] :], cells[layout[n, FIRST_KEYS] :]
    nodes, node_count = cells[layout[n, NODES] :], layout[n, NODE_COUNT]
    if n:
        contexts = cells[layout[n - 1, NODES] :]
        find_into(contexts, entries, first_keys, layout[n, ENTRY_COUNT], node_count, count, work)
    else:
        for i in range(count):
            word = work[ENTRY + i] = work[WORD + i]
            key, first_key = signed(entries[unsigned(2 * word)]), signed(first_keys[unsigned(word)])
            work[NODE + i] = node_of(key, word, first_key, node_count)
    for i in range(count):
        prefetch(nodes, 2 * work[NODE + i])


@kernel
def _find(
    nodes: Ids, entries: Ids, first_keys: Ids, node_count: int, node: Ints, word: Ids, entry: Ints
) -> None:
    """`find_into` for any number of n-grams. `node` holds the contexts at first; -1 is none."""
    work, entry_count = np.empty(FIND_ROWS + WIDTH, np.int64), (len(entries) - OVERHANG) // 2
    for start in range(0, len(node), BATCH):
        count = signed(0)
        for i in range(start, min(start + BATCH, len(node))):
            prefetch(nodes, 2 * node[i])
            work[CONTEXT + count], work[WORD + count], work[FIND_ROWS + count] = node[i], word[i], i
            count += node[i] >= 0
            entry[i] = -1
        find_into(nodes, entries, first_keys, entry_count, node_count, count, work)
        for j in range(count):
            node[work[FIND_ROWS + j]], entry[work[FIND_ROWS + j]] = work[NODE + j], work[ENTRY + j]


@kernel
def _link(entries: Ids, first_keys: Ids, last_keys: Ids, counting: bool) -> None:
    """Turn each draft key, 2 * word + has a node, into a key; or only count each word's nodes."""
    for i in range(0, len(entries), 2):
        word, has_node = entries[i] >> 1, entries[i] & 1
        last_keys[word] += has_node
        if not counting:
            entries[i] = last_keys[word] if has_node else first_keys[word]


@step
def word_of(first_keys: Ids, key: int, low: int, high: int) -> int:
    """The word, known to be from `low` to `high`, that a key belongs to."""
    while low < high:
        middle = (low + high + 1) >> 1
        low, high = (middle, high) if first_keys[unsigned(middle)] <= key else (low, middle - 1)
    return low


@kernel
def _decode(
    entries: Ids, first_keys: Ids, guide: Ids, shift: int, entry: Ints, word: Ids, node: Ints
) -> None:
    """Read entries' keys. A key's word is between guide[key >> shift] and the next in `guide`."""
    for i in range(len(entry)):
        prefetch(entries, 2 * entry[unsigned(min(i + 24, len(entry) - 1))])
        node[i] = entries[unsigned(2 * entry[i])]
    for i in range(len(entry)):
        key = node[i]
        prefetch(guide, node[unsigned(min(i + 16, len(entry) - 1))] >> shift)
        prefetch(first_keys, guide[unsigned(node[unsigned(min(i + 8, len(entry) - 1))] >> shift)])
        low, high = (
            signed(guide[unsigned(key >> shift)]),
            signed(guide[unsigned((key >> shift) + 1)]),
        )
        found = word_of(first_keys, key, low, high)
        word[i], node[i] = found, key - found - 1 if key > first_keys[unsigned(found)] else -1


@dataclass(frozen=True)
class Order:
    """The sections of one order."""

    padded_entries: Ids  # with the overhang
    first_keys: Ids
    nodes: Ids  # with one more at the end, where the last node's followers stop

    @property
    def entries(self) -> Ids:
        return self.padded_entries[:-OVERHANG]

    def __len__(self) -> int:
        return len(self.entries) // 2

    @property
    def node_count(self) -> int:
        return len(self.nodes) // 2 - 1

    @property
    def log10_probabilities(self) -> Floats32:
        return self.entries.view(np.float32)[1::2]

    @property
    def first_followers(self) -> Ids:
        return self.nodes[::2]

    @property
    def log10_backoffs(self) -> Floats32:
        """By node. Node -1, which stands for none, has 0."""
        return self.nodes.view(np.float32)[1::2]

    def link(self) -> None:
        """Finish entries whose keys are drafts: 2 * word + 1 with a node, 2 * word without."""
        last_keys = np.zeros(len(self.first_keys) - 1, np.uint32)
        for counting in (True, False):
            for start in range(0, len(self.entries), 1 << 24):
                _link(self.entries[start : start + (1 << 24)], self.first_keys, last_keys, counting)
            if counting:
                self.first_keys[:] = offsets_of(last_keys + signed(1))
                last_keys[:] = self.first_keys[:-1]

    def find(self, below: "Order", contexts: Array, words: Array) -> tuple[Ints, Ints]:
        """The entry and node of each word after a node of the order below, or -1."""
        nodes, entries = contexts.astype(np.int64), np.empty(len(contexts), np.int64)
        starts, keys, first_keys = map(
            read_only, (below.nodes, self.padded_entries, self.first_keys)
        )
        _find(starts, keys, first_keys, self.node_count, nodes, words.astype(np.uint32), entries)
        return entries, nodes

    @cached_property
    def _guide(self) -> tuple[Ids, int]:
        keys = int(self.first_keys[-1])
        shift = max(0, keys.bit_length() - 19)
        bounds = np.minimum(np.arange((keys >> shift) + 2) << shift, keys - 1).astype(np.uint32)
        return (np.searchsorted(self.first_keys, bounds, "right") - 1).astype(np.uint32), shift

    def decode(self, entries: Array) -> tuple[Ids, Ints]:
        """The last word and the node (or -1) of some entries, in an index that has been checked."""
        words, nodes = np.empty(len(entries), np.uint32), np.empty(len(entries), np.int64)
        sections = read_only(self.entries), read_only(self.first_keys)
        _decode(*sections, *self._guide, np.ascontiguousarray(entries, np.int64), words, nodes)
        return words, nodes


def find_ngrams(orders: Sequence[Order], words: Ids) -> tuple[Ints, Ints]:
    """The entry and node of each row of word ids, or -1."""
    entries = words[:, 0].astype(np.int64)
    keys = orders[0].entries[2 * entries].astype(np.int64)
    nodes = np.where(keys > orders[0].first_keys[entries], keys - entries - 1, -1)
    for n in range(1, words.shape[1]):
        entries, nodes = orders[n].find(orders[n - 1], nodes, words[:, n])
    return entries, nodes


def lay_out(ngrams: Sequence[int], nodes: Sequence[int]) -> tuple[Ints, int]:
    """The layout for these numbers of n-grams and nodes of each order, and its size in cells."""
    if max(ngrams) > MAX_NGRAMS:
        raise TallygramError(
            f"{max(ngrams):,} n-grams of one order are more than the limit of {MAX_NGRAMS:,}. "
            "Prune, or lower the order."
        )
    layout, size = np.zeros((len(ngrams), 5), np.int64), 0
    for row, entry_count, node_count in zip(layout, ngrams, nodes, strict=True):
        size += -size % OVERHANG  # to the start of a cache line
        first_keys = size + 2 * entry_count + OVERHANG
        first_node = first_keys + (ngrams[0] + 2) // 2 * 2
        row[:] = size, entry_count, first_keys, first_node, node_count
        size = first_node + 2 * node_count + 2
    return layout, size


class NgramIndex:
    def __init__(self, cells: Ids, layout: Ints) -> None:
        self.cells, self.layout = cells, layout
        words = int(layout[0, ENTRY_COUNT])
        self.orders = [
            Order(
                cells[entries:first_keys],
                cells[first_keys : first_keys + words + 1],
                cells[nodes : nodes + 2 * node_count + 2],
            )
            for entries, _, first_keys, nodes, node_count in layout.tolist()
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (self.cells, self.layout)

    def finish(self, workers: Workers) -> "NgramIndex":
        """Close an index whose draft entries and nodes have been filled in."""
        for n, order in enumerate(self.orders):
            order.padded_entries[-OVERHANG:] = self.cells[self.layout[n, NODES] - 1] = 0
            end = self.layout[n, NODES] + len(order.nodes)
            self.cells[end : end + -end % OVERHANG] = 0
            order.nodes[-2:] = len(self.orders[n + 1]) if n + 1 < len(self.orders) else 0, 0
        workers.run(Order.link, reversed(self.orders))
        return NgramIndex(read_only(self.cells), self.layout)

    @cached_property
    def checked(self) -> "NgramIndex":
        """Listing trusts the structure, which a checksum alone does not vouch for."""
        for order, above in zip(self.orders, [*map(len, self.orders[1:]), 0], strict=True):
            first_keys = order.first_keys.astype(np.int64)
            sound = (
                first_keys[0] == 0
                and (np.diff(first_keys) > 0).all()
                and first_keys[-1] == order.node_count + len(first_keys) - 1
                and order.first_followers[0] == 0
                and order.first_followers[-1] == above
            )
            for start in range(0, max(len(order), order.node_count), 1 << 20):
                keys = order.entries[::2][start : start + (1 << 20)]
                followers = order.first_followers[start : start + (1 << 20) + 1]
                sound = sound and (keys < order.first_keys[-1]).all()
                sound = sound and (followers[1:] >= followers[:-1]).all()
            if not sound:
                raise damaged_index()
        return self

    def suffixes(self, n: int, shorter_contexts: Ints, words: Ids) -> Ints:
        """The entries of some (n+1)-grams without their first words, from their contexts' own."""
        if n == 1:
            return words.astype(np.int64)
        return self.orders[n - 1].find(self.orders[n - 2], shorter_contexts, words)[0]


def damaged_index() -> ModelFileError:
    return ModelFileError("the model's index is damaged. Get a fresh copy of the file.")


def _reopened(cells: Ids, layout: Ints) -> NgramIndex:
    return NgramIndex(read_only(cells), layout)
