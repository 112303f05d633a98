"""Listings of n-grams in any order in, a flat store out: for model files and for mixing.

Each order is first a draft, in which every n-gram has a node, so that the next order can find its
contexts there. A missing prefix or suffix is filled in with the probability that backing off gives
it, so no score changes. Until then, the values of such a *filler* are NaN.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from tallygram.model.stores.copying import copy_of
from tallygram.model.stores.flat import FlatStore
from tallygram.model.stores.listing import Stem, stems
from tallygram.model.stores.order import OVERHANG, Order, find_ngrams
from tallygram.model.stores.runs import (
    BACKOFF,
    CONTEXT,
    LINE,
    PROBABILITY,
    SUFFIX,
    WORD,
    SortedRuns,
    batch_size,
    merged,
    rows_by,
)
from tallygram.model.stores.store import CHUNK, Followers, ListedStore, Listing
from tallygram.model.stores.writer import OrderWriter, Stretch
from tallygram.runtime.arrays import Ids
from tallygram.runtime.depot import Depot, Spool
from tallygram.runtime.errors import ModelFileError
from tallygram.runtime.resources import Workspace
from tallygram.runtime.workers import Workers

Numbered = tuple[Listing, Ids]  # with the line that each n-gram has in its file


class DuplicateNgram(ModelFileError):
    def __init__(self, order: int, line: int) -> None:
        super().__init__(f"the model is damaged: it lists a {order}-gram twice. Get a fresh copy.")
        self.order, self.line = order, line


@dataclass(frozen=True)
class _Draft:
    order: Order
    suffixes: Ids  # by entry: the node of the n-gram without its first word


class IndexBuilder:
    """Takes the orders one by one. The unigrams must be every word, in the order of the ids."""

    def __init__(self, order: int, workspace: Workspace) -> None:
        self._order, self._drafts = order, list[_Draft]()
        self._workers, self._depot = self._workspace = workspace

    @property
    def orders(self) -> list[Order]:
        """The drafts so far."""
        return [draft.order for draft in self._drafts]

    def add(self, parts: Iterable[Listing]) -> None:
        """The next order's n-grams, in pieces of a bounded size."""
        self.add_numbered(map(_unnumbered, parts))

    def add_numbered(self, parts: Iterable[Numbered], has_fillers: bool = False) -> None:
        runs, orphans = self._runs(parts)
        if orphans:
            self._fill_in(orphans, runs)
            runs += self._runs(map(_unpacked, orphans))[0]
        self._drafts.append(self._draft(runs, has_fillers))

    def finish(self) -> FlatStore:
        orders = self.orders
        self._drafts.clear()
        return copy_of(orders, [order.log10_backoffs for order in orders[:-1]], self._workspace)

    @property
    def _is_top(self) -> bool:
        return len(self._drafts) + 1 == self._order

    def _runs(self, parts: Iterable[Numbered]) -> tuple[list[Ids], list[Ids]]:
        """Runs of records, and the *orphans*, whose prefix or suffix is not listed."""
        records = Spool(self._depot, LINE + 1 if self._is_top else SUFFIX + 1)
        set_aside = Spool(self._depot, len(self._drafts) + 4)
        runs, orphans = [records.take(0)], []
        jobs = ((batch, records.take(count)) for batch, count in _batches(parts))
        for run, others in self._workers.map(partial(_place, self._drafts), jobs):
            runs.append(run)
            if len(others):
                orphans.append(set_aside.add(others))
        return runs, orphans

    def _fill_in(self, orphans: list[Ids], runs: list[Ids]) -> None:
        """Do the last order again, with what the orphans need, and give the runs its new nodes."""
        orders = self.orders
        listed = self._workers.map(Stem.listing, stems(orders, len(orders)))
        self._drafts.pop()
        self.add_numbered(map(_unnumbered, chain(listed, map(_fillers, orphans))), True)
        backoffs = self._drafts[-1].order.log10_backoffs
        new_nodes, count = self._depot.allocate(len(backoffs)), 0
        for start in range(0, len(backoffs), CHUNK):
            is_filler = np.isnan(piece := backoffs[start : start + CHUNK])
            piece[is_filler], others = 0, np.flatnonzero(~is_filler)
            new_nodes[count : count + len(others)] = start + others
            count += len(others)
        for run in runs:  # Nodes keep their order, so a run stays sorted.
            for column in (CONTEXT,) if self._is_top else (CONTEXT, SUFFIX):
                run[:, column] = new_nodes[run[:, column]]

    def _draft(self, runs: list[Ids], has_fillers: bool) -> _Draft:
        lower, allocate = self._drafts[-1].order if self._drafts else None, self._depot.allocate
        ordered = SortedRuns(runs, 1 if lower is None else lower.node_count, self._depot)
        sort, count = partial(_stretch, lower, len(self._drafts) + 1, has_fillers), ordered.count
        if has_fillers:
            count = sum(len(records) for _, records in self._workers.map(sort, ordered.stretches()))
        node_count = 0 if self._is_top else count
        first_keys = allocate(count + 1 if lower is None else len(lower.first_keys))
        order = Order(allocate(2 * count + OVERHANG), first_keys, allocate(2 * node_count + 2))
        suffixes, backoffs = allocate(node_count), allocate(node_count)
        writer, start = OrderWriter(order, lower), 0
        for stretch, records in self._workers.map(sort, ordered.stretches()):
            writer.add(stretch)
            if node_count:
                rows = slice(start, start := start + len(records))
                suffixes[rows], backoffs[rows] = records[:, SUFFIX], records[:, BACKOFF]
        writer.finish()

        def fill_nodes(start: int) -> None:
            rows = slice(start, start + CHUNK)
            order.log10_backoffs[order.decode(rows)[1]] = backoffs[rows].view(np.float32)

        self._workers.run(fill_nodes, range(0, node_count, CHUNK))
        return _Draft(order, suffixes)


