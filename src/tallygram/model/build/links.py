"""A flat store's n-grams, each linked to its suffix, for jobs that compare the orders.

The followers of a context lie together, and contexts that share a suffix are neighbours. So a pass
through an order also goes through the order below from front to back, and both may lie on disk.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from tallygram.model.build.writer import IndexWriter, Stretch
from tallygram.model.stores.flat import FlatStore, Shape
from tallygram.model.stores.flat_cells import FlatCells
from tallygram.model.stores.store import BATCH, CHUNK, SEARCH, damaged_index
from tallygram.runtime.arrays import (
    Array,
    Flags,
    Floats,
    Floats32,
    Ids,
    Ints,
    group_numbers,
    offsets_of,
    split_groups,
    sum_by,
)
from tallygram.runtime.jit import allocating_kernel
from tallygram.runtime.resources import Workspace


def powers_of_ten(log10_values: Floats32) -> Floats:
    return np.exp(log10_values.astype(np.float64) * np.log(10.0))


def log10_backoffs(leftover: Floats, unlisted: Floats) -> Floats:
    """For each context, the weight that gives its leftover mass to the words it does not list.

    `unlisted` is those words' mass in the shorter context. If there is none, any weight will do.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(unlisted > 1e-9, np.log10(leftover / unlisted), 0.0)


def _stretches(first_followers: Ids) -> list[slice]:
    """Divide contexts so that each slice has at most about a chunk of them, and of followers."""
    count = len(first_followers) - 1
    starts = (contexts.start for contexts in split_groups(first_followers, CHUNK))
    bounds = sorted({*starts, *range(0, count, CHUNK), count})
    return list(map(slice, bounds, bounds[1:]))


@allocating_kernel
def _find(cells: FlatCells, n: int, searches: Array, contexts: Ids, words: Ids) -> Ints:
    """The entry of each word after its context, or -1."""
    search, entries = searches[0], np.empty(len(words), np.int64)
    for start in range(0, len(words), BATCH):
        count = min(BATCH, len(words) - start)
        for i in range(count):
            search.context[i], search.label[i] = contexts[start + i], words[start + i]
        cells.find(n, search, count)
        for i in range(count):
            entries[start + i] = search.entry[i]
    return entries


class Family:
    """Some consecutive contexts of n words, and their followers. It is one thread's task."""

    def __init__(self, links: "Links", n: int, contexts: slice) -> None:
        below = links.orders[n - 1]
        offsets = below.first_followers[contexts.start : contexts.stop + 1].astype(np.int64)
        self._links, self.n, self.contexts = links, n, contexts
        self.rows = slice(offsets[0], offsets[-1])  # the followers' entries
        self.context = group_numbers(offsets)  # of each follower, counted within the family
        self.log10_backoff = below.log10_backoffs[contexts]
        self.suffix = links.suffix[n][self.rows]

    @property
    def probability(self) -> Floats:
        return self._links.probability[self.n][self.rows].astype(np.float64)

    @property
    def lower(self) -> Floats:
        """Each follower's probability after the shorter context."""
        return self._links.probability[self.n - 1].take(self.suffix).astype(np.float64)

    def sum(self, values: Array) -> Floats:
        """For each context, the sum over its followers."""
        return sum_by(self.context, values, len(self.log10_backoff))

    def spread(self, by_node: list[Array]) -> Array:
        """For each follower, its context's value."""
        return by_node[self.n - 1][self.contexts].take(self.context)


