"""KenLM's probing tables, in which n-grams can be found but not listed.

Unigrams are an array. In the other orders a bucket starts with a 64-bit hash, which is that of
the n-gram's suffix combined with its first word. Then come the probability and the backoff.
"""

from typing import NamedTuple

import numpy as np

from tallygram.model.stores.store import Search, Store
from tallygram.runtime.arrays import Array, Ids, read_only
from tallygram.runtime.jit import as_float, load8, prefetch, signed, step, unsigned, with_methods
from tallygram.text.vocabulary import ID_BITS, MAX_WORDS

# For each order: its first cell, its number of buckets, and the cells in each.
LAYOUT = np.dtype([(name, np.int64) for name in ("start", "buckets", "width")])
# KenLM uses a probability's sign bit as a flag. A backoff of minus zero means "not a context".
_SIGN = 0x80000000


@step
def longer_hash(suffix: int, first_word: int) -> np.uint64:
    mixed = unsigned(suffix) * unsigned(8978948897894561157)
    return mixed ^ unsigned(first_word + 1) * unsigned(17894857484156487943)


@step
def probe(
    cells: Ids, start: int, width: int, buckets: int, bucket: int, key: np.uint64
) -> tuple[int, bool]:
    """The first bucket from this one on that holds the key or is empty, and whether it holds it.

    The table begins at cells[start], and has so many buckets of `width` cells.
    """
    for _ in range(buckets):
        held = load8(cells, start + width * bucket)
        if held == key:
            return bucket, True
        if held == 0:
            break
        bucket = bucket + 1 if bucket + 1 < buckets else 0
    return bucket, False


@with_methods
class HashCells(NamedTuple):
    """A label is an n-gram's hash, and an entry the cell of its probability.

    A node packs that cell with the n-gram's first word, which the next order's hash needs.
    """

    array: Ids
    layout: Array
    kenlm_ids: Ids  # for each of ours

    def order(self) -> int:
        return len(self.layout)

    def find(self, n: int, search: Search, count: int) -> None:
        cells, table = self.array, self.layout[n]
        for i in range(count):
            if n:
                key = longer_hash(search.label[i], search.context[i] & MAX_WORDS)
                search.label[i], search.start[i] = key, key % unsigned(table.buckets)
            else:
                word = signed(self.kenlm_ids[unsigned(search.label[i])])
                search.label[i] = search.start[i] = search.context[i] = word
            prefetch(cells, table.start + table.width * search.start[i])
        for i in range(count):
            cell = table.start + table.width * search.start[i]
            if n:
                bucket, is_there = probe(
                    cells, table.start, table.width, table.buckets, search.start[i],
                    unsigned(search.label[i]),
                )  # fmt: skip
                cell = table.start + table.width * bucket + 2 if is_there else -1
            has_node = cell >= 0 and n + 1 < len(self.layout) and cells[unsigned(cell + 1)] != _SIGN
            search.entry[i] = cell
            search.node[i] = cell << ID_BITS | search.context[i] & MAX_WORDS if has_node else -1

    def expect(self, n: int, context: int, word: int) -> None:
        """Nothing: the bucket depends on the suffix's hash."""

    def log10_probability(self, n: int, entry: int) -> float:
        return as_float(self.array[unsigned(entry)] | _SIGN)

    def log10_backoff(self, n: int, node: int) -> float:
        return as_float(self.array[unsigned((node >> ID_BITS) + 1)])


class HashStore(Store):
    def __init__(self, cells: HashCells, counts: list[int]) -> None:
        self.cells, self.counts = cells._replace(array=read_only(cells.array)), counts

    def __reduce__(self) -> tuple[type["HashStore"], tuple[HashCells, list[int]]]:
        return HashStore, (self.cells, self.counts)
