"""A flat store in, a compact one out. `stores/compact.py` describes the result.

Each order is walked in the compact store's order, a chunk at a time, as a table with four *fields*
for each n-gram. A sample of the table decides the order's coding, and then all of it is packed. The
packed bytes wait in a depot, since the store's layout is not known until the last order is done.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tallygram.model.build.links import Family, Links
from tallygram.model.stores.bits import BLOCK, SLACK, append_bits, append_block, best_widths
from tallygram.model.stores.compact import (
    BACKOFF_PLANES,
    FIRST_FOLLOWER,
    GAP_PLANES,
    HEADER,
    MANY,
    OFFSET_BITS,
    PLACE,
    SIZE_PLANES,
    TOP_HEADER,
    Coding,
    CompactStore,
    four_bytes,
    lay_out,
)
from tallygram.model.stores.flat import FlatStore, followers_in
from tallygram.model.stores.store import CHUNK, Stem, damaged_index
from tallygram.model.stores.walk import walk
from tallygram.runtime.arrays import Array, Bytes, Floats32, Ids, Ints, Record, locate, ranges
from tallygram.runtime.depot import Depot, Parcel
from tallygram.runtime.jit import kernel, leading_zeros, signed, step, store8, unsigned
from tallygram.runtime.progress import track
from tallygram.runtime.resources import Workspace

_MOST_LEVELS = 1 << 16
_ROUNDS = 50
_NEVER = -99.0  # From here down, a log10 value stands for zero.
_GAP, _FOLLOWERS, _BACKOFF_CODE, _PROBABILITY_CODE = range(4)  # the fields, a row for each
_SAMPLED_VALUES = 1 << 20
_SAMPLED_CHUNKS = 16
_MOST_BYTES = 13  # of payload for an n-gram


@dataclass(frozen=True)
class ValueTable:
    """A table of float32, so that the store can hold short codes. Frequent values get low ones.

    A value that is not in the table gets the code of the nearest level if the table `rounds`.
    Otherwise its code is its own 32 bits plus the length of the table.
    """

    levels: Floats32  # sorted
    codes: Ints  # of each level
    rounds: bool

    @staticmethod
    def exact(sample: Floats32) -> "ValueTable":
        """A table of the values that recur in a sample."""
        levels, counts = np.unique(sample, return_counts=True)
        chosen = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        chosen = chosen[counts[chosen] > 1]
        return ValueTable(levels[chosen], _ranks(counts[chosen]), False)

    @staticmethod
    def rounding(sample: Floats32, whole: Floats32, bits: int) -> "ValueTable":
        """At most 2 ** bits levels for a sample. They include 0, and the least of all values."""
        sample, pinned = np.sort(sample), [0.0, whole.min(initial=0)]
        levels = _least_squares(sample[sample > _NEVER], (1 << bits) - len(pinned))
        levels = np.unique(np.array([*levels, *pinned], np.float32))
        counts = np.bincount(_nearest(levels, sample), minlength=len(levels))
        return ValueTable(levels, _ranks(counts), True)

    @property
    def by_code(self) -> Floats32:
        return self.levels[np.argsort(self.codes)]

    @property
    def largest_code(self) -> int:
        return max(0, len(self.levels) - 1) if self.rounds else len(self.levels) + 2**32 - 1

    def encode(self, values: Floats32) -> Ints:
        if self.rounds:
            return self.codes[_nearest(self.levels, values)]
        codes = values.view(np.uint32).astype(np.int64) + len(self.levels)
        places = locate(self.levels, values)
        codes[places >= 0] = self.codes[places[places >= 0]]
        return codes


def _ranks(counts: Ints) -> Ints:
    return np.argsort(np.argsort(-counts, kind="stable"))


def _nearest(levels: Floats32, values: Floats32) -> Ints:
    return np.searchsorted((levels[:-1].astype(np.float64) + levels[1:]) / 2, values)


def _least_squares(values: Floats32, count: int) -> Floats32:
    """Lloyd's algorithm on sorted values: each level moves to the mean of those nearest to it."""
    if len(distinct := np.unique(values)) <= count:
        return distinct
    # It converges slowly, so it starts near the optimum, where the levels' density is proportional
    # to the cube root of the values' density.
    density, edges = np.histogram(values.astype(np.float64), 256)
    share = np.append(0, np.cbrt(density).cumsum())
    levels = np.interp((np.arange(count) + 0.5) / count * share[-1], share, edges)
    sums = np.append(0, values.cumsum(dtype=np.float64))
    for _ in range(_ROUNDS):
        middles = ((levels[:-1] + levels[1:]) / 2).astype(np.float32)
        bounds = np.concatenate([[0], np.searchsorted(values, middles, "right"), [len(values)]])
        np.divide(np.diff(sums[bounds]), np.diff(bounds), out=levels, where=np.diff(bounds) > 0)
    return levels.astype(np.float32)


