"""Count a whole text: deal it into shards, count each, and join the contexts that they share."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Ids, Ints
from tallygram.runtime.budget import Budget
from tallygram.runtime.depot import Depot, Parcel
from tallygram.runtime.progress import track
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import BOS
from tallygram.training.counting import seams
from tallygram.training.counting.counts import NgramCounts, StoredShard
from tallygram.training.counting.grouping import count_windows, most_windows
from tallygram.training.counting.seams import Context, Followers
from tallygram.training.counting.shards import Run, deal_text, plan_shards, windows_of_shard
from tallygram.training.counting.survey import Survey
from tallygram.training.text import TrainingText

SHARD_SIZE = 1 << 17  # windows: a shard's arrays stay near the processor's cache
RUN_SIZE = 1 << 22  # tokens dealt in one task


def _count_shard(
    depot: Depot, vocabulary_size: int, prune: Sequence[int], job: tuple[int, Ints, Sequence[Run]]
) -> tuple[StoredShard, Parcel[dict[Context, Followers]] | None, Survey, Ids]:
    number, cuts, runs = job
    packed = count_windows(windows_of_shard(runs, number), vocabulary_size)
    shared, survey = seams.shared_contexts(packed, cuts), Survey.empty(len(prune))
    parts = seams.own_parts(packed, shared)
    levels = seams.open_levels(packed, shared, parts)
    for context, place in shared.items():
        level, rows = seams.rows_of(levels, context, place)
        parts[context].predecessors[:] = level.predecessors[rows]
    for level in levels:
        head, tail = seams.shared_ends(shared, level.order)
        inner = range(bool(head), len(level.first_word) - bool(tail))
        survey.add_level(level, inner, prune[level.order - 1])
    bigram_words = levels[0].word[:0] if shared else levels[0].word
    stored = depot.put(parts) if shared else None
    return StoredShard(depot.put(packed), shared), stored, survey, bigram_words


def _join_word(
    depot: Depot, prune: Sequence[int], parts: list[Parcel[dict[Context, Followers]]]
) -> tuple[dict[Context, Parcel[Followers]], Survey, Ids]:
    whole, survey = seams.join(part.get() for part in parts), Survey.empty(len(prune))
    for context, followers in whole.items():
        survey.add_level(followers.as_level(len(context) + 1), range(1), prune[len(context)])
    parcels = {context: depot.put(followers) for context, followers in whole.items()}
    return parcels, survey, whole[min(whole, key=len)].word


def count_ngrams(
    text: TrainingText,
    prune: Sequence[int],
    workers: Workers,
    depot: Depot,
    budget: Budget,
) -> NgramCounts:
    """Count up to the order len(prune)."""
    order, size = len(prune), len(text.vocabulary)
    survey, predecessors = Survey.empty(order), np.zeros(size, np.int64)
    shards: list[StoredShard] = []

    def gather(results: Iterator[tuple[Any, ...]]) -> Iterator[list[Any]]:
        for *rest, part_of_survey, bigram_words in results:
            survey.add(part_of_survey)
            np.add.at(predecessors, bigram_words, 1)
            yield rest

    if order > 1:
        shard_size = min(SHARD_SIZE, budget.shard_size(workers, order), most_windows(size) // 4)
        # Each shard reads from every run, so a large text needs large runs.
        run_size = max(RUN_SIZE, int(text.frequencies.sum()) // 64)
        run_size = min(run_size, budget.per_worker(workers) // (8 * order + 16))
        plan = plan_shards(text, order, shard_size)
        bands, width = deal_text(text, plan, workers, depot, run_size), plan.band_width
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
    unigrams = Followers(np.arange(size, dtype=np.uint32), counts, predecessors).as_level(1)
    survey.add_level(unigrams, range(1), 0)
    return NgramCounts(
        text.vocabulary, text.frequencies, unigrams, shards, survey, prune, workers, depot
    )


def _share_out(shards: Sequence[StoredShard], whole: dict[Context, Parcel[Followers]]) -> None:
    owned: set[Context] = set()
    for shard in shards:
        shard.whole.update((context, whole[context]) for context in shard.shared)
        shard.borrowed.update(len(context) for context in shard.shared if context in owned)
        owned.update(shard.shared)
