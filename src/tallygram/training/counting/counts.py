"""The counts of a whole text: the unigrams at hand, and the rest in shards that wait in a depot."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from tallygram.runtime.arrays import Array, Ints
from tallygram.runtime.depot import Depot, Parcel
from tallygram.runtime.jit import kernel, unsigned
from tallygram.runtime.progress import track
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import Vocabulary
from tallygram.training.counting.grouping import PackedLevel
from tallygram.training.counting.levels import Level
from tallygram.training.counting.seams import Context, Followers, Shared, open_levels

Result = TypeVar("Result")


_HIGHEST = 9  # Counts of counts go up to 8, which Katz needs.


@dataclass(frozen=True)
class Survey:
    """What must be known of all n-grams before any one can be estimated: totals over the shards.

    The first index is the order less one.
    """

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
        if (survivors := level.survivors(threshold)) is not None:
            totals = level.sum_by_context(level.counts)[contexts.start : contexts.stop]
            self.ngrams[index] += np.count_nonzero(survivors[rows])
            self.contexts[index] += np.count_nonzero(totals > threshold)
        else:
            self.ngrams[index] += len(counts)
            self.contexts[index] += len(contexts)


@kernel
def _tally(counts: Ints, predecessors: Ints, out: Ints) -> None:
    """Count n-grams by their count and their predecessors."""
    for i in range(len(counts)):
        out[unsigned(min(counts[i], _HIGHEST)), unsigned(min(predecessors[i], _HIGHEST))] += 1


@dataclass(frozen=True)
class Shard:
    """The n-grams of some contexts, from order 2 up. Each context is whole, as estimation needs."""

    levels: list[Level]
    borrowed: list[int]  # for each level: 1 if an earlier shard owns the first context, else 0


@dataclass(frozen=True)
class StoredShard:
    """A shard as it waits in the depot. `seams` explains shared contexts."""

    levels: Parcel[list[PackedLevel]]
    shared: Shared
    survivors: Ints  # `Survey.survivors` of the contexts that it owns
    whole: dict[Context, Parcel[Followers]] = field(default_factory=dict)  # once joined
    borrowed: set[int] = field(
        default_factory=set
    )  # the lengths of the shared contexts that it does not own

    def open(self, order: int) -> Shard:
        whole = {key: parcel.get() for key, parcel in self.whole.items() if len(key) < order}
        levels, predecessors = open_levels(self.levels.get()[: order - 1], self.shared, whole)
        for context, followers in whole.items():
            if len(context) < order - 1:
                predecessors[context][:] = followers.predecessors
        return Shard(levels, [int(length in self.borrowed) for length in range(1, order)])


@dataclass(frozen=True)
class NgramCounts:
    vocabulary: Vocabulary
    frequencies: Ints  # of each word, <s> included
    unigrams: Level
    shards: Sequence[StoredShard]
    survey: Survey
    prune: Sequence[int]  # for each order, n-grams this frequent or less are to be dropped
    workers: Workers
    depot: Depot
    is_last_use: bool = False  # Then `map` frees each shard, while the model grows.

    @property
    def order(self) -> int:
        return len(self.prune)

    def up_to(self, order: int) -> "NgramCounts":
        """The counts for a model of a lower order."""
        survey = Survey(*(array[:order].copy() for array in vars(self.survey).values()))
        survey.adjusted_counts_of_counts[-1] = survey.counts_of_counts[-1]
        unigrams = self.unigrams if order > 1 else self.unigrams.as_top()
        shards = self.shards if order > 1 else []
        return replace(
            self, unigrams=unigrams, shards=shards, survey=survey, prune=self.prune[:order]
        )

    def map(
        self,
        stage: str,
        task: Callable[..., Result],
        *extras: Iterable[Any],
        has_small_results: bool = False,
    ) -> Iterator[Result]:
        """Run a task on each shard, opened. It also gets the next item of each of the extras."""
        bundle = self.workers.bundle_for(len(self.shards)) if has_small_results else 1
        jobs = zip(self.shards, *extras, strict=True)
        results = self.workers.map(partial(_on_opened, task, self.order), jobs, bundle)
        for shard, result in zip(self.shards, track(stage, results, len(self.shards)), strict=True):
            if self.is_last_use:
                self.depot.release(shard.levels)
            yield result

    def whole(self) -> list[Level]:
        """All levels, from the unigrams up, as if there were one shard. For small corpora."""
        by_order: list[list[tuple[Array, ...]]] = [[] for _ in range(self.order - 1)]
        contexts, ngrams = [0] * self.order, [0] * self.order
        for shard in (stored.open(self.order) for stored in self.shards):
            shift_below = 0
            for n, (level, borrowed) in enumerate(zip(shard.levels, shard.borrowed, strict=True)):
                skipped = level.of_context(borrowed).start
                columns = (
                    level.context + contexts[n] - borrowed, level.word, level.counts,
                    level.predecessors, level.suffix + shift_below,
                )  # fmt: skip
                by_order[n].append((*(c[skipped:] for c in columns), level.first_word[borrowed:]))
                shift_below = ngrams[n] - skipped
                ngrams[n] += len(level) - skipped
                contexts[n] += len(level.first_word) - borrowed
        joined = [map(np.concatenate, zip(*pieces, strict=True)) for pieces in by_order]
        return [self.unigrams, *(Level(n, *columns) for n, columns in enumerate(joined, 2))]  # type: ignore[arg-type]


def _on_opened(task: Callable[..., Result], order: int, job: tuple[Any, ...]) -> Result:
    stored, *extras = job
    return task(stored.open(order), *extras)
