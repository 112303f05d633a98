"""Any list of n-grams in, an index out. ARPA files, pruning and mixing all end here.

A missing prefix or suffix is filled in with the probability that backing off gives it, so no
score changes.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tallygram.model.stores.flat import CHUNK, OVERHANG, NgramIndex, Order, find_ngrams, lay_out
from tallygram.model.stores.listing import Listing, Stem, stems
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
    words: Ids  # by entry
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
        size = len(drafts[0].words) if drafts else len(keys)
        drafts.append(_draft(drafts, records, keys, size, len(drafts) + 1 == self._order, workers))

    def _fill_in(self, words: Ids) -> None:
        """Do the last order again, with these n-grams too."""
        orders = [draft.order for draft in self._drafts]
        parts = list(self._workers.map(Stem.listing, stems(orders, len(orders))))
        unknown, no_backoff = np.full((2, len(words)), [[np.nan], [0]], np.float32)
        self._drafts.pop()
        self.add([*parts, Listing(words, unknown, no_backoff)])

    def finish(self) -> NgramIndex:
        return _without_idle_nodes(self._drafts, self._workers)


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
    draft = _Draft(order, np.empty(count, np.uint32), np.empty(node_count, np.uint32))
    for_nodes = np.empty((node_count, 2), np.uint32)
    keys = sorted_keys(keys, 32)
    starts = np.unique(np.searchsorted(keys, keys[::CHUNK] >> U(32) << U(32))).tolist()
    stretches = list(map(slice, starts, [*starts[1:], count]))
    first_followers = below[-1].order.first_followers if below else np.empty(2, np.uint32)
    first_followers[:] = 0

    def sort_followers(stretch: slice) -> None:
        context, rows = (keys[stretch] >> U(32)).view(np.int64), keys[stretch].astype(np.uint32)
        chosen = records.take(rows, axis=0)
        pairs = context << 32 | chosen[:, _WORD]
        if not (pairs[1:] > pairs[:-1]).all():
            by_word = np.argsort(pairs, kind="stable")
            chosen, pairs = chosen.take(by_word, axis=0), pairs[by_word]
            if len(twice := np.flatnonzero(pairs[1:] == pairs[:-1])):
                raise DuplicateNgram(len(below) + 1, int(rows[by_word[twice[0] + 1]]))
        draft.words[stretch] = chosen[:, _WORD]
        order.entries[::2][stretch] = 2 * chosen[:, _WORD] + np.uint32(not is_top)
        order.entries[1::2][stretch] = chosen[:, _PROBABILITY]
        first_followers[context[0] + 1 : context[-1] + 2] = np.bincount(context - context[0])
        if not is_top:
            for_nodes.view(U)[stretch, 0] = chosen.view(U)[:, 1]

    def fill_nodes(stretch: slice) -> None:
        nodes = order.entries[::2][stretch].astype(np.int64) - draft.words[stretch] - 1
        order.nodes[1::2][nodes], draft.suffixes[nodes] = for_nodes[stretch].T

    workers.run(sort_followers, stretches)
    np.cumsum(first_followers, dtype=np.uint32, out=first_followers)
    if not is_top:
        order.link()
        workers.run(fill_nodes, stretches)
    return draft


def _without_idle_nodes(drafts: list[_Draft], workers: Workers) -> NgramIndex:
    """A node with no followers and no backoff says nothing."""
    needed = [
        (np.diff(draft.order.first_followers) > 0) | (draft.order.log10_backoffs[:-1] != 0)
        for draft in drafts
    ]
    sizes = [len(draft.words) for draft in drafts]
    layout, cells = lay_out(sizes, [int(np.count_nonzero(flags)) for flags in needed])
    index = NgramIndex(aligned_cells(cells), layout)

    def copy(n: int) -> None:
        old, words, new = drafts[n].order, drafts[n].words, index.orders[n]
        new.entries[:] = old.entries
        if old.node_count:
            new.entries[::2] = 2 * words + needed[n][old.entries[::2] - words - 1]
            new.nodes.view(U)[:-1] = old.nodes.view(U)[:-1][needed[n]]

    workers.run(copy, reversed(range(len(drafts))))
    drafts.clear()
    return index.finish(workers)
