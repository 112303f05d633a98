"""One order's n-grams as they arrive, with a hash table in which the next order finds them.

An n-gram's *serial* is its place in the order of arrival. The table's key is the context's serial
and the word, so a match is exact. A bucket of four slots is a cache line.
"""

from dataclasses import dataclass

import numpy as np

from tallygram.model.build import runs
from tallygram.model.stores.store import Listing, chunks
from tallygram.runtime.arrays import Flags, Floats32, Ids
from tallygram.runtime.depot import Depot
from tallygram.runtime.errors import ModelFileError
from tallygram.runtime.jit import (
    allocating_kernel,
    in_range16,
    prefetch,
    signed,
    trailing_zeros,
    unsigned,
)

NONE = np.uint32(0xFFFFFFFF)  # the serial of an n-gram that is not there

_CONTEXT_SERIAL, _WORD, _PROBABILITY, _FILE_LINE = range(4)  # the cells of a draft's row

# A bucket has four cells of each of these. It holds serials and suffixes with their bits inverted,
# so that the zeros of an empty slot read as NONE.
_SLOTS, _CELLS = 4, 16
_CONTEXTS, _WORDS, _SERIALS, _SUFFIXES = range(0, _CELLS, _SLOTS)
_FULLEST = 0.8
_MOST_TRUSTED_GROWTH = 16  # A file may announce any count, so it is believed only step by step.
_AHEAD = 24
_HALF, _MIXER = unsigned(32), unsigned(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class NumberedListing(Listing):
    """N-grams from a text file, so that an error can say where one stands."""

    lines: Ids


class DuplicateNgram(ModelFileError):
    def __init__(self, order: int, line: int) -> None:
        super().__init__(f"the model is damaged: it lists a {order}-gram twice. Get a fresh copy.")
        self.order, self.line = order, line


@allocating_kernel
def _probe(buckets: Ids, contexts: Ids, words: Ids, values: Ids, inserts: bool) -> int:
    """Find n-grams and write their serials and suffixes to `values`, or insert them with those.

    Returns the row of an n-gram that was to be inserted but is there already, or else -1.
    An n-gram that meets a full bucket waits for the next round, so every bucket can be prefetched.
    """
    count = len(words)
    waiting = np.empty((count + _AHEAD, 2), np.uint32)  # a row, and the next bucket to try for it
    for i in range(count):
        mixed = (unsigned(contexts[i]) << _HALF | unsigned(words[i])) * _MIXER
        mixed = (mixed ^ mixed >> _HALF) * _MIXER
        waiting[i, 0], waiting[i, 1] = i, (mixed >> _HALF) * unsigned(len(buckets)) >> _HALF
    while count:
        left = unsigned(0)
        for j in range(count):
            prefetch(buckets, _CELLS * signed(waiting[unsigned(j + _AHEAD), 1]))
            row, bucket = unsigned(waiting[j, 0]), signed(waiting[j, 1])
            # A bit for each slot that holds this n-gram or is empty.
            hits = in_range16(buckets, _CELLS * bucket, contexts[row], 1) >> unsigned(_CONTEXTS)
            hits &= in_range16(buckets, _CELLS * bucket, words[row], 1) >> unsigned(_WORDS)
            hits |= in_range16(buckets, _CELLS * bucket, 0, 1) >> unsigned(_SERIALS)
            hits &= unsigned((1 << _SLOTS) - 1)
            here, slot = unsigned(bucket), trailing_zeros(hits) & _SLOTS - 1
            serial_cell, suffix_cell = unsigned(_SERIALS + slot), unsigned(_SUFFIXES + slot)
            if not inserts:
                values[0, row] = ~buckets[here, serial_cell]
                values[1, row] = ~buckets[here, suffix_cell]
            elif hits:
                if buckets[here, serial_cell]:
                    return int(signed(row))
                buckets[here, _CONTEXTS + slot] = contexts[row]
                buckets[here, _WORDS + slot] = words[row]
                buckets[here, serial_cell] = ~values[0, row]
                buckets[here, suffix_cell] = ~values[1, row]
            waiting[left, 0], waiting[left, 1] = row, bucket + 1 if bucket + 1 < len(buckets) else 0
            left += unsigned(hits == 0)
        count = signed(left)
    return -1


class Draft:
    """The top order has no table and no backoffs, since nothing extends it."""

    def __init__(self, order: int, is_top: bool, expected: int, below: int, depot: Depot) -> None:
        """`expected` is this order's announced count, and `below` the true count of the last."""
        self.order, self.is_top, self.count = order, is_top, 0
        self._expected, self._below, self._depot = expected, below, depot
        self._rows, self.log10_backoffs = np.empty((0, 4), np.uint32), np.zeros(0, np.float32)
        self._buckets = np.zeros((1, _CELLS), np.uint32)

    @property
    def contexts(self) -> Ids:
        return self._rows[: self.count, _CONTEXT_SERIAL]

    @property
    def log10_probabilities(self) -> Floats32:
        return self._rows.view(np.float32)[:, _PROBABILITY]

    def find(self, contexts: Ids, words: Ids) -> Ids:
        """Two rows: the serials of these n-grams, and those of their suffixes."""
        found = np.empty((2, len(words)), np.uint32)
        _probe(
            self._buckets, np.ascontiguousarray(contexts), np.ascontiguousarray(words), found, False
        )
        return found

    def add(self, listing: Listing, contexts: Ids, suffixes: Ids) -> None:
        """Add n-grams, given the serials of their contexts and suffixes."""
        new = slice(self.count, self.count + len(listing))
        if new.stop > len(self._rows):
            self._grow(new.stop)
        rows, words, self.count = self._rows[new], listing.words[:, -1].copy(), new.stop
        rows[:, _CONTEXT_SERIAL], rows[:, _WORD] = contexts, words
        rows[:, _FILE_LINE] = getattr(listing, "lines", 0)
        self.log10_probabilities[new] = listing.log10_probabilities
        if self.is_top:
            return
        self.log10_backoffs[new] = listing.log10_backoffs
        if self.order > 1:  # Unigrams need no table: a unigram's serial is its word.
            values = np.stack([np.arange(new.start, new.stop, dtype=np.uint32), suffixes])
            if (repeated := _probe(self._buckets, contexts, words, values, True)) >= 0:
                raise DuplicateNgram(self.order, int(rows[repeated, _FILE_LINE]))

    def drop_table(self) -> None:
        del self._buckets

    def into_records(self, context_nodes: Ids, has_node: Flags, serials: slice) -> Ids:
        """Give up some rows, and reuse their memory for the records that `runs` sorts.

        A record's tag is its serial if it has a node, and `count` if not. The top order has no
        nodes, and no table that would have caught a duplicate, so there the tag is the file's line.
        """
        rows = records = self._rows[serials]
        records[:, runs.CONTEXT] = context_nodes.take(rows[:, _CONTEXT_SERIAL])
        if not self.is_top:
            own = np.arange(serials.start, serials.stop, dtype=np.uint32)
            records[:, runs.TAG] = np.where(has_node[serials], own, np.uint32(self.count))
        return records

    def _grow(self, needed: int) -> None:
        trusted = min(self._expected, _MOST_TRUSTED_GROWTH * max(needed, self._below))
        capacity = trusted + trusted // 8 if needed <= trusted else 2 * needed
        allocate = self._depot.allocate
        rows = self._rows[: self.count]
        backoffs = self.log10_backoffs
        self._rows = allocate((capacity, 4))
        self._rows[: self.count] = rows
        if self.is_top:
            return
        self.log10_backoffs = allocate(capacity, np.float32)
        self.log10_backoffs[: len(backoffs)] = backoffs
        if self.order > 1:
            buckets = allocate((1 + int(capacity / _FULLEST / _SLOTS), _CELLS))
            for serials in chunks(self.count):
                keys = rows[serials, _CONTEXT_SERIAL].copy(), rows[serials, _WORD].copy()
                _probe(buckets, *keys, self.find(*keys), True)
            self._buckets = buckets
