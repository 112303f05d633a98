"""Listings of n-grams in any order in, a flat store out: for model files and for mixing.

Each order is first a `Draft`, whose n-grams are linked to their contexts. A missing prefix or
suffix is filled in with the probability that backing off gives it, so no score changes. When all
are there, the store's shape is known, and `runs` sorts them into it.
"""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from tallygram.model.build.draft import NONE, Draft, DuplicateNgram
from tallygram.model.build.runs import PROBABILITY, TAG, WORD, SortedRuns, merged
from tallygram.model.build.writer import IndexWriter, Stretch
from tallygram.model.stores.flat import FlatStore, Shape
from tallygram.model.stores.store import ListedStore, Listing, chunks
from tallygram.model.stores.walk import ListingJob, listings
from tallygram.runtime.arrays import Flags, Floats32, Ids
from tallygram.runtime.depot import Spool
from tallygram.runtime.resources import Workspace


class IndexBuilder:
    """Takes the orders one by one. The unigrams must be every word, in the order of the ids."""

    def __init__(self, expected: Sequence[int], workspace: Workspace) -> None:
        """Each order is expected to have about so many n-grams."""
        self._expected, self._drafts = expected, list[Draft]()
        self._workers, self._depot = self._workspace = workspace

    def add(self, jobs: Iterable[ListingJob]) -> None:
        """Add the next order. Each job gives a bounded number of its n-grams."""
        n, below = len(self._drafts), self._drafts[-1].count if self._drafts else 0
        draft = Draft(n + 1, n + 1 == len(self._expected), self._expected[n], below, self._depot)
        # An *orphan* is an n-gram whose prefix or suffix is not listed. Orphans wait until the end,
        # because other threads are still reading the orders that must be filled in for them.
        spool, orphans = Spool(self._depot), []
        for listing, contexts, suffixes in self._workers.map(lambda job: self._linked(job()), jobs):
            if (is_orphan := suffixes == NONE).any():
                orphans.append(type(listing)(*map(spool.add, vars(listing[is_orphan]).values())))
                draft.add(listing[~is_orphan], contexts[~is_orphan], suffixes[~is_orphan])
            else:
                draft.add(listing, contexts, suffixes)
        for listing in orphans:
            self._fill_in_below(listing.words)
            draft.add(*self._linked(listing))
        self._drafts.append(draft)

    def write(self) -> IndexWriter:
        """Sort every order into a writer, whose backoffs may still be changed."""
        drafts = self._drafts
        for draft in drafts:
            draft.drop_table()
        flags = [*map(self._has_node, drafts, drafts[1:]), np.zeros(0, bool)]
        shape = Shape([draft.count for draft in drafts], [int(np.count_nonzero(f)) for f in flags])
        writer, nodes = IndexWriter(shape, self._depot.allocate), np.zeros(1, np.uint32)
        while drafts:  # Each is let go as soon as it is written.
            nodes = self._write_order(drafts.pop(0), flags.pop(0), nodes, writer)
        return writer

    def finish(self) -> FlatStore:
        return self.write().finish(self._workers)

    def _linked(self, listing: Listing) -> tuple[Listing, Ids, Ids]:
        return listing, *self._contexts_and_suffixes(listing.words)

    def _contexts_and_suffixes(self, words: Ids) -> tuple[Ids, Ids]:
        """Their serials. The suffix is NONE if either of the two is not listed."""
        *earlier, last = np.ascontiguousarray(words.T)
        if len(earlier) < 2:
            return earlier[0] if earlier else np.zeros_like(last), last
        contexts = earlier[0]
        for draft, word in zip(self._drafts[1:], earlier[1:], strict=False):
            contexts, shorter_contexts = draft.find(contexts, word)
        # The suffix of "a b c" is "b c", whose context is the suffix of "a b".
        return contexts, draft.find(shorter_contexts, last)[0]

    def _fill_in_below(self, longer: Ids) -> None:
        """Make sure that the prefixes and suffixes of these n-grams are there."""
        if (order := longer.shape[1]) < 3:
            return
        below, draft = self._drafts[order - 3 : order - 1]
        words = np.concatenate([longer[:, :-1], longer[:, 1:]])
        contexts, suffixes = self._contexts_and_suffixes(words)
        if len(orphans := words[suffixes == NONE]):
            self._fill_in_below(orphans)
            contexts, suffixes = self._contexts_and_suffixes(words)
        missing = np.flatnonzero(draft.find(contexts, words[:, -1])[0] == NONE)
        pairs = contexts[missing].astype(np.int64) << 32 | words[missing, -1]
        new = missing[np.unique(pairs, return_index=True)[1]]
        log10 = below.log10_backoffs[contexts[new]] + below.log10_probabilities[suffixes[new]]
        draft.add(Listing(words[new], log10, np.zeros_like(log10)), contexts[new], suffixes[new])

    def _has_node(self, draft: Draft, above: Draft) -> Flags:
        """By serial: whether an n-gram has a backoff weight or followers."""
        flags = self._depot.allocate(draft.count, bool)
        np.not_equal(draft.log10_backoffs[: draft.count], 0, out=flags)
        self._workers.run(lambda rows: flags.put(above.contexts[rows], True), chunks(above.count))
        return flags

    def _write_order(
        self, draft: Draft, has_node: Flags, context_nodes: Ids, writer: IndexWriter
    ) -> Ids:
        """Given the node of each serial of the order below, return those of this order."""
        n, order = draft.order - 1, writer.orders[draft.order - 1]
        backoffs = writer.orders[n - 1].log10_backoffs[:-1] if n else np.zeros(1, np.float32)
        records = partial(draft.into_records, context_nodes, has_node)
        runs = SortedRuns(draft.count, records, len(backoffs), self._workspace)
        tag_of_entry, start = self._depot.allocate(len(has_node)), 0
        for stretch, tags in self._workers.map(
            partial(_stretch, draft, backoffs), runs.stretches()
        ):
            writer.add(n, stretch)
            tag_of_entry[start : (start := start + len(tags))] = tags
        writer.finish_order(n)

        # Only now are the nodes numbered. An n-gram without one gets the spare node at the end.
        nodes = self._depot.allocate(len(has_node) + 1)
        nodes[:] = order.node_count

        def note_nodes(entries: slice) -> None:
            nodes.put(tag_of_entry[entries], order.decode(entries)[1].astype(np.uint32))

        def set_backoffs(serials: slice) -> None:
            writer.set_backoffs(n, nodes[serials].astype(np.int64), draft.log10_backoffs[serials])

        self._workers.run(note_nodes, chunks(len(has_node)))
        self._workers.run(set_backoffs, chunks(len(has_node)))
        return nodes


def as_flat(store: ListedStore, workspace: Workspace) -> FlatStore:
    if isinstance(store, FlatStore):
        return store
    builder = IndexBuilder(store.counts, workspace)
    for jobs in listings(store, workspace.depot):
        builder.add(jobs)
    return builder.finish()


def _stretch(draft: Draft, backoffs: Floats32, job: tuple[slice, list[Ids]]) -> tuple[Stretch, Ids]:
    """The followers of some contexts and, below the top order, their tags."""
    contexts, (offsets, records) = job[0], merged(*job)
    followers = offsets, records[:, WORD], records.view(np.float32)[:, PROBABILITY]
    tags = records[:, TAG]
    if not draft.is_top:
        return Stretch.of(*followers, tags != draft.count, backoffs[contexts]), tags
    pairs = records.view(np.uint64)[:, 0]  # the context and the word
    if len(repeated := np.flatnonzero(pairs[1:] == pairs[:-1])):
        raise DuplicateNgram(draft.order, int(tags[repeated[0] :][:2].max()))
    return Stretch.of(*followers, np.zeros(len(tags), bool), backoffs[contexts]), tags[:0]
