"""Listings of n-grams in any order in, a flat store out: for model files and for mixing.

Each order is first a `Draft`, whose n-grams are linked to their contexts. A missing prefix or
suffix is filled in with the probability that backing off gives it, so no score changes. When all
are there, the store's shape is known, and `runs` sorts them into it.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from tallygram.model.build.draft import NONE, Draft, DuplicateNgram, Linked
from tallygram.model.build.runs import (
    CONTEXT,
    LINE,
    PROBABILITY,
    SERIAL,
    WORD,
    SortedRuns,
    merged,
)
from tallygram.model.build.writer import IndexWriter, Stretch
from tallygram.model.stores.flat import FlatStore, Shape
from tallygram.model.stores.order import Order
from tallygram.model.stores.store import ListedStore, Listing, chunks
from tallygram.model.stores.walk import Job, listings
from tallygram.runtime.arrays import Flags, Floats32, Ids
from tallygram.runtime.depot import Spool
from tallygram.runtime.resources import Workspace

Numbered = tuple[Listing, Ids]  # with the line that each n-gram has in its file


class IndexBuilder:
    """Takes the orders one by one. The unigrams must be every word, in the order of the ids."""

    def __init__(self, expected: Sequence[int], workspace: Workspace) -> None:
        """Each order is expected to have about so many n-grams."""
        self._expected, self._drafts = expected, list[Draft]()
        self._workers, self._depot = self._workspace = workspace

    def add(self, jobs: Iterable[Job]) -> None:
        """The next order's n-grams, in pieces of a bounded size."""
        self.add_numbered(partial(_unnumbered, job) for job in jobs)

    def add_numbered(self, jobs: Iterable[Callable[[], Numbered]]) -> None:
        n, below = len(self._drafts), self._drafts[-1].count if self._drafts else 0
        draft = Draft(n + 1, n + 1 == len(self._expected), self._expected[n], below, self._depot)
        spool, orphans = Spool(self._depot), []
        for linked, others, lines in self._workers.map(lambda job: self._linked(*job()), jobs):
            draft.add(linked)
            if len(others):  # They wait, since threads are still reading the orders below.
                orphans.append((Listing(*map(spool.add, vars(others).values())), spool.add(lines)))
        for others, lines in orphans:
            self._fill_in_below(others.words)
            draft.add(self._linked(others, lines)[0])
        self._drafts.append(draft)

    def write(self) -> IndexWriter:
        """Every order, in a store whose values may still be changed."""
        drafts = self._drafts
        for draft in drafts:
            draft.drop_table()
        flags = [*map(self._has_node, drafts, drafts[1:]), np.zeros(0, bool)]
        shape = Shape([draft.count for draft in drafts], [int(np.count_nonzero(f)) for f in flags])
        writer, nodes = IndexWriter(shape, self._depot.allocate), np.zeros(1, np.uint32)
        for n in range(len(flags)):
            nodes = self._write_order(drafts.pop(0), flags.pop(0), nodes, writer, n)
        return writer

    def finish(self) -> FlatStore:
        return self.write().finish(self._workers)

    def _context_and_suffix(self, words: Ids) -> tuple[Ids, Ids]:
        """Their serials. A context's suffix is the context of the n-gram's suffix."""
        *earlier, last = np.ascontiguousarray(words.T)
        if len(earlier) < 2:
            return earlier[0] if earlier else np.zeros_like(last), last
        context = earlier[0]
        for draft, word in zip(self._drafts[1:], earlier[1:], strict=False):
            context, shorter = draft.find(context, word)
        return context, draft.find(shorter, last)[0]

    def _linked(self, listing: Listing, lines: Ids) -> tuple[Linked, Listing, Ids]:
        """Also returns the *orphans*, whose prefix or suffix is not listed, and their lines."""
        context, suffix = self._context_and_suffix(listing.words)
        values = listing.log10_probabilities, listing.log10_backoffs
        linked = Linked(context, listing.words[:, -1], *values, lines, suffix)
        if len(orphans := np.flatnonzero(suffix == NONE)):
            linked = Linked._make(np.delete(column, orphans) for column in linked)
        return linked, listing[orphans], lines[orphans]

    def _fill_in_below(self, words: Ids) -> None:
        """Make sure that the prefixes and suffixes of these n-grams are there."""
        if words.shape[1] < 3:
            return
        below, draft = self._drafts[words.shape[1] - 3 : words.shape[1] - 1]
        words = np.concatenate([words[:, :-1], words[:, 1:]])
        context, suffix = self._context_and_suffix(words)
        if len(orphans := words[suffix == NONE]):
            self._fill_in_below(orphans)
            context, suffix = self._context_and_suffix(words)
        rows = np.flatnonzero(draft.find(context, words[:, -1])[0] == NONE)
        pairs = context[rows].astype(np.int64) << 32 | words[rows, -1]
        rows = rows[np.unique(pairs, return_index=True)[1]]
        backed_off = below.log10_backoffs[context[rows]] + below.log10_probabilities[suffix[rows]]
        fillers = Listing(words[rows], backed_off, np.zeros_like(backed_off))
        draft.add(self._linked(fillers, np.zeros(len(rows), np.uint32))[0])

    def _has_node(self, draft: Draft, above: Draft) -> Flags:
        """By serial: whether an n-gram has a backoff weight or followers."""
        flags, contexts = self._depot.allocate(draft.count, bool), above.records[:, CONTEXT]
        np.not_equal(draft.log10_backoffs[: draft.count], 0, out=flags)
        self._workers.run(lambda rows: flags.put(contexts[rows], True), chunks(above.count))
        return flags

    def _write_order(
        self, draft: Draft, has_node: Flags, nodes: Ids, writer: IndexWriter, n: int
    ) -> Ids:
        """Given the nodes of the order below by serial, return those of this one."""
        no_node, allocate = draft.count, self._depot.allocate

        def relabel(rows: slice) -> None:
            records = draft.records[rows]
            records[:, CONTEXT] = nodes.take(records[:, CONTEXT])
            if not draft.is_top:
                serials = np.arange(rows.start, rows.stop, dtype=np.uint32)
                records[:, SERIAL] = np.where(has_node[rows], serials, np.uint32(no_node))

        below = writer.orders[n - 1] if n else None
        backoffs = np.zeros(1, np.float32) if below is None else below.log10_backoffs[:-1]
        runs = SortedRuns(draft.records, relabel, len(backoffs), self._workspace)
        serials, start = allocate(len(has_node)), 0
        for stretch, own in self._workers.map(partial(_stretch, draft, backoffs), runs.stretches()):
            writer.add(n, stretch)
            serials[start : (start := start + len(own))] = own
        writer.finish_order(n)
        return self._nodes_by_serial(draft, serials, writer.orders[n])

    def _nodes_by_serial(self, draft: Draft, serials: Ids, order: Order) -> Ids:
        """From the serials of its numbered entries. This also gives the nodes their backoffs."""
        nodes = self._depot.allocate(len(serials) + 1)
        nodes[:] = order.node_count  # the spare one

        def note(rows: slice) -> None:
            nodes.put(serials[rows], order.decode(rows)[1].astype(np.uint32))

        def set_backoffs(rows: slice) -> None:
            order.log10_backoffs[nodes[rows].astype(np.int64)] = draft.log10_backoffs[rows]

        self._workers.run(note, chunks(len(serials)))
        self._workers.run(set_backoffs, chunks(len(serials)))
        return nodes


