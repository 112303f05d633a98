"""What must be known of all the n-grams before any one of them can be estimated."""

from dataclasses import dataclass

import numpy as np

from tallygram.runtime.arrays import Ints
from tallygram.runtime.jit import kernel, unsigned
from tallygram.training.counting.levels import Level

_HIGHEST = 9  # Counts of counts go up to 8, which Katz needs.


@dataclass(frozen=True)
class Survey:
    """Totals that shards add up to. The first index is the order less one."""

    counts_of_counts: Ints  # [order - 1, k]: n-grams seen k times
    adjusted_counts_of_counts: Ints
    ngrams: Ints  # that survive pruning
    contexts: Ints  # frequent enough to have a follower that survives

    @staticmethod
    def empty(order: int) -> "Survey":
        histograms = np.zeros((2, order, _HIGHEST + 1), np.int64)
        return Survey(*histograms, *np.zeros((2, order), np.int64))

    @property
    def survivors(self) -> Ints:
        """The n-grams and the contexts, in a row for each order from 2 up."""
        return np.column_stack([self.ngrams[1:], self.contexts[1:]])

    def add(self, other: "Survey") -> None:
        for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            mine += theirs

    def add_level(self, level: Level, contexts: range, threshold: int) -> None:
        if not contexts:
            return
        index = level.order - 1
        rows = slice(level.of_context(contexts[0]).start, level.of_context(contexts[-1]).stop)
        counts, by_count = level.counts[rows], np.zeros((_HIGHEST + 1, _HIGHEST + 1), np.int64)
        _tally(counts, level.predecessors[rows], by_count)
        self.counts_of_counts[index] += by_count.sum(axis=1)
        self.adjusted_counts_of_counts[index, 1:] += by_count.sum(axis=0)[1:] + by_count[1:, 0]
        if threshold:
            totals = level.sum_by_context(level.counts)[contexts.start : contexts.stop]
            self.ngrams[index] += np.count_nonzero(counts > threshold)
            self.contexts[index] += np.count_nonzero(totals > threshold)
        else:
            self.ngrams[index] += len(counts)
            self.contexts[index] += len(contexts)


@kernel
def _tally(counts: Ints, predecessors: Ints, out: Ints) -> None:
    """Count n-grams by their count and their predecessors."""
    for i in range(len(counts)):
        out[unsigned(min(counts[i], _HIGHEST)), unsigned(min(predecessors[i], _HIGHEST))] += 1
