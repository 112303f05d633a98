"""Count a whole text: deal it into shards, count each, and join the contexts that they share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tallygram.runtime.arrays import Ids, Ints
from tallygram.runtime.budget import Budget
from tallygram.runtime.depot import Depot, Parcel
from tallygram.runtime.progress import track
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import BOS
from tallygram.training.counting import seams
from tallygram.training.counting.counts import NgramCounts, StoredShard, Survey
from tallygram.training.counting.grouping import PackedLevel, count_windows, most_windows
from tallygram.training.counting.seams import Context, Followers
from tallygram.training.counting.shards import (
    Run,
    ShardPlan,
    deal_text,
    plan_shards,
    windows_of_shards,
)
from tallygram.training.counting.tables import CountedText, OnlyShard
from tallygram.training.text import TrainingText

SHARD_SIZE = 1 << 18  # windows: a shard's arrays stay in the processor's last cache
_FEWEST_SHARDS = 16  # so that all threads have work, unless shards would be very small
RUN_SIZE = 1 << 20  # tokens dealt in one task: few enough for the heap to reuse their memory
# Each shard reads from every run, and holds all the followers of a word that is cut. So that
# neither cost outgrows the text, a large text has larger shards and runs.
_MOST_SHARDS, _MOST_RUNS = 4096, 64
_SHARDS_READ_TOGETHER = 8  # from runs on disk


class _Counted(NamedTuple):
    """What counting a shard gives. Its shared contexts are not in the survey or the words."""

    shard: StoredShard
    followers: Parcel[dict[Context, Followers]] | None  # its own, of the shared contexts
    survey: Survey
    bigram_words: Ids  # the last word of each bigram, which gives unigrams their predecessors


_Joined = dict[Context, tuple[Parcel[Followers], Ints]]  # whole contexts, and their survivors


def _count_shards(
    depot: Depot, vocabulary_size: int, prune: Sequence[int], job: tuple[range, Ints, Sequence[Run]]
) -> list[_Counted]:
    """Count neighbouring shards, given their numbers in their band, their cuts and its runs."""
    numbers, cuts, runs = job
    return [
        _stored(depot, count_windows(windows, vocabulary_size), cuts[n : n + 2], prune)
        for n, windows in enumerate(windows_of_shards(runs, numbers))
    ]


def _stored(depot: Depot, packed: list[PackedLevel], cuts: Ints, prune: Sequence[int]) -> _Counted:
    shared, survey = seams.shared_contexts(packed, cuts), Survey.empty(len(prune))
    followers = seams.own_followers(packed, shared)
    levels, predecessors = seams.open_levels(packed, shared, followers)
    for context, own in followers.items():
        own.predecessors[:] = predecessors[context]
    for level in levels:
        first, last = seams.shared_ends(shared, level.order)
        unshared = range(bool(first), len(level.first_word) - bool(last))
        survey.add_level(level, unshared, prune[level.order - 1])
    shard = StoredShard(depot.put(packed), shared, survey.survivors)
    if shared:  # Then the shard has the bigrams of only one word, and that context is shared.
        return _Counted(shard, depot.put(followers), survey, levels[0].word[:0])
    return _Counted(shard, None, survey, levels[0].word)


def _join_word(
    depot: Depot, prune: Sequence[int], parcels: list[Parcel[dict[Context, Followers]]]
) -> tuple[_Joined, Survey, Ids]:
    """Join the shards of one word. Also returns the survey and bigram words that they left out."""
    whole, survey, joined = seams.join(map(Parcel.get, parcels)), Survey.empty(len(prune)), {}
    for context, followers in whole.items():
        before = survey.survivors
        survey.add_level(followers.as_level(len(context) + 1), range(1), prune[len(context)])
        joined[context] = depot.put(followers), survey.survivors - before
    return joined, survey, whole[min(whole, key=len)].word


def _neighbours(
    plan: ShardPlan, bands: Sequence[Sequence[Run]], most: int
) -> Iterator[tuple[range, Ints, Sequence[Run]]]:
    for band, start in zip(bands, range(0, len(plan), plan.band_width), strict=True):
        count = min(plan.band_width, len(plan) - start)
        step = most if any(run.path for run in band) else 1
        for n in range(0, count, step):
            yield range(n, min(n + step, count)), plan.cuts[start + n :][: step + 1], band


def _count_each_shard(
    text: TrainingText, prune: Sequence[int], workers: Workers, depot: Depot, budget: Budget
) -> Iterator[_Counted]:
    order, words, tokens = len(prune), len(text.vocabulary), int(text.frequencies.sum())
    affordable = budget.shard_size(workers, order)
    wanted = max(tokens // _FEWEST_SHARDS, SHARD_SIZE // 4, 1)
    wanted = max(min(wanted, SHARD_SIZE), tokens // _MOST_SHARDS)
    shard_size = min(wanted, affordable, most_windows(words) // 4)
    run_size = max(RUN_SIZE, tokens // _MOST_RUNS)
    run_size = min(run_size, budget.per_worker(workers) // (8 * order + 16))
    plan = plan_shards(text, order, shard_size)
    bands = deal_text(text, plan, workers, depot, run_size)

    # A shard's windows take far less memory while they wait than while they are counted.
    together = min(
        workers.bundle_for(len(plan)), _SHARDS_READ_TOGETHER, 4 * affordable // shard_size
    )
    results = workers.map(
        partial(_count_shards, depot, words, prune), _neighbours(plan, bands, together)
    )
    for n, counted in enumerate(track("Counting", chain.from_iterable(results), len(plan))):
        if (n + 1) % plan.band_width == 0 or n + 1 == len(plan):
            depot.release(*bands[n // plan.band_width])
        yield counted


def _count_tables(
    text: CountedText, prune: Sequence[int], workers: Workers, depot: Depot, budget: Budget
) -> Iterator[_Counted]:
    levels, survey = text.levels(), Survey.empty(len(prune))
    for level in levels:
        survey.add_level(level, range(len(level.first_word)), prune[level.order - 1])
    shard = OnlyShard(depot.put(levels), {}, survey.survivors)  # type: ignore[arg-type]
    # As in the higher orders, every word that was seen had a predecessor.
    unpreceded = np.setdiff1d(np.flatnonzero(text.frequencies), np.append(levels[0].word, BOS))
    yield _Counted(shard, None, survey, np.append(levels[0].word, unpreceded))


def count_ngrams(
    text: TrainingText, prune: Sequence[int], workers: Workers, depot: Depot, budget: Budget
) -> NgramCounts:
    """Count up to the order len(prune)."""
    survey, predecessors = Survey.empty(len(prune)), np.zeros(len(text.vocabulary), np.int64)
    shards, by_cut_word = [], defaultdict[int, list[Any]](list)
    count = _count_tables if isinstance(text, CountedText) else _count_each_shard
    results = count(text, prune, workers, depot, budget) if len(prune) > 1 else ()  # type: ignore[arg-type]
    for shard, followers, own_survey, bigram_words in results:
        survey.add(own_survey)
        np.add.at(predecessors, bigram_words, 1)
        shards.append(shard)
        if shard.shared:
            by_cut_word[min(shard.shared)[0]].append((shard, followers))

    groups = list(by_cut_word.values())
    parcels = [[followers for _, followers in group] for group in groups]
    joins = workers.map(partial(_join_word, depot, prune), parcels, workers.bundle_for(len(groups)))
    for group, (joined, own_survey, bigram_words) in zip(groups, joins, strict=True):
        survey.add(own_survey)
        np.add.at(predecessors, bigram_words, 1)
        _share_out([shard for shard, _ in group], joined)
    depot.release(*chain(*parcels))

    counts = text.frequencies.copy()
    counts[BOS] = 0
    unigrams = Followers(np.arange(len(counts), dtype=np.uint32), counts, predecessors).as_level(1)
    survey.add_level(unigrams, range(1), 0)
    return NgramCounts(
        text.vocabulary, text.frequencies, unigrams, shards, survey, prune, workers, depot
    )


def _share_out(shards: Sequence[StoredShard], joined: _Joined) -> None:
    """Give each shard its whole contexts. The first shard that has a context owns it."""
    owned: set[Context] = set()
    for shard in shards:
        for context in shard.shared:
            shard.whole[context], survivors = joined[context]
            if context in owned:
                shard.borrowed.add(len(context))
            else:
                shard.survivors[:] += survivors
        owned.update(shard.shared)
