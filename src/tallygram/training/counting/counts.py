"""The counts of a whole text: the unigrams at hand, and the rest in shards that wait in a depot."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import repeat
from typing import TypeVar

import numpy as np

from tallygram.runtime.arrays import Array, Ints
from tallygram.runtime.depot import Depot, Parcel
from tallygram.runtime.progress import track
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import Vocabulary
from tallygram.training.counting import seams
from tallygram.training.counting.grouping import PackedLevel
from tallygram.training.counting.levels import Level
from tallygram.training.counting.seams import Context, Followers
from tallygram.training.counting.survey import Survey

Result = TypeVar("Result")
Extra = TypeVar("Extra")


@dataclass(frozen=True)
class Shard:
    """Levels from order 2 up that hold whole contexts, and so can be estimated alone."""

    levels: list[Level]
    borrowed: list[int]  # for each level: 1 if an earlier shard owns the first context, else 0


@dataclass(frozen=True)
class StoredShard:
    levels: Parcel[list[PackedLevel]]
    shared: dict[Context, seams.Place]
    survivors: Ints  # `Survey.survivors` of the contexts that it owns
    whole: dict[Context, Parcel[Followers]] = field(default_factory=dict)
    borrowed: set[int] = field(default_factory=set)  # lengths of contexts

    def open(self, order: int) -> Shard:
        whole = {key: parcel.get() for key, parcel in self.whole.items() if len(key) < order}
        levels = seams.open_levels(self.levels.get()[: order - 1], self.shared, whole)
        for context, followers in whole.items():
            if len(context) < order - 1:
                level, rows = seams.rows_of(levels, context, self.shared[context])
                level.predecessors[rows] = followers.predecessors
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
    is_last_use: bool = False  # Then `map` lets each shard go, to make room for the model.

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

    def map(self, stage: str, task: Callable[[Shard], Result]) -> Iterator[Result]:
        return self.map_with(stage, partial(_alone, task), repeat(None, len(self.shards)))

    def map_with(
        self,
        stage: str,
        task: Callable[[Shard, Extra], Result],
        extras: Iterable[Extra],
        has_small_results: bool = False,
    ) -> Iterator[Result]:
        """Each shard comes with one of the extras."""
        bundle = self.workers.bundle_for(len(self.shards)) if has_small_results else 1
        jobs = zip(self.shards, extras, strict=True)
        results = self.workers.map(partial(_on_opened, task, self.order), jobs, bundle)
        for shard, result in zip(self.shards, track(stage, results, len(self.shards)), strict=True):
            if self.is_last_use:
                self.depot.release(shard.levels)
            yield result

    def whole(self) -> list[Level]:
        """All levels, from the unigrams up, as if there were one shard. For small corpora."""
        parts: list[list[tuple[Array, ...]]] = [[] for _ in range(self.order - 1)]
        contexts, ngrams = [0] * self.order, [0] * self.order
        for shard in (stored.open(self.order) for stored in self.shards):
            shift_below = 0
            for n, (level, borrowed) in enumerate(zip(shard.levels, shard.borrowed, strict=True)):
                skipped = level.of_context(borrowed).start
                columns = (
                    level.context + contexts[n] - borrowed, level.word, level.counts,
                    level.predecessors, level.suffix + shift_below,
                )  # fmt: skip
                parts[n].append((*(c[skipped:] for c in columns), level.first_word[borrowed:]))
                shift_below = ngrams[n] - skipped
                ngrams[n] += len(level) - skipped
                contexts[n] += len(level.first_word) - borrowed
        joined = [map(np.concatenate, zip(*pieces, strict=True)) for pieces in parts]
        return [self.unigrams, *(Level(n, *columns) for n, columns in enumerate(joined, 2))]


def _on_opened(
    task: Callable[[Shard, Extra], Result], order: int, job: tuple[StoredShard, Extra]
) -> Result:
    return task(job[0].open(order), job[1])


def _alone(task: Callable[[Shard], Result], shard: Shard, _: None) -> Result:
    return task(shard)
