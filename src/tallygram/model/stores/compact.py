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
from typing import Any, NamedTuple

import numpy as np

from tallygram.model.stores.bits import (
    BLOCK,
    MAX_WIDTH,
    SLACK,
    choice_of,
    ones,
    place_in_block,
    read_bits,
)
from tallygram.model.stores.store import ListedStore, Listing, Search, Stem
from tallygram.runtime.arrays import Array, Bytes, Floats32, Ids, Ints, Record, read_only
from tallygram.runtime.jit import (
    as_float,
    count_ones,
    kernel,
    load8,
    opaque,
    prefetch,
    signed,
    step,
    unsigned,
    with_methods,
)

# For each order. Sections start at these bytes, and a column's four widths are a byte each.
LAYOUT = np.dtype(
    [
        (name, np.int64)
        for name in (
            "count", "headers", "header_size", "payload", "gap_widths", "backoff_widths",
            "probabilities", "probability_bits", "probability_table", "probability_levels",
            "backoff_table", "backoff_levels",
        )
    ]
)  # fmt: skip

# The bytes of a block's header. At the top order it ends after the place of its bits.
GAP_PLANES, PLACE, SIZE_PLANES, BACKOFF_PLANES, FIRST_FOLLOWER = 0, 16, 24, 40, 56
TOP_HEADER, HEADER = SIZE_PLANES, 64
# The last 32 bits say where the block's surpluses and backoffs start, and a surplus's width.
OFFSET_BITS = 12
MANY = 3  # The planes count up to so many followers of a context. Any more are its *surplus*.

_WIDTH_BITS = 6  # A probe has a gap's place in its high bits, and its width in these low ones.


@step
def _header(order: Record, entry: int) -> int:
    return order.headers + (entry >> 6) * order.header_size


@step
def _payload(data: Bytes, order: Record, header: int) -> int:
    return 8 * order.payload + signed(load8(data, header + PLACE))


@step
def _offsets(data: Bytes, header: int) -> tuple[int, int, int]:
    offsets = signed(load8(data, header + FIRST_FOLLOWER) >> unsigned(32))
    mask = (1 << OFFSET_BITS) - 1
    return offsets & mask, offsets >> OFFSET_BITS & mask, offsets >> 2 * OFFSET_BITS & 63


@step
def _locate_gap(data: Bytes, order: Record, entry: int) -> tuple[int, int]:
    header = _header(order, entry)
    before, width = place_in_block(data, header + GAP_PLANES, order.gap_widths, entry & BLOCK - 1)
    return _payload(data, order, header) + before, width


@step
def _value(data: Bytes, table: int, levels: int, code: int) -> float:
    """A code is a place in a table of float32, or past its end the bits of the value itself."""
    return as_float(signed(load8(data, table + 4 * code)) if code < levels else code - levels)


@step
def _followers(data: Bytes, order: Record, count_above: int, entry: int) -> tuple[int, int]:
    header, i = _header(order, entry), entry & BLOCK - 1
    low, high = load8(data, header + SIZE_PLANES), load8(data, header + SIZE_PLANES + 8)
    surpluses, _, width = _offsets(data, header)
    # The surpluses are stored summed up, from a first sum of 0.
    place = _payload(data, order, header) + surpluses + width * count_ones(low & high & ones(i))
    surplus = read_bits(data, place, width)
    start = signed(load8(data, header + FIRST_FOLLOWER) & ones(32)) + surplus
    start += count_ones(low & ones(i)) + 2 * count_ones(high & ones(i))
    size = choice_of(data, header + SIZE_PLANES, i)
    size += read_bits(data, place + width * (size == MANY), width) - surplus
    start = min(start, count_above)
    return start, min(start + max(size, 0), count_above)


@step
def _bound_followers(data: Bytes, below: Record, order: Record, search: Search, count: int) -> int:
    """Start a binary search from `low` to `end` in each slot.

    The slots that have something to search are listed in `pending`. Returns how many they are.
    """
    pending = 0
    for i in range(count):
        start, end = _followers(data, below, order.count, search.context[i])
        end = min(end, start + search.label[i] + 1)  # No gap is negative.
        search.start[i], search.low[i], search.end[i], search.entry[i] = start, start, end, -1
        search.pending[unsigned(pending)] = i
        pending += start < end
        prefetch(data, _header(order, (start + end) >> 1))
    return pending


@step
def _locate_probes(data: Bytes, order: Record, search: Search, pending: int) -> None:
    """Note in `probe` where the gap of each pending search's middle entry is, and fetch it."""
    for j in range(pending):
        i = unsigned(search.pending[j])
        place, width = _locate_gap(data, order, (search.low[i] + search.end[i]) >> 1)
        search.probe[j] = place << _WIDTH_BITS | width
        prefetch(data, place >> 3)