@step
def _append_followers(sizes: Ints, header: Bytes, payload: Bytes, place: int) -> tuple[int, int]:
    """Write a block's numbers of followers. Returns the next place, and the width of a sum.

    Up to MANY go into the header's planes. The payload gets the running sum of the surpluses.
    """
    total = running_sum = signed(0)
    for i in range(len(sizes)):
        append_bits(header, 8 * SIZE_PLANES + i, min(sizes[i], MANY) & 1, 1)
        append_bits(header, 8 * SIZE_PLANES + BLOCK + i, min(sizes[i], MANY) >> 1, 1)
        total += max(0, sizes[i] - MANY)
    width = 64 - leading_zeros(total)
    place += width  # for the first sum, which is 0
    for i in range(len(sizes)):
        if sizes[i] >= MANY:
            running_sum += sizes[i] - MANY
            place = append_bits(payload, place, running_sum, width)
    return place, width


@kernel
def _pack(
    fields: Ints, gap_widths: int, backoff_widths: int, probability_bits: int, first_follower: int,
    headers: Bytes, payload: Bytes, probabilities: Bytes,
) -> int:  # fmt: skip
    """Write into zeros, with a row of `headers` for each block. Returns the payload's bits."""
    place = signed(0)
    for block in range(len(headers)):
        header, rows, start = headers[block], slice(block * BLOCK, (block + 1) * BLOCK), place
        store8(header, PLACE, start)
        place = append_block(fields[_GAP, rows], gap_widths, header, GAP_PLANES, payload, place)
        if len(header) == HEADER:  # The top order has neither followers nor backoffs.
            surpluses_start = place - start
            place, width = _append_followers(fields[_FOLLOWERS, rows], header, payload, place)
            offsets = surpluses_start | (place - start) << OFFSET_BITS | width << 2 * OFFSET_BITS
            store8(header, FIRST_FOLLOWER, unsigned(first_follower | offsets << 32))
            codes = fields[_BACKOFF_CODE, rows]
            place = append_block(codes, backoff_widths, header, BACKOFF_PLANES, payload, place)
            for size in fields[_FOLLOWERS, rows]:
                first_follower += size
    for i in range(fields.shape[1]):
        append_bits(
            probabilities, i * probability_bits, fields[_PROBABILITY_CODE, i], probability_bits
        )
    return int(place)


def _gaps(store: FlatStore, workspace: Workspace) -> list[Ids]:
    """For each entry, its suffix's rank among the suffix's siblings, less its own rank."""
    links = Links(store, workspace, with_probabilities=False)
    gaps, starts = links.by_entry(np.uint32), [order.first_followers for order in store.orders]

    def measure(family: Family) -> None:
        n, rows = family.n, family.rows
        own = family.suffix - (np.arange(rows.start, rows.stop) - family.spread(starts))
        if n > 1:
            own -= starts[n - 2][family.spread(links.shorter)]
        if own.min(initial=0) < 0:
            raise damaged_index()
        gaps[n][rows] = own

    links.each_family(measure)
    return gaps


