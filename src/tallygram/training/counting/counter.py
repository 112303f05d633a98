"""Count a whole text: deal it into shards, count each, and join the contexts that they share."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, groupby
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
from tallygram.training.counting.grouping import PackedLevel, count_windows, most_windows
from tallygram.training.counting.seams import Context, Followers
from tallygram.training.counting.shards import Plan, Run, deal_text, plan_shards, windows_of_shards
from tallygram.training.counting.survey import Survey
from tallygram.training.text import TrainingText

SHARD_SIZE = 1 << 18  # windows: a shard's arrays stay in the processor's last cache
_FEWEST_SHARDS = 16  # for threads to share, unless they would be under a quarter of that size
RUN_SIZE = 1 << 20  # tokens dealt in one task: their windows fit in pages that the heap reuses
# Each shard reads from every run, and holds all the followers of a word that is cut. So that
# neither cost outgrows the text, a large text has larger shards and runs.
_MOST_SHARDS, _MOST_RUNS = 4096, 64
_SHARDS_READ_TOGETHER = 8  # from runs on disk


_Joined = tuple[Parcel[Followers], Ints]  # a whole context, and its survivors
_Counted = tuple[StoredShard, Parcel[dict[Context, Followers]] | None, Survey, Ids]


def _count_shards(
    depot: Depot, vocabulary_size: int, prune: Sequence[int], job: tuple[range, Ints, Sequence[Run]]
) -> list[_Counted]:
    """Neighbours in a band, given their numbers in it and their cuts."""
    numbers, cuts, runs = job
    return [
        _stored(depot, count_windows(windows, vocabulary_size), cuts[n : n + 2], prune)
        for n, windows in enumerate(windows_of_shards(runs, numbers))
    ]


def _stored(depot: Depot, packed: list[PackedLevel], cuts: Ints, prune: Sequence[int]) -> _Counted:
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
    return StoredShard(depot.put(packed), shared, survey.survivors), stored, survey, bigram_words


def _join_word(
    depot: Depot, prune: Sequence[int], parts: list[Parcel[dict[Context, Followers]]]
) -> tuple[dict[Context, _Joined], Survey, Ids]:
    whole, survey = seams.join(part.get() for part in parts), Survey.empty(len(prune))
    joined = {}
    for context, followers in whole.items():
        before = survey.survivors
        survey.add_level(followers.as_level(len(context) + 1), range(1), prune[len(context)])
        joined[context] = depot.put(followers), survey.survivors - before
    return joined, survey, whole[min(whole, key=len)].word


def _neighbours(
    plan: Plan, bands: Sequence[Sequence[Run]], most: int
) -> Iterator[tuple[range, Ints, Sequence[Run]]]:
    for band, start in zip(bands, range(0, len(plan), plan.band_width), strict=True):
        count = min(plan.band_width, len(plan) - start)
        step = most if any(run.path for run in band) else 1
        for n in range(0, count, step):
            yield range(n, min(n + step, count)), plan.cuts[start + n :][: step + 1], band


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
        tokens, room = int(text.frequencies.sum()), budget.shard_size(workers, order)
        wanted = max(tokens // _FEWEST_SHARDS, SHARD_SIZE // 4, 1)
        wanted = max(min(wanted, SHARD_SIZE), tokens // _MOST_SHARDS)
        shard_size = min(wanted, room, most_windows(size) // 4)
        run_size = max(RUN_SIZE, tokens // _MOST_RUNS)
        run_size = min(run_size, budget.per_worker(workers) // (8 * order + 16))
        plan = plan_shards(text, order, shard_size)
        bands, width = deal_text(text, plan, workers, depot, run_size), plan.band_width
        # Waiting windows take a small part of what a shard takes while it is counted.
        together = min(workers.bundle_for(len(plan)), _SHARDS_READ_TOGETHER, 4 * room // shard_size)
        jobs, counted = _neighbours(plan, bands, together), []
        results = chain.from_iterable(workers.map(partial(_count_shards, depot, size, prune), jobs))
        for result in track("Counting", gather(results), len(plan)):
            counted.append(result)
            if len(counted) % width == 0 or len(counted) == len(plan):
                depot.release(*bands[(len(counted) - 1) // width])
        shards = [shard for shard, _ in counted]
        cut = [pair for pair in counted if pair[0].shared]
        by_word = [list(group) for _, group in groupby(cut, lambda pair: min(pair[0].shared)[0])]
        all_parts = [[parts for _, parts in group] for group in by_word]
        bundle = workers.bundle_for(len(all_parts))
        joined = gather(workers.map(partial(_join_word, depot, prune), all_parts, bundle))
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


def _share_out(shards: Sequence[StoredShard], joined: dict[Context, _Joined]) -> None:
    owned: set[Context] = set()
    for shard in shards:
        for context in shard.shared:
            shard.whole[context], survivors = joined[context]
            if context in owned:
                shard.borrowed.add(len(context))
            else:
                shard.survivors[:] += survivors
        owned.update(shard.shared)
