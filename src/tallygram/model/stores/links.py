"""A model's n-grams in aligned arrays, each linked to its context and to its suffix."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tallygram.model.stores.flat import FlatStore
from tallygram.model.stores.store import CHUNK, damaged_index
from tallygram.model.stores.writer import copy_of
from tallygram.runtime.arrays import (
    Array,
    Flags,
    Floats,
    Floats32,
    Ids,
    Ints,
    group_numbers,
    sum_by,
)
from tallygram.runtime.workers import Workers


@dataclass(frozen=True)
class Links:
    """One order. Contexts and suffixes are entries of the order below; unigrams have neither."""

    word: Ids
    node: Ints
    context: Ints
    suffix: Ints
    probability: Floats
    log10_backoff: Floats32

    def __len__(self) -> int:
        return len(self.word)


def _link_chunk(store: FlatStore, n: int, shorter: Ints, links: Links, start: int) -> None:
    """`shorter` is, for each entry of the order below, the node of its suffix."""
    rows, order = slice(start, min(start + CHUNK, len(links))), store.orders[n]
    links.word[rows], links.node[rows] = order.decode(rows)
    links.log10_backoff[rows] = order.log10_backoffs[links.node[rows]]
    links.probability[rows] = np.exp(order.log10_probabilities[rows].astype(float) * np.log(10.0))
    if n:
        links.suffix[rows] = words = links.word[rows]
        if n > 1:
            contexts = shorter[links.context[rows]]
            links.suffix[rows] = store.orders[n - 1].find(store.orders[n - 2], contexts, words)[0]
        if links.suffix[rows].min() < 0:
            raise damaged_index()


def link_ngrams(store: FlatStore, workers: Workers) -> list[Links]:
    linked: list[Links] = []
    for n, order in enumerate(store.orders):
        context = shorter = np.empty(0, np.int64)
        if n:
            below, lower = linked[-1], store.orders[n - 1]
            entry_of_node = np.zeros(lower.node_count + 1, np.int64)
            entry_of_node[below.node] = np.arange(len(below))
            context = entry_of_node[group_numbers(lower.first_followers)]
            shorter = linked[-2].node[below.suffix] if n > 1 else below.node
        size = len(order)
        word, node = np.empty(size, np.uint32), np.empty(size, np.int64)
        values = np.empty(size), np.empty(size, np.float32)
        linked.append(Links(word, node, context, np.empty_like(context), *values))
        workers.run(partial(_link_chunk, store, n, shorter, linked[-1]), range(0, size, CHUNK))
    return linked


def unlisted_mass(links: Links, below: Links, listed: Array | bool = True) -> Floats:
    """For each context, the shorter context's probability of the words that it does not list."""
    return 1.0 - sum_by(links.context, below.probability[links.suffix] * listed, len(below))


def log10_backoffs(leftover: Floats, unlisted: Floats) -> Floats:
    """The weight that gives the unlisted words the leftover. With none of those, it has no use."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(unlisted > 1e-9, np.log10(leftover / unlisted), 0.0)


def rewritten(
    store: FlatStore, linked: list[Links], kept: list[Flags] | None, workers: Workers
) -> FlatStore:
    """A store of these orders' kept entries, with the backoffs that the links now have."""
    orders, backoffs = store.orders[: len(linked)], []
    for order, links in zip(orders, linked[:-1], strict=False):
        by_node = np.zeros(order.node_count + 1, np.float32)
        by_node[links.node] = links.log10_backoff
        backoffs.append(by_node[:-1])
    return copy_of(orders, backoffs, kept, workers)
