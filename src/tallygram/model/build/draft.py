"""One order's n-grams as they arrive, with a hash table in which the next order finds them.

An n-gram's *serial* is its place in the order of arrival. The table's key is the context's serial
and the word, so a match is exact. A bucket of four slots is a cache line.
"""

from typing import NamedTuple

import numpy as np

from tallygram.model.build.runs import CONTEXT, LINE, PROBABILITY, WORD
from tallygram.model.stores.store import chunks
from tallygram.runtime.arrays import Floats32, Ids
from tallygram.runtime.depot import Depot
from tallygram.runtime.errors import ModelFileError
from tallygram.runtime.jit import (
    in_range16,
    kernel,
    prefetch,
    signed,
    step,
    trailing_zeros,
    unsigned,
)

NONE = np.uint32(0xFFFFFFFF)  # the serial of an n-gram that is not there
# A bucket's cells. Serials and suffixes are inverted, so that an empty slot's zeros read as NONE.
_SLOTS, _CELLS = 4, 16
_CONTEXT, _WORD, _SERIAL, _SUFFIX = range(0, _CELLS, _SLOTS)
_FULLEST = 0.8
_MOST_TRUSTED_GROWTH = 16  # A file may announce any count.
_AHEAD = 24
_HALF, _MIXER = unsigned(32), unsigned(0x9E3779B97F4A7C15)


class DuplicateNgram(ModelFileError):
    def __init__(self, order: int, line: int) -> None:
        super().__init__(f"the model is damaged: it lists a {order}-gram twice. Get a fresh copy.")
        self.order, self.line = order, line


@step
def _start(buckets: Ids, contexts: Ids, words: Ids, probes: Ids) -> None:
    """A probe is a row of the contexts and words, and the next bucket to try for it."""
    for i in range(len(words)):
        mixed = (unsigned(contexts[i]) << _HALF | unsigned(words[i])) * _MIXER
        mixed = (mixed ^ mixed >> _HALF) * _MIXER
        probes[i, 0], probes[i, 1] = i, (mixed >> _HALF) * unsigned(len(buckets)) >> _HALF


@step
def _try(buckets: Ids, contexts: Ids, words: Ids, probes: Ids, j: int) -> tuple[int, int, int]:
    """A probe's row and bucket, and bits for the slots that hold its n-gram or are empty."""
    prefetch(buckets, _CELLS * signed(probes[unsigned(j + _AHEAD), 1]))
    row, bucket = unsigned(probes[j, 0]), signed(probes[j, 1])
    hits = in_range16(buckets, _CELLS * bucket, contexts[row], 1) >> unsigned(_CONTEXT)
    hits &= in_range16(buckets, _CELLS * bucket, words[row], 1) >> unsigned(_WORD)
    hits |= in_range16(buckets, _CELLS * bucket, 0, 1) >> unsigned(_SERIAL)
    return row, bucket, hits & unsigned((1 << _SLOTS) - 1)


@step
def _put_off(buckets: Ids, probes: Ids, place: int, row: int, bucket: int) -> None:
    probes[place, 0], probes[place, 1] = row, bucket + 1 if bucket + 1 < len(buckets) else 0


@kernel
def _find(buckets: Ids, contexts: Ids, words: Ids, probes: Ids, found: Ids) -> None:
    """A probe that meets a full bucket waits for the next round, so that no read is a surprise."""
    _start(buckets, contexts, words, probes)
    count = len(words)
    while count:
        left = unsigned(0)
        for j in range(count):
            row, bucket, hits = _try(buckets, contexts, words, probes, j)
            slot = trailing_zeros(hits) & _SLOTS - 1
            found[0, row] = ~buckets[unsigned(bucket), unsigned(_SERIAL + slot)]
            found[1, row] = ~buckets[unsigned(bucket), unsigned(_SUFFIX + slot)]
            _put_off(buckets, probes, left, row, bucket)
            left += unsigned(hits == 0)
        count = signed(left)


