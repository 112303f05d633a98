"""A flat store in, a compact one out, a bounded piece at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from tallygram.model.stores.bits import BLOCK, SLACK, append_bits, append_block, best_widths
from tallygram.model.stores.compact import Coding, CompactStore, four_bytes, lay_out
from tallygram.model.stores.compact_cells import (
    BACKOFF_PLANES,
    FIRST_FOLLOWER,
    GAP_PLANES,
    HEADER,
    MANY,
    PART_BITS,
    PLACE,
    SIZE_PLANES,
    TOP_HEADER,
)
from tallygram.model.stores.flat import FlatStore
from tallygram.model.stores.listing import Stem, stems
from tallygram.model.stores.order import find_ngrams
from tallygram.model.stores.store import CHUNK, damaged_index
from tallygram.model.stores.value_tables import ValueTable
from tallygram.runtime.arrays import Bytes, Floats32, Ints, ranges
from tallygram.runtime.depot import Depot, Parcel
from tallygram.runtime.jit import kernel, leading_zeros, signed, step, store8, unsigned
from tallygram.runtime.progress import track
from tallygram.runtime.workers import Workers

_GAP, _SIZE, _BACKOFF, _PROBABILITY = range(4)  # the rows of an order's columns
_SAMPLED_VALUES = 1 << 20
_SAMPLED_STEMS = 16
_MOST_BYTES = 13  # of payload for an n-gram

Pieces = list[Parcel[tuple[Bytes, Bytes, Bytes]]]  # headers, payload and probabilities


@step
def _append_sizes(sizes: Ints, header: Bytes, payload: Bytes, place: int) -> tuple[int, int]:
    """Returns the next place, and the width of the summed surpluses."""
    total = signed(0)
    for i in range(len(sizes)):
        append_bits(header, 8 * SIZE_PLANES + i, min(sizes[i], MANY) & 1, 1)
        append_bits(header, 8 * SIZE_PLANES + BLOCK + i, min(sizes[i], MANY) >> 1, 1)
        total += max(0, sizes[i] - MANY)
    width, total = 64 - leading_zeros(total), 0
    place += width
    for i in range(len(sizes)):
        if sizes[i] >= MANY:
            total += sizes[i] - MANY
            place = append_bits(payload, place, total, width)
    return place, width


@kernel
def _pack(
    columns: Ints, gap_widths: int, backoff_widths: int, probability_bits: int, follower: int,
    headers: Bytes, payload: Bytes, probabilities: Bytes,
) -> int:  # fmt: skip
    """Write into zeros, with a row of `headers` for each block. Return the payload's bits."""
    place = signed(0)
    for block in range(len(headers)):
        header, rows, start = headers[block], slice(block * BLOCK, (block + 1) * BLOCK), place
        store8(header, PLACE, start)
        place = append_block(columns[_GAP, rows], gap_widths, header, GAP_PLANES, payload, place)
        if len(header) == HEADER:
            surpluses = place - start
            place, width = _append_sizes(columns[_SIZE, rows], header, payload, place)
            parts = surpluses | (place - start) << PART_BITS | width << 2 * PART_BITS
            store8(header, FIRST_FOLLOWER, unsigned(follower | parts << 32))
            codes = columns[_BACKOFF, rows]
            place = append_block(codes, backoff_widths, header, BACKOFF_PLANES, payload, place)
            for size in columns[_SIZE, rows]:
                follower += size
    for i in range(columns.shape[1]):
        append_bits(probabilities, i * probability_bits, columns[_PROBABILITY, i], probability_bits)
    return int(place)


