"""A model's n-grams in aligned arrays, each linked to its context and to its suffix."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tallygram.model.stores.flat import CHUNK, NgramIndex, damaged_index
from tallygram.runtime.arrays import Array, Floats, Ids, Ints, group_numbers, sum_by
from tallygram.runtime.workers import Workers


@dataclass(frozen=True)
class Links:
    """One order. Contexts and suffixes are entries of the order below; unigrams have neither."""

    word: Ids
    node: Ints
    context: Ints
    suffix: Ints
    probability: Floats

    def __len__(self) -> int:
        return len(self.word)


def _link_chunk(index: NgramIndex, n: int, shorter: Ints, links: Links, start: int) -> None:
    """`shorter` is, for each entry of the order below, the node of its suffix."""
    rows, order = slice(start, min(start + CHUNK, len(links))), index.orders[n]
    links.word[rows], links.node[rows] = order.decode(np.arange(rows.start, rows.stop))
    links.probability[rows] = np.exp(order.log10_probabilities[rows].astype(float) * np.log(10.0))
    if n:
        links.suffix[rows] = index.suffixes(n, shorter[links.context[rows]], links.word[rows])
        if links.suffix[rows].min() < 0:
            raise damaged_index()


def link_ngrams(index: NgramIndex, workers: Workers) -> list[Links]:
    linked: list[Links] = []
    for n, order in enumerate(index.orders):
        context = shorter = np.empty(0, np.int64)
        if n:
            below, lower = linked[-1], index.orders[n - 1]
            entry_of_node = np.zeros(lower.node_count + 1, np.int64)
            entry_of_node[below.node] = np.arange(len(below))
            context = entry_of_node[group_numbers(lower.first_followers)]
            shorter = linked[-2].node[below.suffix] if n > 1 else below.node
        size = len(order)
        word, node = np.empty(size, np.uint32), np.empty(size, np.int64)
        linked.append(Links(word, node, context, np.empty_like(context), np.empty(size)))
        workers.run(partial(_link_chunk, index, n, shorter, linked[-1]), range(0, size, CHUNK))
    return linked


def unlisted_mass(links: Links, below: Links, listed: Array | bool = True) -> Floats:
    """For each context, the shorter context's probability of the words that it does not list."""
    return 1.0 - sum_by(links.context, below.probability[links.suffix] * listed, len(below))


def log10_backoffs(leftover: Floats, unlisted: Floats) -> Floats:
    """The weight that gives the unlisted words the leftover. With none of those, it has no use."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(unlisted > 1e-9, np.log10(leftover / unlisted), 0.0)


def spell(linked: list[Links], entries: Ints) -> Ids:
    """The words of some entries of the last of these orders."""
    words = np.empty((len(entries), len(linked)), np.uint32)
    for n, links in reversed(list(enumerate(linked))):
        words[:, n] = links.word[entries]
        entries = links.context[entries] if n else entries
    return words