@kernel
def _insert(buckets: Ids, contexts: Ids, words: Ids, probes: Ids, suffixes: Ids, first: int) -> int:
    """Give serials from `first` on. Return a row that is there already, or -1."""
    _start(buckets, contexts, words, probes)
    count = len(words)
    while count:
        left = unsigned(0)
        for j in range(count):
            row, bucket, hits = _try(buckets, contexts, words, probes, j)
            if not hits:
                _put_off(buckets, probes, left, row, bucket)
                left += unsigned(1)
                continue
            cells = buckets[unsigned(bucket), trailing_zeros(hits) :]
            if cells[_SERIAL]:
                return int(signed(row))
            cells[_CONTEXT], cells[_WORD] = contexts[row], words[row]
            cells[_SERIAL], cells[_SUFFIX] = ~(first + signed(row)), ~suffixes[row]
        count = signed(left)
    return -1


def _probing(contexts: Ids, words: Ids) -> tuple[Ids, Ids, Ids]:
    probes = np.empty((len(words) + _AHEAD, 2), np.uint32)
    return np.ascontiguousarray(contexts), np.ascontiguousarray(words), probes


def _look_up(buckets: Ids, contexts: Ids, words: Ids) -> tuple[Ids, Ids]:
    serials, suffixes = found = np.empty((2, len(words)), np.uint32)
    _find(buckets, *_probing(contexts, words), found)
    return serials, suffixes


class Linked(NamedTuple):
    """Some n-grams whose contexts and suffixes have been found."""

    contexts: Ids
    words: Ids
    log10_probabilities: Floats32
    log10_backoffs: Floats32
    lines: Ids
    suffixes: Ids


class Draft:
    """The top order has no table and no backoffs, since nothing extends it."""

    def __init__(self, order: int, is_top: bool, expected: int, below: int, depot: Depot) -> None:
        self.order, self.is_top, self.count = order, is_top, 0
        self._expected, self._below, self._depot = expected, below, depot
        self._records, self.log10_backoffs = np.empty((0, 4), np.uint32), np.zeros(0, np.float32)
        self._buckets = np.zeros((1, _CELLS), np.uint32)

    @property
    def records(self) -> Ids:
        return self._records[: self.count]

    @property
    def log10_probabilities(self) -> Floats32:
        return self.records.view(np.float32)[:, PROBABILITY]

    def find(self, contexts: Ids, words: Ids) -> tuple[Ids, Ids]:
        """The serials of these n-grams, and of their suffixes."""
        return _look_up(self._buckets, contexts, words)

    def add(self, new: Linked) -> None:
        rows = slice(self.count, self.count + len(new.words))
        if rows.stop > len(self._records):
            self._grow(rows.stop)
        records, self.count = self._records[rows], rows.stop
        records[:, CONTEXT], records[:, WORD], records[:, LINE] = new.contexts, new.words, new.lines
        records[:, PROBABILITY] = new.log10_probabilities.view(np.uint32)
        if not self.is_top:
            self.log10_backoffs[rows] = new.log10_backoffs
            self._index(rows.start, new.contexts, new.words, new.suffixes)

    def drop_table(self) -> None:
        del self._buckets

    def _index(self, first: int, contexts: Ids, words: Ids, suffixes: Ids) -> None:
        if self.order == 1:  # A unigram's serial is its word.
            return
        if (again := _insert(self._buckets, *_probing(contexts, words), suffixes, first)) >= 0:
            raise DuplicateNgram(self.order, int(self.records[first + again, LINE]))

    def _grow(self, needed: int) -> None:
        trusted = min(self._expected, _MOST_TRUSTED_GROWTH * max(needed, self._below))
        room = trusted + trusted // 8 if needed <= trusted else 2 * needed
        allocate, records, buckets = self._depot.allocate, self.records, self._buckets
        self._records = allocate((room, records.shape[1]))
        self.records[:] = records
        if self.is_top:
            return
        backoffs, self.log10_backoffs = self.log10_backoffs, allocate(room, np.float32)
        self.log10_backoffs[: self.count] = backoffs[: self.count]
        bucket_count = 1 + int(room / _FULLEST / _SLOTS) * (self.order > 1)
        self._buckets = allocate((bucket_count, _CELLS))
        for rows in chunks(self.count):
            keys = records[rows, CONTEXT], records[rows, WORD]
            self._index(rows.start, *keys, _look_up(buckets, *keys)[1])
