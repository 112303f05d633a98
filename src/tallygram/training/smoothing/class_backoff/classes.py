"""Predict a word through its class: q(w | v) = p(w) r(v, w), for the unigram probability p.

For one clustering, r = P(c(w) | v) / p(c(w)). The classes of v's own followers are smoothed with
those that follow v's class:

    P(d | v) = (N(v, d) + strength * P(d | c(v))) / (N(v, ·) + strength)

where N counts bigram types. The mean over several clusterings is better than any one of them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Floats32, Ints, offsets_of
from tallygram.runtime.progress import track
from tallygram.runtime.workers import Workers
from tallygram.training.smoothing.class_backoff.exchange import (
    UNCLASSED,
    Graph,
    cluster,
    words_to_cluster,
)
from tallygram.training.smoothing.class_backoff.remainder import Remainder

CLASS_COUNTS = (32, 64, 128, 192, 320, 608)  # whole numbers of vector registers
PASSES = 5
_DISCOUNT = 0.9


@dataclass(frozen=True)
class Clusterings:
    classes: list[Ints]  # for each clustering, of each frequent word and then of all rare ones
    bigrams: list[Ints]  # N(c, d)

    @staticmethod
    def of(text: Remainder, earlier: "Clusterings | None" = None) -> "Clusterings":
        """Given the `earlier` clusterings of most of the same text, one pass updates them."""
        counts = text.counts
        if earlier is None:
            words, passes = words_to_cluster(counts.unigrams.predecessors), PASSES
        else:
            words, passes = len(earlier.classes[0]) - 1, 1
        graph = Graph.of(text, words)

        def one(k: int) -> tuple[Ints, Ints]:
            start = None if earlier is None else earlier.classes[k]
            classes = cluster(graph, CLASS_COUNTS[k], passes, start)
            return classes, graph.class_bigrams(classes, CLASS_COUNTS[k])

        results = Workers(min(2, counts.workers.count)).map(one, range(len(CLASS_COUNTS))[::-1])
        classes, bigrams = zip(*track("Clustering", results, len(CLASS_COUNTS)), strict=True)
        return Clusterings(list(classes[::-1]), list(bigrams[::-1]))


class ClassModel(NamedTuple):
    """The classes of all clusterings are numbered in one sequence."""

    classes: Array  # [word, clustering]
    ratios: Floats32  # [c, d less its offset]: P(d | c) / p(d)
    inverse_shares: Floats32  # 1 / p(d), or 0 for words that have no class
    offsets: Ints  # where each clustering's classes start

    @staticmethod
    def of(clusterings: Clusterings, unigrams: Floats) -> "ClassModel":
        sizes = np.array([len(bigrams) for bigrams in clusterings.bigrams])
        offsets = offsets_of(sizes)
        classes = np.empty((len(unigrams), len(sizes)), np.uint16)
        ratios = np.zeros((offsets[-1], sizes.max()), np.float32)
        inverse_shares = np.zeros(offsets[-1], np.float32)
        for k, bigrams in enumerate(clusterings.bigrams):
            own = slice(offsets[k], offsets[k + 1])
            of_word = clusterings.classes[k].take(np.arange(len(unigrams)), mode="clip")
            shares = np.bincount(of_word, unigrams, sizes[k])
            classes[:, k] = of_word + offsets[k]
            np.divide(1, shares, out=inverse_shares[own], where=shares > 0)
            inverse_shares[own][UNCLASSED] = 0
            within_classed = inverse_shares[own] * (1 - shares[UNCLASSED])
            ratios[own, : sizes[k]] = _ratios(bigrams, within_classed)
        return ClassModel(classes, ratios, inverse_shares, offsets)


def _ratios(bigrams: Ints, inverse_shares: Array) -> Floats:
    """Absolute discounting, interpolated with the shares. Unclassed words keep their share."""
    kept, totals = np.maximum(bigrams - _DISCOUNT, 0), np.maximum(bigrams.sum(axis=1), 1)
    leftover = 1 - kept.sum(axis=1) / totals
    ratios = kept / totals[:, None] * inverse_shares + leftover[:, None]
    ratios[:, UNCLASSED] = 1
    return ratios
