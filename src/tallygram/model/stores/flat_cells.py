"""The flat store as kernels see it. `flat` describes the sections.

A look-up is a binary search among a context's followers, in three steps. Each step runs over a
whole batch of look-ups, so that their cache misses overlap: bound the followers, narrow them down
to one cache line, and compare all the keys of that line at once.
"""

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
ENTRIES_PER_LINE = 8  # In this file, a line is a cache line.
CELLS_PER_LINE = 2 * ENTRIES_PER_LINE
_SLOT_BITS = 12  # enough to number the slots of a search
_KEY_CELLS = 0b0101_0101_0101_0101  # the cells of a line that hold keys, not probabilities


@step
def node_of(key: int, word: int, first_key: int, node_count: int) -> int:
    """The node that a key of this word stands for, or -1."""
    node = key - word - 1
    return node if (key > first_key) & (unsigned(node) < unsigned(node_count)) else -1


@step
def _lines(start: int, end: int) -> tuple[int, int]:
    """The first of the lines that some entries touch, and how many they are."""
    return start >> 3, ((end + ENTRIES_PER_LINE - 1) >> 3) - (start >> 3)


@step
def _bound_followers(
    contexts: Ids, entries: Ids, first_keys: Ids, entry_count: int, search: Search, count: int
) -> int:
    """Set each slot's `start` and `end`, and its `line` to the first line that they touch.

    A slot whose entries touch more lines becomes *pending*. The pending searches have a list of
    their own, so that each round reads them in order. It is in the columns `first_line`,
    `line_count` and `limit_and_slot`. The limit is the first key that is too high for the word.
    Returns the length of that list.
    """
    pending = unsigned(0)
    for slot in range(count):
        cell, word = unsigned(2 * search.context[slot]), search.label[slot]
        end = min(signed(contexts[cell + unsigned(2)]), entry_count)
        start = min(signed(contexts[cell]), end)
        # Followers are distinct and sorted, so a frequent word, with its low id, is near the start.
        end = min(end, start + word + 1)
        line, line_count = _lines(start, end)
        search.start[slot], search.end[slot], search.line[slot] = start, end, line
        search.first_line[pending], search.line_count[pending] = line, line_count
        search.limit_and_slot[pending] = signed(first_keys[unsigned(word + 1)]) << _SLOT_BITS | slot
        pending += unsigned(line_count > 1)
        prefetch(entries, CELLS_PER_LINE * (line + (line_count >> 1)))
    return signed(pending)


@step
def _narrow_to_one_line(entries: Ids, search: Search, pending: int) -> None:
    """Halve all pending searches, round after round, until each slot's `line` is the right one.

    The halving uses a mask in place of a branch, which would be mispredicted half of the time.
    """
    while pending:
        still_pending = unsigned(0)
        for j in range(pending):
            line, line_count = search.first_line[j], search.line_count[j]
            limit_and_slot, half = search.limit_and_slot[j], line_count >> 1
            key = entries[unsigned(CELLS_PER_LINE * (line + half))]
            line += half & opaque((key - (limit_and_slot >> _SLOT_BITS)) >> 63)
            line_count -= half
            prefetch(entries, CELLS_PER_LINE * (line + (line_count >> 1)))
            search.line[unsigned(limit_and_slot & (1 << _SLOT_BITS) - 1)] = line
            search.first_line[still_pending], search.line_count[still_pending] = line, line_count
            search.limit_and_slot[still_pending] = limit_and_slot
            still_pending += unsigned(line_count > 1)
        pending = signed(still_pending)


@step
def _match_in_line(
    entries: Ids, first_keys: Ids, node_count: int, search: Search, count: int
) -> None:
    """Set each slot's `entry` and `node`. One vector comparison finds a key of the word."""
    for slot in range(count):
        word, first_entry = search.label[slot], ENTRIES_PER_LINE * search.line[slot]
        start = max(search.start[slot] - first_entry, 0)
        end = min(search.end[slot] - first_entry, ENTRIES_PER_LINE)
        first_key = signed(first_keys[unsigned(word)])
        key_count = first_keys[unsigned(word + 1)] - first_key
        own_cells = (1 << 2 * end) - (1 << 2 * start) & _KEY_CELLS
        hits = in_range16(entries, 2 * first_entry, first_key, key_count) & unsigned(own_cells)
        cell = 2 * first_entry + (trailing_zeros(hits) & CELLS_PER_LINE - 1)
        node = node_of(signed(entries[unsigned(cell)]), word, first_key, node_count)
        if_missing = -signed(hits == 0)  # -1 has all bits set, so it overrides both results.
        search.entry[slot], search.node[slot] = cell >> 1 | if_missing, node | if_missing


@with_methods
class FlatCells(NamedTuple):
    """A label is just the n-gram's last word."""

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
            pending = _bound_followers(contexts, entries, first_keys, own.count, search, count)
            _narrow_to_one_line(entries, search, pending)
            _match_in_line(entries, first_keys, own.node_count, search, count)
        else:
            for i in range(count):
                word = search.entry[i] = search.label[i]
                key, first_key = entries[unsigned(2 * word)], first_keys[unsigned(word)]
                search.node[i] = node_of(signed(key), word, signed(first_key), own.node_count)
        for i in range(count):
            prefetch(cells, own.nodes + 2 * search.node[i])

    def expect(self, n: int, context: int, word: int) -> None:
        start, end = self.followers(n, context)
        line, line_count = _lines(start, min(end, start + word + 1))
        prefetch(self.array, self.layout[n].entries + CELLS_PER_LINE * (line + (line_count >> 1)))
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
            high = min(word + stride, last)
            while word < high:
                middle = (word + high + 1) >> 1
                word, high = (
                    (middle, high) if first_keys[unsigned(middle)] <= key else (word, middle - 1)
                )
            words[i] = word
