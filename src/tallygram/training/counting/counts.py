"""Count a whole text: deal it into shards, count each, and gather what must be known globally."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Any, TypeVar

import numpy as np

from tallygram.runtime.arrays import Array, Ids, Ints, offsets_of
from tallygram.runtime.depot import Depot, Parcel
from tallygram.runtime.jit import kernel, unsigned
from tallygram.runtime.progress import track
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import BOS, Vocabulary
from tallygram.training.counting import seams
from tallygram.training.counting.grouping import PackedLevel, count_windows, most_windows
from tallygram.training.counting.levels import Level
from tallygram.training.counting.seams import Context, Followers
from tallygram.training.counting.shards import Plan, deal_windows, plan_shards
from tallygram.training.text import Piece, TrainingText

Result = TypeVar("Result")

SHARD_SIZE = 1 << 17  # windows: a shard's arrays stay near the processor's cache
RUN_SIZE = 1 << 22  # tokens dealt in one task
_BANDS = 6  # Windows are let go a band of shards at a time, to make room for their counts.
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
        histograms, sizes = (
            np.zeros((2, order, _HIGHEST + 1), np.int64),
            np.zeros((2, order), np.int64),
        )
        return Survey(*histograms, *sizes)

    def add(self, other: "Survey") -> None:
        for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            mine += theirs

    def add_level(self, level: Level, contexts: range, threshold: int) -> None:
        if not contexts:
            return
        index = level.order - 1
        rows = slice(level.of_context(contexts[0]).start, level.of_context(contexts[-1]).stop)
        counts, histograms = level.counts[rows], np.zeros((_HIGHEST + 1) ** 2, np.int64)
        _tally(counts, level.predecessors[rows], histograms)
        by_count = histograms.reshape(_HIGHEST + 1, -1)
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
        out[
            unsigned(min(counts[i], _HIGHEST) * (_HIGHEST + 1) + min(predecessors[i], _HIGHEST))
        ] += 1


@dataclass(frozen=True)
class Shard:
    """Levels from order 2 up that hold whole contexts, and so can be estimated alone."""

    levels: list[Level]
    borrowed: list[int]  # for each level: 1 if an earlier shard owns the first context, else 0


@dataclass(frozen=True)
class StoredShard:
    levels: Parcel[list[PackedLevel]]
    shared: dict[Context, seams.Place]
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
        results = self.workers.map(partial(_on_opened, task, self.order), self.shards)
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


def _on_opened(task: Callable[[Shard], Result], order: int, shard: StoredShard) -> Result:
    return task(shard.open(order))


Run = Parcel[tuple[Ids, Ints]]


def _deal_run(
    depot: Depot, shared: Parcel[tuple[Plan, Ids]], job: tuple[int, list[Piece]]
) -> list[Run]:
    """Some text's windows, for each band of shards."""
    (plan, renumbering), (start, pieces) = shared.get(), job
    windows, offsets = deal_windows([piece.ids(renumbering) for piece in pieces], start, plan)
    width = _band_width(plan)
    bands = (offsets[first : first + width + 1] for first in range(0, len(plan), width))
    return [depot.put((windows[band[0] : band[-1]], band - band[0])) for band in bands]