def as_flat(store: ListedStore, workspace: Workspace) -> FlatStore:
    if isinstance(store, FlatStore):
        return store
    builder = IndexBuilder(store.counts, workspace)
    for jobs in listings(store, workspace.depot):
        builder.add(jobs)
    return builder.finish()


def _unnumbered(job: Job) -> Numbered:
    return (listing := job()), np.zeros(len(listing), np.uint32)


def _stretch(draft: Draft, backoffs: Floats32, job: tuple[slice, list[Ids]]) -> tuple[Stretch, Ids]:
    """The followers of some contexts, and below the top order their serials."""
    contexts, (offsets, records) = job[0], merged(*job)
    probabilities = records.view(np.float32)[:, PROBABILITY]
    followers = offsets, records[:, WORD], probabilities
    if not draft.is_top:
        return Stretch.of(
            *followers, records[:, SERIAL] != draft.count, backoffs[contexts]
        ), records[:, SERIAL]
    pairs = records.view(np.uint64)[:, 0]  # the context and the word
    for again in np.flatnonzero(pairs[1:] == pairs[:-1])[:1]:
        raise DuplicateNgram(draft.order, int(records[again : again + 2, LINE].max()))
    return Stretch.of(*followers, np.zeros(len(records), bool), backoffs[contexts]), records[
        :0, SERIAL
    ]
