"""KenLM's probing tables, in which n-grams can be found but not listed.

Unigrams are an array. In the other orders a bucket starts with a 64-bit hash, which is that of
the n-gram's suffix combined with its first word. Then come the probability and the backoff.
"""

from typing import Any, NamedTuple

import numpy as np

from tallygram.model.stores.store import Search, Store
from tallygram.runtime.arrays import Array, Ids, read_only
from tallygram.runtime.jit import as_float, load8, prefetch, signed, step, unsigned, with_methods
from tallygram.text.vocabulary import ID_BITS, MAX_WORDS

# For each order: its first cell, its number of buckets, and the cells in each.
LAYOUT = np.dtype([(name, np.int64) for name in ("start", "buckets", "width")])
_SIGN = 0x80000000  # On a probability it is a flag. A backoff of minus zero marks no context.


@step
def longer_hash(suffix: int, first_word: int) -> np.uint64:
    mixed = unsigned(suffix) * unsigned(8978948897894561157)
    return mixed ^ unsigned(first_word + 1) * unsigned(17894857484156487943)


@step
def _probe(cells: Ids, table: Any, bucket: int, key: np.uint64) -> int:
    """The cell after a key, or -1."""
    for _ in range(table.buckets):
        cell = table.start + table.width * bucket
        found = load8(cells, cell)
        if found == key:
            return cell + 2
        if found == 0:
            break
        bucket = bucket + 1 if bucket + 1 < table.buckets else 0
    return -1


@with_methods
class HashCells(NamedTuple):
    """A label is a hash, and an entry a probability's cell. A node is that and the first word."""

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
                search.label[i], search.entry[i] = key, key % unsigned(table.buckets)
            else:
                word = signed(self.kenlm_ids[unsigned(search.label[i])])
                search.label[i] = search.entry[i] = search.context[i] = word
            prefetch(cells, table.start + table.width * search.entry[i])
        for i in range(count):
            cell = table.start + table.width * search.entry[i]
            if n:
                cell = _probe(cells, table, search.entry[i], unsigned(search.label[i]))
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