@step
def _narrow(data: Bytes, order: Record, search: Search, searches: int) -> int:
    """Halve each pending search, and leave in `entry` what is found. Returns how many go on.

    Labels rise by at least 1 from entry to entry. So if the middle one is off by d, the wanted
    entry is at most d places away from it.
    """
    pending = 0
    for j in range(searches):
        i, probe = unsigned(search.pending[j]), search.probe[j]
        low, end = search.low[i], search.end[i]
        middle = (low + end) >> 1
        gap = read_bits(data, probe >> _WIDTH_BITS, probe & (1 << _WIDTH_BITS) - 1)
        miss = search.label[i] - (gap + middle - search.start[i])
        is_earlier = opaque(miss >> 63)
        low = max(low, middle + 1 + (miss - 1 & is_earlier))
        end = min(end, middle + (miss + 1 & ~is_earlier))
        search.low[i], search.end[i] = low, end
        search.entry[i] = middle | opaque(-signed(miss != 0))
        search.pending[unsigned(pending)] = i
        pending += low < end
        prefetch(data, _header(order, (low + end) >> 1))
    return pending


@with_methods
class CompactCells(NamedTuple):
    """A node is its entry. A label is an n-gram's rank among the followers of its context."""

    array: Bytes
    layout: Array

    def order(self) -> int:
        return len(self.layout)

    def size(self, n: int) -> int:
        return self.layout[n].count

    def find(self, n: int, search: Search, count: int) -> None:
        data, order = self.array, self.layout[n]
        if n:
            pending = _bound_followers(data, self.layout[n - 1], order, search, count)
            while pending:
                _locate_probes(data, order, search, pending)
                pending = _narrow(data, order, search, pending)
        else:
            for i in range(count):
                search.start[i], search.entry[i] = 0, search.label[i]
        for i in range(count):
            entry = search.entry[i]
            search.label[i], search.node[i] = entry - search.start[i], -1
            prefetch(data, order.probabilities + (entry * order.probability_bits >> 3))
        for i in range(count if n + 1 < len(self.layout) else 0):
            entry = search.entry[i]
            header = _header(order, max(entry, 0))
            has_node = choice_of(data, header + SIZE_PLANES, entry & BLOCK - 1) != 0
            if not has_node and entry >= 0:
                has_node = self.log10_backoff(n, entry) != 0
            search.node[i] = entry if has_node else -1
            prefetch(data, _payload(data, order, header) + _offsets(data, header)[0] >> 3)

    def expect(self, n: int, context: int, word: int) -> None:
        prefetch(self.array, _header(self.layout[n], self.followers(n, context)[0]))

    def log10_probability(self, n: int, entry: int) -> float:
        data, order = self.array, self.layout[n]
        width = order.probability_bits
        code = read_bits(data, 8 * order.probabilities + entry * width, width)
        return _value(data, order.probability_table, order.probability_levels, code)

    def log10_backoff(self, n: int, node: int) -> float:
        data, order = self.array, self.layout[n]
        header = _header(order, node)
        before, width = place_in_block(
            data, header + BACKOFF_PLANES, order.backoff_widths, node & BLOCK - 1
        )
        place = _payload(data, order, header) + _offsets(data, header)[1] + before
        return _value(
            data, order.backoff_table, order.backoff_levels, read_bits(data, place, width)
        )

    def followers(self, n: int, context: int) -> tuple[int, int]:
        return _followers(self.array, self.layout[n - 1], self.layout[n].count, context)

    def to_suffixes(self, n: int, contexts: Ints, entries: Ids) -> None:
        """Replace some followers of contexts[n] by their suffixes' entries in the order below."""
        own = self.followers(n, max(contexts[n], 0))[0]
        shorter = self.followers(n - 1, max(contexts[n - 1], 0))[0] if n > 1 else 0
        for i in range(len(entries)):
            entry = signed(entries[i])
            gap = read_bits(self.array, *_locate_gap(self.array, self.layout[n], entry))
            entries[i] = max(0, min(shorter + gap + entry - own, self.size(n - 1) - 1))

    def spell(self, n: int, first: int, contexts: Ints, words: Ids) -> None:
        for i in range(len(words)):
            words[i] = first + i
        for length in range(n, 0, -1):
            self.to_suffixes(length, contexts, words)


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
            values[1, i] = cells.log10_backoff(n, entry)
            spans[i, 0] = start
            spans[i, 1] = end - start