@dataclass(frozen=True)
class _OrderPacker:
    store: FlatStore
    n: int
    probabilities: ValueTable
    backoffs: ValueTable

    @staticmethod
    def of(store: FlatStore, n: int, bits: int | None) -> "_OrderPacker":
        """Unigrams are few and much used, so they are never rounded."""
        order = store.orders[n]
        sampled = slice(None, None, 1 + len(order) // _SAMPLED_VALUES)
        backoffs = order.log10_backoffs[order.decode(sampled)[1]]
        if bits is None or n == 0:
            return _OrderPacker(store, n, ValueTable.empty(), ValueTable.exact(backoffs))

        def rounding(sample: Floats32, whole: Floats32) -> ValueTable:
            return ValueTable.rounding(sample, bits, [0.0, whole.min(initial=0)])

        probabilities = order.log10_probabilities
        tables = (
            rounding(probabilities[sampled], probabilities),
            rounding(backoffs, order.log10_backoffs),
        )
        return _OrderPacker(store, n, *tables)

    def columns(self, stem: Stem) -> Ints:
        orders, n = self.store.orders, self.n
        listing, _, sizes = stem.followers()
        labels = listing.words[:, -1].astype(np.int64)
        if n > 1:
            shorter = find_ngrams(orders, stem.contexts[:, 1:])[1].repeat(stem.sizes)
            labels = orders[n - 1].find(orders[n - 2], shorter, labels)[0]
            labels -= orders[n - 2].first_followers[shorter]
        gaps = labels - (ranges(0 * stem.sizes, stem.sizes) if n else labels)
        if gaps.min() < 0:
            raise damaged_index()
        backoffs = self.backoffs.encode(listing.log10_backoffs)
        probabilities = self.probabilities.encode(listing.log10_probabilities)
        return np.stack([gaps, sizes, backoffs, probabilities])

    def coding(self, workers: Workers) -> Coding:
        counts, order = self.store.counts, self.n + 1
        stride = 1 + counts[self.n] // (_SAMPLED_STEMS * CHUNK)
        sampled = workers.map(
            self.columns, islice(stems(self.store.orders, order), 0, None, stride)
        )
        sample = [part[:, ::stride].copy() for part in sampled]
        gaps, _, backoffs, _ = np.hstack([np.empty((4, 0), np.int64), *sample])
        return Coding(
            best_widths(gaps, counts[0]),
            best_widths(backoffs, self.backoffs.largest_code),
            len(self.backoffs.levels),
            self.probabilities.largest_code.bit_length(),
            len(self.probabilities.levels),
        )

    def pack(self, coding: Coding, job: tuple[int, Ints]) -> tuple[Bytes, Bytes, Bytes]:
        (follower, columns), is_top = job, self.n + 1 == len(self.store.counts)
        count, bits = columns.shape[1], coding.probability_bits
        headers = np.zeros((-(-count // BLOCK), TOP_HEADER if is_top else HEADER), np.uint8)
        payload, probabilities = np.zeros((2, _MOST_BYTES * (count + 1) + SLACK), np.uint8)
        widths = four_bytes(coding.gap_widths), four_bytes(coding.backoff_widths)
        used = _pack(columns, *widths, bits, follower, headers, payload, probabilities)
        return headers, payload[: -(-used // 8)], probabilities[: -(-count * bits // 8)]


def _in_whole_blocks(parts: Iterable[Ints]) -> Iterator[tuple[int, Ints]]:
    """Columns cut anew, each with the entry of its first follower."""
    follower, rest = 0, np.empty((4, 0), np.int64)
    for part in parts:
        joined = np.hstack([rest, part])
        whole, rest = np.hsplit(joined, [joined.shape[1] // BLOCK * BLOCK])
        yield follower, np.ascontiguousarray(whole)
        follower += int(whole[_SIZE].sum())
    yield follower, np.ascontiguousarray(rest)


def compacted(store: FlatStore, bits: int | None, workers: Workers, depot: Depot) -> CompactStore:
    """The store must have been checked. With `bits`, its values are rounded."""
    packed: list[tuple[_OrderPacker, Coding, Pieces]] = []
    for n in track("Packing", range(len(store.counts)), len(store.counts)):
        packer = _OrderPacker.of(store, n, bits)
        coding, pieces, size = packer.coding(workers), [], 0
        jobs = _in_whole_blocks(workers.map(packer.columns, stems(store.orders, n + 1)))
        for headers, payload, probabilities in workers.map(partial(packer.pack, coding), jobs):
            headers.view(np.int64)[:, PLACE // 8] += 8 * size
            pieces.append(depot.put((headers, payload, probabilities)))
            size += len(payload)
        packed.append((packer, replace(coding, payload_bytes=size), pieces))
    codings = [coding for _, coding, _ in packed]
    layout, size = lay_out(store.counts, codings)
    data = depot.allocate(-(-size // 4)).view(np.uint8)[:size]
    for order, (packer, _, pieces) in zip(layout, packed, strict=True):
        for section, table in (
            ("probability_table", packer.probabilities),
            ("backoff_table", packer.backoffs),
        ):
            data[order[section] :][: 4 * len(table.levels)] = table.by_code.view(np.uint8)
        places = [order["headers"], order["payload"], order["probabilities"]]
        for piece in pieces:
            for i, part in enumerate(piece.get()):
                data[places[i] :][: part.size] = part.ravel()
                places[i] += part.size
            depot.release(piece)
    return CompactStore(store.counts, codings, data)