class Links:
    """Each attribute is a list with an array for each order, either by entry or by node.

    An array by node has a spare place at the end, which stands for "no node".
    """

    def __init__(
        self, store: FlatStore, workspace: Workspace, with_probabilities: bool = True
    ) -> None:
        self._cells, self.orders, (self._workers, self._depot) = (
            store.cells,
            store.orders,
            workspace,
        )
        self.suffix = self.by_entry(np.uint32)  # the entry of each n-gram's suffix
        self.node = self.by_entry(np.uint32, with_top=False)  # each n-gram's own node
        self.shorter = self.by_node(np.uint32)  # the node of each node's suffix
        self.probability = self.by_entry(np.float32) if with_probabilities else []
        self._link(0, slice(None))
        self.each_family(self._link_family)

    def by_entry(self, dtype: DTypeLike, with_top: bool = True) -> list[Array]:
        """New arrays of zeros. Unless `with_top`, the top order's is empty."""
        top = self.orders[-1]
        return [
            self._depot.allocate(len(o) * (with_top or o is not top), dtype) for o in self.orders
        ]

    def by_node(self, dtype: DTypeLike) -> list[Array]:
        return [self._depot.allocate(order.node_count + 1, dtype) for order in self.orders]

    def each_family(self, task: Callable[[Family], None]) -> None:
        """From the bigrams up. The families of one order run side by side."""
        for n, below in enumerate(self.orders[:-1], 1):
            families = (
                partial(Family, self, n, each) for each in _stretches(below.first_followers)
            )
            self._workers.run(lambda family: task(family()), families)

    def each_span(self, n: int, task: Callable[..., None], *arrays: Array) -> None:
        """Call task(first, end, *arrays) on spans of the nodes of n + 1 words, side by side.

        Nodes that end in one word stay together. So do their suffixes, and the suffixes of their
        followers, which a task may therefore add to. All unigrams share the empty suffix.
        """
        first_keys = self.orders[n].first_keys
        cuts = first_keys.searchsorted(np.arange(0, first_keys[-1], 4 * CHUNK, dtype=np.uint32))
        words = np.unique([*cuts[: None if n else 1], len(first_keys) - 1])
        spans = pairwise((first_keys[words] - words).tolist())
        self._workers.run(lambda span: task(*span, *arrays), spans)

    def mark_nodes(self, n: int, rows: slice, chosen: Flags, by_node: list[Flags]) -> None:
        """Set the flags of the nodes that the chosen ones among some entries have."""
        if n + 1 < len(self.orders):
            by_node[n][self.node[n][rows][chosen]] = True

    def _link(self, n: int, rows: slice) -> Ids:
        """Note some entries' nodes and probabilities, and return their last words."""
        order = self.orders[n]
        words, nodes = order.decode(rows)
        if self.probability:
            self.probability[n][rows] = powers_of_ten(order.log10_probabilities[rows])
        if len(self.node[n]):
            self.node[n][rows] = np.where(nodes < 0, order.node_count, nodes)
        return words

    def _link_family(self, family: Family) -> None:
        n, words = family.n, self._link(family.n, family.rows)
        suffixes = _find(
            self._cells, n - 1, np.empty(1, SEARCH), family.spread(self.shorter), words
        )
        if suffixes.min(initial=0) < 0:
            raise damaged_index()
        family.suffix[:] = suffixes
        if len(self.node[n]):
            self.shorter[n][self.node[n][family.rows]] = self.node[n - 1].take(suffixes)

    def copy(
        self, kept: list[Flags], log10_probabilities: list[Floats32], log10_backoffs: list[Floats32]
    ) -> FlatStore:
        """A store of the entries that are kept, with new probabilities, and new backoffs by node.

        An entry that is not kept must have a backoff of 0. The words that are kept get new ids, in
        the same order. An order that loses all its n-grams is left out, except for the second,
        which KenLM needs.
        """
        orders = [order for n, order in enumerate(self.orders) if n < 2 or kept[n].any()]
        # These three lists are by the contexts of each order, starting with the empty context.
        starts = [np.array([0, len(orders[0])], np.uint32), *(o.first_followers for o in orders)]
        backoffs = [np.zeros(1, np.float32), *log10_backoffs]
        is_needed = [np.zeros(1, bool), *self.by_node(bool)]
        new_ids = offsets_of(kept[0]).astype(np.uint32)

        def followers(n: int, contexts: slice) -> tuple[slice, Ints]:
            """Their old entries, and how many each context keeps."""
            offsets = starts[n][contexts.start : contexts.stop + 1].astype(np.int64)
            rows = slice(offsets[0], offsets[-1])
            return rows, np.diff(offsets_of(kept[n][rows]).take(offsets - rows.start))

        def mark_needed(n: int, contexts: slice) -> None:
            """A context needs a node only if it keeps a follower or has a backoff weight."""
            sizes = followers(n, contexts)[1]
            is_needed[n][contexts] = (sizes > 0) | (backoffs[n][contexts] != 0)

        def stretch(n: int, contexts: slice) -> Stretch:
            (rows, sizes), needed = followers(n, contexts), np.flatnonzero(is_needed[n][contexts])
            chosen = np.flatnonzero(kept[n][rows]) + rows.start
            words, nodes = orders[n].decode(chosen)
            return Stretch.of(
                offsets_of(sizes.take(needed)),
                new_ids.take(words),
                log10_probabilities[n][chosen],
                is_needed[n + 1].take(nodes),
                backoffs[n][contexts][needed],
            )

        stretches = list(map(_stretches, starts[:-1]))
        for n, own in enumerate(stretches):
            self._workers.run(partial(mark_needed, n), own)
        counts = (
            [int(np.count_nonzero(f)) for f in flags[: len(orders)]]
            for flags in (kept, is_needed[1:])
        )
        writer = IndexWriter(Shape(*counts), self._depot.allocate)
        for n, own in enumerate(stretches):
            for each in self._workers.map(partial(stretch, n), own):
                writer.add(n, each)
        return writer.finish(self._workers)
