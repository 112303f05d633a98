"""A flat store in, a compact one out, a bounded piece at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tallygram.model.build.links import Family, for_families, link_ngrams
from tallygram.model.build.value_tables import ValueTable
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
from tallygram.model.stores.listing import followers_in
from tallygram.model.stores.store import CHUNK, Stem, damaged_index
from tallygram.model.stores.walk import divided, roots
from tallygram.runtime.arrays import Bytes, Floats32, Ids, Ints, ranges
from tallygram.runtime.depot import Parcel, Spool
from tallygram.runtime.jit import kernel, leading_zeros, signed, step, store8, unsigned
from tallygram.runtime.progress import track
from tallygram.runtime.resources import Workspace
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


def _gaps(store: FlatStore, workspace: Workspace) -> list[Ids]:
    """By entry. They are found in the flat store's order, where a suffix is never far away."""
    linked = link_ngrams(store.orders, workspace)

    def replace_suffixes(n: int, family: Family) -> None:
        starts, rows = linked[n - 1].order.first_followers, family.rows
        own_rank = np.arange(rows.start, rows.stop) - family.spread(starts)
        gaps = linked[n].suffix[rows] - own_rank
        if n > 1:
            gaps -= linked[n - 2].order.first_followers[family.spread(linked[n - 1].shorter)]
        if gaps.min(initial=0) < 0:
            raise damaged_index()
        linked[n].suffix[rows] = gaps

    for n in range(1, len(linked)):
        for_families(linked[n - 1], linked[n], partial(replace_suffixes, n), workspace.workers)
    return [links.suffix for links in linked]


@dataclass(frozen=True)
class _OrderPacker:
    store: FlatStore
    n: int
    gaps: Ids
    probabilities: ValueTable
    backoffs: ValueTable

    @staticmethod
    def of(store: FlatStore, n: int, gaps: Ids, bits: int | None) -> "_OrderPacker":
        """Unigrams are few and much used, so they are never rounded."""
        order = store.orders[n]
        sampled = slice(None, None, 1 + len(order) // _SAMPLED_VALUES)
        backoffs = order.log10_backoffs[order.decode(sampled)[1]]
        if bits is None or n == 0:
            return _OrderPacker(store, n, gaps, ValueTable.empty(), ValueTable.exact(backoffs))

        def rounding(sample: Floats32, whole: Floats32) -> ValueTable:
            return ValueTable.rounding(sample, bits, [0.0, whole.min(initial=0)])

        probabilities = order.log10_probabilities
        tables = (
            rounding(probabilities[sampled], probabilities),
            rounding(backoffs, order.log10_backoffs),
        )
        return _OrderPacker(store, n, gaps, *tables)

    def columns(self, stem: Stem) -> tuple[Ints, Ids]:
        """Of a stem's followers, with the spans of their own."""
        listing, spans = followers_in(self.store.orders[self.n], stem)
        backoffs = self.backoffs.encode(listing.log10_backoffs)
        probabilities = self.probabilities.encode(listing.log10_probabilities)
        gaps = self.gaps.take(ranges(*stem.spans.T.astype(np.int64)))
        return np.stack([gaps, spans[:, 1], backoffs, probabilities], dtype=np.int64), spans

    def all_columns(
        self, stems: list[Stem], longer: list[Stem], workspace: Workspace
    ) -> Iterator[Ints]:
        """This also fills `longer` with the next order's stems, which need no words."""
        spool = Spool(workspace.depot)
        for columns, spans in workspace.workers.map(self.columns, stems):
            longer += divided(spans, spans[:, :0], spool)
            yield columns

    def coding(self, stems: list[Stem], workers: Workers) -> Coding:
        counts = self.store.counts
        stride = 1 + counts[self.n] // (_SAMPLED_STEMS * CHUNK)
        sampled = workers.map(self.columns, stems[::stride])
        sample = [part[:, ::stride].copy() for part, _ in sampled]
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


def compacted(store: FlatStore, bits: int | None, workspace: Workspace) -> CompactStore:
    """The store must have been checked. With `bits`, its values are rounded."""
    packed: list[tuple[_OrderPacker, Coding, Pieces]] = []
    (workers, depot), stems = workspace, list(roots(store.counts[0]))
    for n, gaps in track("Packing", enumerate(_gaps(store, workspace)), len(store.counts)):
        if sum(stem.size for stem in stems) != store.counts[n]:
            raise damaged_index()
        packer = _OrderPacker.of(store, n, gaps, bits)
        coding, pieces, size = packer.coding(stems, workers), [], 0
        jobs = _in_whole_blocks(packer.all_columns(stems, longer := list[Stem](), workspace))
        for headers, payload, probabilities in workers.map(partial(packer.pack, coding), jobs):
            headers.view(np.int64)[:, PLACE // 8] += 8 * size
            pieces.append(depot.put((headers, payload, probabilities)))
            size += len(payload)
        packed.append((packer, replace(coding, payload_bytes=size), pieces))
        stems = longer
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
