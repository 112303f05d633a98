"""A flat store's n-grams, each linked to its suffix, for jobs that compare the orders.

The followers of a context lie together, and contexts that share a suffix are neighbours. So a pass
through an order also goes through the order below from front to back, and both may lie on disk.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tallygram.model.build.copying import context_stretches
from tallygram.model.stores.order import Order
from tallygram.model.stores.store import chunks, damaged_index
from tallygram.runtime.arrays import Array, Flags, Floats, Floats32, Ids, group_numbers, sum_by
from tallygram.runtime.resources import Workspace
from tallygram.runtime.workers import Workers


@dataclass(frozen=True)
class Links:
    """One order. An array by node has a spare place at the end, for entries that have no node."""

    order: Order
    probability: Floats32  # by entry
    suffix: Ids  # by entry: an entry of the order below
    node: Ids  # by entry; empty at the top order
    shorter: Ids  # by node: the node of its suffix


def powers_of_ten(log10_values: Floats32) -> Floats:
    return np.exp(log10_values.astype(np.float64) * np.log(10.0))


class Family:
    """Some contexts, which are nodes of `below`, and their followers, which are rows of `links`."""

    def __init__(self, below: Links, links: Links, contexts: slice) -> None:
        offsets = below.order.first_followers[contexts.start : contexts.stop + 1].astype(np.int64)
        self.contexts, self.rows = contexts, slice(offsets[0], offsets[-1])
        self.context = group_numbers(offsets)  # of each follower, counted within the family
        self._below, self._links = below, links

    @property
    def probability(self) -> Floats:
        return self._links.probability[self.rows].astype(np.float64)

    @property
    def lower(self) -> Floats:
        """Each follower's probability after the shorter context."""
        return self._below.probability.take(self._links.suffix[self.rows]).astype(np.float64)

    @property
    def log10_backoff(self) -> Floats32:
        return self._below.order.log10_backoffs[self.contexts]

    def sum(self, values: Array) -> Floats:
        """For each context, over its followers."""
        return sum_by(self.context, values, self.contexts.stop - self.contexts.start)

    def spread(self, by_node: Array) -> Array:
        """For each follower, its context's value."""
        return by_node[self.contexts].take(self.context)


def for_families(
    below: Links, links: Links, task: Callable[[Family], None], workers: Workers
) -> None:
    pieces = context_stretches(below.order.first_followers)
    workers.run(lambda contexts: task(Family(below, links, contexts)), pieces)


def _link(linked: list[Links], family: Family) -> None:
    *earlier, below, links = linked
    rows, order = family.rows, links.order
    words, nodes = order.decode(rows)
    links.probability[rows] = powers_of_ten(order.log10_probabilities[rows])
    suffixes: Array = words
    if earlier:
        lowest, contexts = earlier[-1].order, family.spread(below.shorter).astype(np.int64)
        contexts[contexts == lowest.node_count] = -1
        suffixes = below.order.find(lowest, contexts, words)[0]
        if suffixes.min(initial=0) < 0:
            raise damaged_index()
    links.suffix[rows] = suffixes
    if len(links.node):
        links.node[rows] = nodes = np.where(nodes < 0, order.node_count, nodes)
        links.shorter[nodes] = below.node.take(suffixes)


def link_ngrams(orders: Sequence[Order], workspace: Workspace) -> list[Links]:
    linked, allocate = list[Links](), workspace.depot.allocate
    for n, order in enumerate(orders):
        size, has_nodes = len(order), n == 0 or n + 1 < len(orders)
        by_entry = allocate(size, np.float32), allocate(size), allocate(size * has_nodes)
        linked.append(links := Links(order, *by_entry, allocate(order.node_count + 1)))
        if n:
            for_families(linked[-2], links, partial(_link, linked), workspace.workers)
        else:
            nodes = order.decode(slice(None))[1]
            links.node[:] = np.where(nodes < 0, order.node_count, nodes)
            links.probability[:] = powers_of_ten(order.log10_probabilities)
    return linked


def log10_backoffs(leftover: Floats, unlisted: Floats) -> Floats:
    """The weight that gives the unlisted words the leftover. With none of those, it has no use."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(unlisted > 1e-9, np.log10(leftover / unlisted), 0.0)


def kept_nodes(links: Links, kept: Flags, workspace: Workspace) -> Flags:
    """Flags by node, from flags by entry."""
    by_node = workspace.depot.allocate(links.order.node_count + 1, bool)

    def mark(rows: slice) -> None:
        by_node[links.node[rows][kept[rows]]] = True

    workspace.workers.run(mark, chunks(len(links.node)))
    return by_node