def as_flat(store: ListedStore, workers: Workers, depot: Depot) -> FlatStore:
    if isinstance(store, FlatStore):
        return store
    builder = IndexBuilder(len(store.counts), Workspace(workers, depot))
    for order in range(1, len(store.counts) + 1):
        builder.add(workers.map(lambda job: job(), store.listings(order)))
    return builder.finish()


def _unnumbered(listing: Listing) -> Numbered:
    return listing, np.zeros(len(listing), np.uint32)


def _batches(parts: Iterable[Numbered]) -> Iterator[tuple[list[Numbered], int]]:
    batch, count, total = list[Numbered](), 0, 0
    for part in parts:
        batch.append(part)
        count += len(part[0])
        if 2 * count >= batch_size(total):
            yield batch, count
            batch, count, total = [], 0, total + count
    if count:
        yield batch, count


def _unpacked(orphans: Ids) -> Numbered:
    """An orphan is a row of its words, probability, backoff and line."""
    values = orphans.view(np.float32)
    return Listing(orphans[:, :-3], values[:, -3], values[:, -2]), orphans[:, -1]


def _fillers(orphans: Ids) -> Listing:
    """Their prefixes and suffixes. Sorting drops those that are there already."""
    words = _unpacked(orphans)[0].words
    unknown = np.full(2 * len(words), np.nan, np.float32)
    return Listing(np.concatenate([words[:, :-1], words[:, 1:]]), unknown, unknown)


def _place(drafts: list[_Draft], job: tuple[list[Numbered], Ids]) -> tuple[Ids, Ids]:
    """Find the contexts and suffixes of a batch. Return its run, and its orphans."""
    (batch, run), orders = job, [draft.order for draft in drafts]
    columns = ((*vars(listing).values(), lines) for listing, lines in batch)
    words, probabilities, backoffs, lines = map(np.concatenate, zip(*columns, strict=True))
    context, suffix = np.zeros(len(words), np.int64), words[:, -1].astype(np.int64)
    if orders:
        suffix_entry, (entry, context) = suffix, find_ngrams(orders, words[:, :-1])
        if len(orders) > 1 and context.max() >= 0:
            shorter = np.where(context < 0, context, drafts[-1].suffixes.take(entry))
            suffix_entry, suffix = orders[-1].find(orders[-2], shorter, words[:, -1])
    is_orphan = (context | suffix) < 0
    if orders and len(rows := np.flatnonzero(np.isnan(probabilities) & ~is_orphan)):
        probabilities[rows] = orders[-1].log10_backoffs[context[rows]]
        probabilities[rows] += orders[-1].log10_probabilities[suffix_entry[rows]]
    values = probabilities.view(np.uint32), backoffs.view(np.uint32), lines
    rows = np.flatnonzero(is_orphan)
    orphans = np.column_stack([column[rows] for column in (words, *values)])
    records = np.empty_like(run)
    records[:, CONTEXT], records[:, WORD] = context, words[:, -1]
    records[:, PROBABILITY], records[:, LINE] = values[0], lines
    if run.shape[1] > BACKOFF:
        records[:, BACKOFF], records[:, SUFFIX] = values[1], suffix
    run = run[: len(run) - len(orphans)]  # Their context becomes the highest, so they come last.
    rows = rows_by(context | -is_orphan.view(np.int8))[: len(run)].astype(np.uint32)
    return records.take(rows, axis=0, out=run, mode="clip"), orphans


def _stretch(
    lower: Order | None, order: int, has_fillers: bool, job: tuple[slice, list[Ids]]
) -> tuple[Stretch, Ids]:
    """The followers of some contexts, for the writer and as records."""
    contexts, (offsets, records) = job[0], merged(*job)
    pairs = records.view(np.uint64)[:, 0]  # the context and the word
    again = np.flatnonzero(pairs[1:] == pairs[:-1]) + 1
    if has_fillers:  # They come after any n-gram that is listed.
        records, offsets = np.delete(records, again, axis=0), offsets - again.searchsorted(offsets)
    elif len(again):
        raise DuplicateNgram(order, int(records[again[0], LINE]))
    backoffs = np.zeros(1, np.float32) if lower is None else lower.log10_backoffs[contexts]
    probabilities = records.view(np.float32)[:, PROBABILITY]
    followers = Followers(offsets, records[:, WORD], probabilities, backoffs)
    return Stretch.of(followers, np.full(len(records), records.shape[1] > BACKOFF)), records