def _band_width(plan: Plan) -> int:
    return -(-len(plan) // _BANDS)


def _count_shard(
    depot: Depot, vocabulary_size: int, prune: Sequence[int], job: tuple[int, Ints, Sequence[Run]]
) -> tuple[StoredShard, Parcel[dict[Context, Followers]] | None, Survey, Ids]:
    number, cuts, runs = job
    windows = np.concatenate([_rows_of_shard(run, number) for run in runs])
    packed = count_windows(windows, vocabulary_size)
    shared, survey = seams.shared_contexts(packed, cuts), Survey.empty(len(prune))
    parts = seams.own_parts(packed, shared)
    levels = seams.open_levels(packed, shared, parts)
    for context, place in shared.items():
        level, rows = seams.rows_of(levels, context, place)
        parts[context].predecessors[:] = level.predecessors[rows]
    for level in levels:
        ends = {place.is_first for key, place in shared.items() if len(key) == level.order - 1}
        inner = range(True in ends, len(level.first_word) - (False in ends))
        survey.add_level(level, inner, prune[level.order - 1])
    bigram_words = levels[0].word[:0] if shared else levels[0].word
    stored = depot.put(parts) if shared else None
    return StoredShard(depot.put(packed), shared), stored, survey, bigram_words


def _rows_of_shard(run: Run, number: int) -> Ids:
    windows, offsets = run.get()
    rows = windows[offsets[number] : offsets[number + 1]]
    return rows.copy() if run.path else rows  # Close each file before the next is opened.


def _join_word(
    depot: Depot, prune: Sequence[int], parts: list[Parcel[dict[Context, Followers]]]
) -> tuple[dict[Context, Parcel[Followers]], Survey, Ids]:
    whole, survey = seams.join(part.get() for part in parts), Survey.empty(len(prune))
    for context, followers in whole.items():
        survey.add_level(_one_context(len(context) + 1, followers), range(1), prune[len(context)])
    parcels = {context: depot.put(followers) for context, followers in whole.items()}
    return parcels, survey, whole[min(whole, key=len)].word


def _one_context(order: int, followers: Followers) -> Level:
    zeros = np.zeros(len(followers.word), np.int64)
    return Level(
        order, zeros, followers.word, followers.counts, followers.predecessors, zeros, zeros[:1]
    )


def count_ngrams(
    text: TrainingText,
    prune: Sequence[int],
    workers: Workers,
    depot: Depot,
    shard_size: int = SHARD_SIZE,
    run_size: int = RUN_SIZE,
) -> NgramCounts:
    """Count up to the order len(prune)."""
    order, size = len(prune), len(text.vocabulary)
    survey, predecessors, shards = (
        Survey.empty(order),
        np.zeros(size, np.int64),
        list[StoredShard](),
    )

    def gather(results: Iterator[tuple[Any, ...]]) -> Iterator[list[Any]]:
        for *rest, part_of_survey, bigram_words in results:
            survey.add(part_of_survey)
            np.add.at(predecessors, bigram_words, 1)
            yield rest

    if order > 1:
        plan = plan_shards(text, order, min(shard_size, most_windows(size) // 4))
        bands, width = (
            list(zip(*_deal(text, plan, workers, depot, run_size), strict=True)),
            _band_width(plan),
        )
        jobs = ((n % width, plan.cuts[n : n + 2], bands[n // width]) for n in range(len(plan)))
        results, counted = workers.map(partial(_count_shard, depot, size, prune), jobs), []
        for result in track("Counting", gather(results), len(plan)):
            counted.append(result)
            if len(counted) % width == 0 or len(counted) == len(plan):
                depot.release(*bands[(len(counted) - 1) // width])
        shards = [shard for shard, _ in counted]
        cut = [pair for pair in counted if pair[0].shared]
        by_word = [list(group) for _, group in groupby(cut, lambda pair: min(pair[0].shared)[0])]
        all_parts = [[parts for _, parts in group] for group in by_word]
        joined = gather(workers.map(partial(_join_word, depot, prune), all_parts))
        for group, (whole,) in zip(by_word, joined, strict=True):
            _share_out([shard for shard, _ in group], whole)
        depot.release(*(parts for _, parts in cut))
    counts = text.frequencies.copy()
    counts[BOS] = 0
    unigrams = _one_context(1, Followers(np.arange(size, dtype=np.uint32), counts, predecessors))
    survey.add_level(unigrams, range(1), 0)
    return NgramCounts(
        text.vocabulary, text.frequencies, unigrams, shards, survey, prune, workers, depot
    )


def _deal(
    text: TrainingText, plan: Plan, workers: Workers, depot: Depot, size: int
) -> list[list[Run]]:
    starts = offsets_of(np.array([piece.size for piece in text.pieces])).tolist()
    size = min(size, starts[-1] // workers.count + 1)
    groups = groupby(zip(starts, text.pieces, strict=False), lambda pair: pair[0] // size)
    pairs = [list(group) for _, group in groups]
    jobs = [(group[0][0], [piece for _, piece in group]) for group in pairs]
    shared = depot.put((plan, text.renumbering))
    runs = list(track("Sorting", workers.map(partial(_deal_run, depot, shared), jobs), len(jobs)))
    depot.release(shared)
    return runs


def _share_out(shards: Sequence[StoredShard], whole: dict[Context, Parcel[Followers]]) -> None:
    owned: set[Context] = set()
    for shard in shards:
        shard.whole.update((context, whole[context]) for context in shard.shared)
        shard.borrowed.update(len(context) for context in shard.shared if context in owned)
        owned.update(shard.shared)
