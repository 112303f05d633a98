"""The flat store as kernels see it. `flat` describes the sections."""

from typing import NamedTuple

import numpy as np

from tallygram.model.stores.store import Search
from tallygram.runtime.arrays import Array, Ids, Ints
from tallygram.runtime.jit import (
    as_float,
    in_range16,
    opaque,
    prefetch,
    signed,
    step,
    trailing_zeros,
    unsigned,
    with_methods,
)

# For each order: where its sections start among the cells, and their lengths.
LAYOUT = np.dtype(
    [(name, np.int64) for name in ("entries", "count", "first_keys", "nodes", "node_count")]
)
LINE = 8  # entries in a cache line, at two cells each
_SLOT_BITS = 12  # for a place in a batch
_KEY_CELLS = 0b0101_0101_0101_0101  # of a line; the others hold probabilities


class Sections(NamedTuple):
    """What a search among the n-grams of one order reads."""

    contexts: Ids  # the nodes of the order below
    entries: Ids
    first_keys: Ids
    entry_count: int
    node_count: int


@step
def node_of(key: int, word: int, first_key: int, node_count: int) -> int:
    node = key - word - 1
    return node if (key > first_key) & (unsigned(node) < unsigned(node_count)) else -1


@step
def word_of(first_keys: Ids, key: int, low: int, high: int) -> int:
    """The word, known to be from `low` to `high`, that a key belongs to."""
    while low < high:
        middle = (low + high + 1) >> 1
        low, high = (middle, high) if first_keys[unsigned(middle)] <= key else (low, middle - 1)
    return low


@step
def _lines(start: int, end: int) -> tuple[int, int]:
    """The first of the cache lines that some entries touch, and how many they are."""
    return start >> 3, ((end + LINE - 1) >> 3) - (start >> 3)


@step
def _bound_followers(order: Sections, search: Search, count: int) -> int:
    """Each context's stretch of entries, from `entry` to `end`, with its first line in `node`.

    Those that span lines become pending searches, of which the number is returned.
    """
    pending = unsigned(0)
    for i in range(count):
        cell, word = unsigned(2 * search.context[i]), search.label[i]
        end = min(signed(order.contexts[cell + unsigned(2)]), order.entry_count)
        start = min(signed(order.contexts[cell]), end)
        # Followers are distinct and sorted, so a frequent word, with its low id, is near the start.
        end = min(end, start + word + 1)
        line, lines = _lines(start, end)
        search.entry[i], search.end[i], search.node[i] = start, end, line
        search.start[pending], search.probe[pending] = line, lines
        search.pending[pending] = signed(order.first_keys[unsigned(word + 1)]) << _SLOT_BITS | i
        pending += unsigned(lines > 1)
        prefetch(order.entries, 2 * LINE * (line + (lines >> 1)))
    return signed(pending)


@step
def _narrow_to_cache_lines(order: Sections, search: Search, searches: int) -> None:
    """All the binary searches advance together, and without a branch that could be mispredicted.

    A pending search has its first line, its number of lines, and the key that is past its word
    beside its slot. It keeps these in its own place, so that a round reads them in order.
    """
    while searches:
        pending = unsigned(0)
        for j in range(searches):
            line, lines, limit_and_slot = search.start[j], search.probe[j], search.pending[j]
            half = lines >> 1
            key = order.entries[unsigned(2 * LINE * (line + half))]
            line += half & opaque((key - (limit_and_slot >> _SLOT_BITS)) >> 63)
            lines -= half
            prefetch(order.entries, 2 * LINE * (line + (lines >> 1)))
            search.node[unsigned(limit_and_slot & (1 << _SLOT_BITS) - 1)] = line
            search.start[pending], search.probe[pending] = line, lines
            search.pending[pending] = limit_and_slot
            pending += unsigned(lines > 1)
        searches = signed(pending)


@step
def _match_in_line(order: Sections, search: Search, count: int) -> None:
    """One vector comparison each, for a key among those of the word."""
    for i in range(count):
        word, line = search.label[i], LINE * search.node[i]
        start, end = max(search.entry[i] - line, 0), min(search.end[i] - line, LINE)
        first_key = signed(order.first_keys[unsigned(word)])
        keys = order.first_keys[unsigned(word + 1)] - first_key
        own_cells = (1 << 2 * end) - (1 << 2 * start) & _KEY_CELLS
        hits = in_range16(order.entries, 2 * line, first_key, keys) & unsigned(own_cells)
        cell, missing = 2 * line + (trailing_zeros(hits) & 2 * LINE - 1), -signed(hits == 0)
        node = node_of(signed(order.entries[unsigned(cell)]), word, first_key, order.node_count)
        search.entry[i], search.node[i] = cell >> 1 | missing, node | missing


@step
def find_followers(order: Sections, search: Search, count: int) -> None:
    """Look up each word, which is its own label, among the followers of its context."""
    _narrow_to_cache_lines(order, search, _bound_followers(order, search, count))
    _match_in_line(order, search, count)


@with_methods
class FlatCells(NamedTuple):
    array: Ids
    layout: Array

    def order(self) -> int:
        return len(self.layout)

    def size(self, n: int) -> int:
        return self.layout[n].count

    def find(self, n: int, search: Search, count: int) -> None:
        cells, own = self.array, self.layout[n]
        entries, first_keys = cells[own.entries :], cells[own.first_keys :]
        if n:
            contexts = cells[self.layout[n - 1].nodes :]
            order = Sections(contexts, entries, first_keys, own.count, own.node_count)
            find_followers(order, search, count)
        else:
            for i in range(count):
                word = search.entry[i] = search.label[i]
                key, first_key = entries[unsigned(2 * word)], first_keys[unsigned(word)]
                search.node[i] = node_of(signed(key), word, signed(first_key), own.node_count)
        for i in range(count):
            prefetch(cells, own.nodes + 2 * search.node[i])

    def expect(self, n: int, context: int, word: int) -> None:
        start, end = self.followers(n, context)
        line, lines = _lines(start, min(end, start + word + 1))
        prefetch(self.array, self.layout[n].entries + 2 * LINE * (line + (lines >> 1)))
        prefetch(self.array, self.layout[n].first_keys + word)

    def log10_probability(self, n: int, entry: int) -> float:
        return as_float(self.array[unsigned(self.layout[n].entries + 2 * entry + 1)])

    def log10_backoff(self, n: int, node: int) -> float:
        return as_float(self.array[unsigned(self.layout[n].nodes + 2 * node + 1)])

    def followers(self, n: int, context: int) -> tuple[int, int]:
        cell = self.layout[n - 1].nodes + 2 * context
        return signed(self.array[cell]), signed(self.array[cell + 2])

    def spell(self, n: int, first: int, contexts: Ints, words: Ids) -> None:
        """Followers are sorted, so each is sought in growing strides from the one before."""
        entries = self.array[self.layout[n].entries + 2 * first :]
        first_keys, word = self.array[self.layout[n].first_keys :], signed(0)
        last = self.layout[0].count - 1
        for i in range(len(words)):
            key, stride = signed(entries[unsigned(2 * i)]), 4 if i else last
            while word + stride < last and first_keys[unsigned(word + stride)] <= key:
                word, stride = word + stride, 4 * stride
            words[i] = word = word_of(first_keys, key, word, min(word + stride, last))