def _in_whole_blocks(tables: Iterable[Ints]) -> Iterator[tuple[int, Ints]]:
    """Cut tables anew, at multiples of BLOCK. Each comes with the entry of its first follower."""
    first_follower, rest = 0, np.empty((4, 0), np.int64)
    for table in tables:
        joined = np.hstack([rest, table])
        whole, rest = np.hsplit(joined, [joined.shape[1] // BLOCK * BLOCK])
        yield first_follower, np.ascontiguousarray(whole)
        first_follower += int(whole[_FOLLOWERS].sum())
    yield first_follower, np.ascontiguousarray(rest)


class _OrderPacker:
    def __init__(self, store: FlatStore, n: int, gaps: Ids, bits: int | None) -> None:
        self._order, self._gaps, self._word_count = store.orders[n], gaps, store.counts[0]
        self._header_size = HEADER if n + 1 < len(store.counts) else TOP_HEADER
        self._packed: list[Parcel[tuple[Bytes, Bytes, Bytes]]] = []
        probabilities, backoffs = self._order.log10_probabilities, self._order.log10_backoffs
        sampled = slice(None, None, 1 + len(probabilities) // _SAMPLED_VALUES)
        some_backoffs = backoffs[self._order.decode(sampled)[1]]
        if bits is None or n == 0:  # Unigrams are few and much used, so they are never rounded.
            self._probabilities = ValueTable.exact(probabilities[:0])
            self._backoffs = ValueTable.exact(some_backoffs)
        else:
            self._probabilities = ValueTable.rounding(probabilities[sampled], probabilities, bits)
            self._backoffs = ValueTable.rounding(some_backoffs, backoffs, bits)

    def branch(self, stem: Stem) -> tuple[Ints, Ids, Ids]:
        """For `walk`: the fields of a stem's followers. No words are needed, so paths are empty."""
        listing, spans = followers_in(self._order, stem)
        backoffs = self._backoffs.encode(listing.log10_backoffs)
        probabilities = self._probabilities.encode(listing.log10_probabilities)
        gaps = self._gaps.take(ranges(*stem.spans.T.astype(np.int64)))
        fields = np.stack([gaps, spans[:, 1], backoffs, probabilities], dtype=np.int64)
        return fields, spans, spans[:, :0]

    def pack(self, jobs: list[Callable[[], Ints]], workspace: Workspace) -> Coding:
        (workers, depot), stride = workspace, 1 + len(self._order) // (_SAMPLED_CHUNKS * CHUNK)
        samples = workers.map(lambda job: job()[:, ::stride].copy(), jobs[::stride])
        sample, payload_bytes = np.hstack([np.empty((4, 0), np.int64), *samples]), 0
        coding = Coding(
            best_widths(sample[_GAP], self._word_count),
            best_widths(sample[_BACKOFF_CODE], self._backoffs.largest_code),
            len(self._backoffs.levels),
            self._probabilities.largest_code.bit_length(),
            len(self._probabilities.levels),
        )
        tables = _in_whole_blocks(workers.map(lambda job: job(), jobs))
        for headers, payload, probabilities in workers.map(
            lambda table: self._bytes(coding, *table), tables
        ):
            headers.view(np.int64)[:, PLACE // 8] += 8 * payload_bytes
            self._packed.append(depot.put((headers, payload, probabilities)))
            payload_bytes += len(payload)
        return replace(coding, payload_bytes=payload_bytes)

    def _bytes(
        self, coding: Coding, first_follower: int, fields: Ints
    ) -> tuple[Bytes, Bytes, Bytes]:
        count, bits = fields.shape[1], coding.probability_bits
        headers = np.zeros((-(-count // BLOCK), self._header_size), np.uint8)
        payload, probabilities = np.zeros((2, _MOST_BYTES * (count + 1) + SLACK), np.uint8)
        widths = four_bytes(coding.gap_widths), four_bytes(coding.backoff_widths)
        used = _pack(fields, *widths, bits, first_follower, headers, payload, probabilities)
        return headers, payload[: -(-used // 8)], probabilities[: -(-count * bits // 8)]

    def move_into(self, data: Bytes, layout: Record, depot: Depot) -> None:
        """Each field of `layout` says where a section starts, and is moved on as it is filled."""

        def append(section: str, array: Array) -> None:
            data[layout[section] :][: array.nbytes] = array.ravel().view(np.uint8)
            layout[section] += array.nbytes

        append("probability_table", self._probabilities.by_code)
        append("backoff_table", self._backoffs.by_code)
        for parcel in self._packed:
            for section, array in zip(
                ("headers", "payload", "probabilities"), parcel.get(), strict=True
            ):
                append(section, array)
            depot.release(parcel)


def compacted(store: FlatStore, bits: int | None, workspace: Workspace) -> CompactStore:
    """The store must have been checked. With `bits`, its values are rounded."""
    packers = [_OrderPacker(store, n, gaps, bits) for n, gaps in enumerate(_gaps(store, workspace))]
    orders = walk(store.counts, lambda n, stem: packers[n].branch(stem), workspace.depot)
    codings = [
        packer.pack(list(jobs), workspace)
        for packer, jobs in zip(packers, track("Packing", orders, len(packers)), strict=True)
    ]
    layouts, size = lay_out(store.counts, codings)
    data = workspace.depot.allocate(size, np.uint8)
    for packer, layout in zip(packers, layouts, strict=True):
        packer.move_into(data, layout, workspace.depot)
    return CompactStore(store.counts, codings, data)
