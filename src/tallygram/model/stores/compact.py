"""The compact store: a trie in a few bits an n-gram, which is searched as it lies.

An order's n-grams are sorted by their words' ids, so each context's followers lie together in
the next order. An n-gram's suffix is always listed, and the scorer has just found it. So the
n-gram need not store its word, only how many of its suffix's siblings it skips (after Pibiri and
Venturini, 2017):

    after "b":    w  x  y  z
    after "a b":     x     z      gaps 1 and 2: rank in the shorter context less rank here

Each order has these sections:

headers        for each block of 64 n-grams, a cache line with its columns' planes (see `bits`)
payload        for each block: its gaps, its contexts' surplus followers, and its backoffs' codes
probabilities  a run of codes
two tables     of float32, for the codes of probabilities and of backoffs
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.model.stores.bits import BLOCK, MAX_WIDTH, SLACK
from tallygram.model.stores.compact_cells import HEADER, LAYOUT, TOP_HEADER, CompactCells
from tallygram.model.stores.store import ListedStore, Listing, Stem
from tallygram.runtime.arrays import Array, Bytes, Floats32, Ids, Ints, read_only
from tallygram.runtime.jit import kernel, signed


@dataclass(frozen=True)
class Coding:
    """How one order is packed. It is plain JSON in the file's header."""

    gap_widths: list[int]
    backoff_widths: list[int]
    backoff_levels: int
    probability_bits: int
    probability_levels: int
    payload_bytes: int = 0

    def __post_init__(self) -> None:
        widths = [*self.gap_widths, *self.backoff_widths, self.probability_bits]
        sizes = self.backoff_levels, self.probability_levels, self.payload_bytes
        if not (
            len(self.gap_widths) == len(self.backoff_widths) == 4
            and all(type(width) is int and 0 <= width <= MAX_WIDTH for width in widths)
            and all(type(size) is int and 0 <= size < 1 << 48 for size in sizes)
        ):
            raise ValueError("no such coding")


def four_bytes(widths: list[int]) -> int:
    return int.from_bytes(bytes(widths), "little")


def lay_out(counts: list[int], codings: list[Coding]) -> tuple[Array, int]:
    """Where each order's sections are, and the size of all in bytes."""
    layout, end = np.zeros(len(counts), LAYOUT), 0
    for n, (order, count, coding) in enumerate(zip(layout, counts, codings, strict=True)):
        order["count"], order["header_size"] = count, HEADER if n + 1 < len(counts) else TOP_HEADER
        order["gap_widths"], order["backoff_widths"] = map(
            four_bytes, (coding.gap_widths, coding.backoff_widths)
        )
        for name in ("backoff_levels", "probability_bits", "probability_levels"):
            order[name] = getattr(coding, name)
        for section, size in {
            "headers": (count // BLOCK + 1) * int(order["header_size"]),
            "payload": coding.payload_bytes,
            "probabilities": -(-count * coding.probability_bits // 8),
            "probability_table": 4 * coding.probability_levels,
            "backoff_table": 4 * coding.backoff_levels,
        }.items():
            order[section] = end = end + -end % HEADER
            end += size
    return layout, end + SLACK


class CompactStore(ListedStore):
    def __init__(self, counts: list[int], codings: list[Coding], data: Bytes) -> None:
        self.counts, self.codings = counts, codings
        self.cells = CompactCells(read_only(data), lay_out(counts, codings)[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return CompactStore, (self.counts, self.codings, self.cells.array)

    def check(self) -> None:
        """Nothing to do: every step clamps what it reads."""

    def branch(self, n: int, stem: Stem) -> tuple[Listing, Ids, Ids]:
        """A path has a context's n words, and then the nodes of its last one, two, ... words."""
        contexts = np.zeros((len(stem.paths), n + 1), np.int64)
        contexts[:, 1:] = stem.paths[:, n:]
        suffixes = np.empty((n + 1, stem.size), np.uint32)
        _branch(self.cells, contexts, stem.spans, suffixes)
        words = np.column_stack([stem.paths[:, :n].repeat(stem.spans[:, 1], axis=0), suffixes[0]])
        values, spans = np.zeros((2, stem.size), np.float32), np.empty((stem.size, 2), np.uint32)
        _read_entries(self.cells, n, suffixes[-1], values, spans)
        is_top = n + 1 == len(self.counts)
        return Listing(words, *values), spans, words if is_top else np.hstack([words, suffixes.T])


@kernel
def _branch(cells: CompactCells, contexts: Ints, spans: Ids, suffixes: Ids) -> None:
    """For each follower, write in row k the entry of its last k + 1 words."""
    n, first = len(suffixes) - 1, 0
    for row in range(len(contexts)):
        start, size = spans[row, 0], signed(spans[row, 1])
        own = suffixes[n, first : first + size]
        for i in range(len(own)):
            own[i] = start + i
        for length in range(n, 0, -1):
            longer, own = own, suffixes[length - 1, first : first + size]
            for i in range(len(own)):
                own[i] = longer[i]
            cells.to_suffixes(length, contexts[row], own)
        first += size


@kernel
def _read_entries(cells: CompactCells, n: int, entries: Ids, values: Floats32, spans: Ids) -> None:
    """Write each probability and, below the top order, each backoff and span of followers."""
    for i in range(len(entries)):
        entry = signed(entries[i])
        values[0, i] = cells.log10_probability(n, entry)
        if n + 1 < cells.order():
            start, end = cells.followers(n + 1, entry)
            values[1, i], spans[i, 0], spans[i, 1] = (
                cells.log10_backoff(n, entry),
                start,
                end - start,
            )
