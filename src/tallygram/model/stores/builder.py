"""Listings of n-grams in any order in, a flat store out: for model files and for mixing.

A missing prefix or suffix is filled in with the probability that backing off gives it, so no
score changes.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tallygram.model.stores.flat import FlatStore
from tallygram.model.stores.listing import Stem, stems
from tallygram.model.stores.order import OVERHANG, Order, find_ngrams
from tallygram.model.stores.store import CHUNK, Followers, ListedStore, Listing
from tallygram.model.stores.writer import OrderWriter, Stretch, copy_of
from tallygram.runtime.arrays import Ids, Keys, aligned_cells, offsets_of
from tallygram.runtime.errors import ModelFileError
from tallygram.runtime.sorting import sorted_keys
from tallygram.runtime.workers import Workers

U = np.uint64
_WORD, _PROBABILITY, _BACKOFF, _SUFFIX = range(4)


class DuplicateNgram(ModelFileError):
    def __init__(self, order: int, row: int) -> None:
        super().__init__(f"the model is damaged: it lists a {order}-gram twice. Get a fresh copy.")
        self.order, self.row = order, row


@dataclass(frozen=True)
class _Draft:
    """An order in which, unless it is the top one, every n-gram has a node."""

    order: Order
    suffixes: Ids  # by node: the node of the n-gram without its first word


class IndexBuilder:
    """Takes the orders one by one, so that only one is ever spelled out in memory."""

    def __init__(self, order: int, workers: Workers) -> None:
        self._order, self._workers, self._drafts = order, workers, list[_Draft]()

    def add(self, parts: list[Listing]) -> None:
        """The next order's n-grams, in any pieces, which are used up.

        The unigrams must be every word, in the order of the ids.
        """
        drafts, workers = self._drafts, self._workers
        chunks = [part[at : at + CHUNK] for part in parts for at in range(0, len(part), CHUNK)]
        parts.clear()
        starts = offsets_of(np.array([len(chunk) for chunk in chunks], np.int64)).tolist()
        records, keys = np.empty((starts[-1], 4), np.uint32), np.empty(starts[-1], np.uint64)
        place = partial(_place, drafts, records, keys)
        while missing := list(filter(len, workers.map(place, zip(starts, chunks, strict=False)))):
            self._fill_in(_distinct_rows(np.concatenate(missing)))
        del chunks
        size = len(drafts[0].order) if drafts else len(keys)
        drafts.append(_draft(drafts, records, keys, size, len(drafts) + 1 == self._order, workers))

    def _fill_in(self, words: Ids) -> None:
        """Do the last order again, with these n-grams too."""
        orders = [draft.order for draft in self._drafts]
        parts = list(self._workers.map(Stem.listing, stems(orders, len(orders))))
        unknown, no_backoff = np.full((2, len(words)), [[np.nan], [0]], np.float32)
        self._drafts.pop()
        self.add([*parts, Listing(words, unknown, no_backoff)])

    def finish(self) -> FlatStore:
        orders = [draft.order for draft in self._drafts]
        self._drafts.clear()
        backoffs = [order.log10_backoffs[:-1] for order in orders[:-1]]
        return copy_of(orders, backoffs, None, self._workers)


def as_flat(store: ListedStore, workers: Workers) -> FlatStore:
    if isinstance(store, FlatStore):
        return store
    builder = IndexBuilder(len(store.counts), workers)
    for order in range(1, len(store.counts) + 1):
        builder.add(list(workers.map(lambda job: job(), store.listings(order))))
    return builder.finish()


def _distinct_rows(words: Ids) -> Ids:
    rows = np.ascontiguousarray(words).view(f"V{4 * words.shape[1]}")
    return np.unique(rows).view(np.uint32).reshape(-1, words.shape[1])


def _place(drafts: list[_Draft], records: Ids, keys: Keys, job: tuple[int, Listing]) -> Ids:
    """Find the contexts and suffixes of a chunk of n-grams. Return those that are not listed."""
    (start, chunk), orders = job, [draft.order for draft in drafts]
    rows = slice(start, start + len(chunk))
    words, probabilities = chunk.words, chunk.log10_probabilities
    context, suffix = np.zeros(len(words), np.int64), words[:, -1].astype(np.int64)
    if orders:
        suffix_entry, context = suffix, find_ngrams(orders, words[:, :-1])[1]
        if len(orders) > 1:
            shorter = np.full(len(words), -1)
            shorter[context >= 0] = drafts[-1].suffixes[context[context >= 0]]
            suffix_entry, suffix = orders[-1].find(orders[-2], shorter, words[:, -1])
        if suffix.min() < 0:
            return np.concatenate(
                [words[context < 0, :-1], words[(context >= 0) & (suffix < 0), 1:]]
            )
        if np.isnan(probabilities).any():
            backed_off = orders[-1].log10_backoffs[context]
            backed_off += orders[-1].log10_probabilities[suffix_entry]
            probabilities = np.where(np.isnan(probabilities), backed_off, probabilities)
    records[rows, _WORD], records[rows, _SUFFIX] = words[:, -1], suffix
    records.view(np.float32)[rows, _PROBABILITY] = probabilities
    records.view(np.float32)[rows, _BACKOFF] = chunk.log10_backoffs
    keys[rows] = context << 32 | np.arange(start, start + len(words))
    return words[:0, 1:]


def _draft(
    below: list[_Draft], records: Ids, keys: Keys, size: int, is_top: bool, workers: Workers
) -> _Draft:
    count, node_count = len(keys), 0 if is_top else len(keys)
    order = Order(
        aligned_cells(2 * count + OVERHANG),
        np.empty(size + 1, np.uint32),
        np.zeros(2 * node_count + 2, np.uint32),
    )
    lower = below[-1].order if below else None
    backoffs = np.zeros(1, np.float32) if lower is None else lower.log10_backoffs[:-1]
    keys, writer = sorted_keys(keys, 32), OrderWriter(order, lower)
    for_nodes = np.empty((node_count, 2), np.uint32)  # by entry: its backoff and its suffix

    def sort_followers(contexts: slice) -> Stretch:
        start, end = keys.searchsorted(np.array([contexts.start, contexts.stop], U) << U(32))
        context, rows = (keys[start:end] >> U(32)).view(np.int64), keys[start:end].astype(np.uint32)
        chosen = records.take(rows, axis=0)
        pairs = context << 32 | chosen[:, _WORD]
        if not (pairs[1:] > pairs[:-1]).all():
            by_word = np.argsort(pairs, kind="stable")
            chosen, pairs = chosen.take(by_word, axis=0), pairs[by_word]
            if len(twice := np.flatnonzero(pairs[1:] == pairs[:-1])):
                raise DuplicateNgram(len(below) + 1, int(rows[by_word[twice[0] + 1]]))
        if not is_top:
            for_nodes[start:end] = chosen[:, _BACKOFF:]
        sizes = np.bincount(context - contexts.start, minlength=contexts.stop - contexts.start)
        values = chosen[:, _PROBABILITY].view(np.float32), backoffs[contexts]
        followers = Followers(offsets_of(sizes), chosen[:, _WORD], *values)
        return Stretch.of(followers, np.full(end - start, not is_top))

    def fill_nodes(start: int) -> None:
        entries = slice(start, start + CHUNK)
        nodes, (backoff, suffix) = order.decode(entries)[1], for_nodes[entries].T
        order.log10_backoffs[nodes], suffixes[nodes] = backoff.view(np.float32), suffix

    bounds = np.unique([0, *(keys[::CHUNK] >> U(32)).tolist(), len(backoffs)]).tolist()
    for stretch in workers.map(sort_followers, map(slice, bounds, bounds[1:])):
        writer.add(stretch)
    writer.finish()
    suffixes = np.empty(node_count, np.uint32)
    workers.run(fill_nodes, range(0, node_count, CHUNK))
    return _Draft(order, suffixes)
