"""Counts and a method in, n-grams for the index writer out, shard by shard."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tallygram.model.build.writer import Extent, IndexWriter, Stretch
from tallygram.model.stores.flat import Shape
from tallygram.runtime.arrays import Array, Flags, Floats, Floats32, Ids, offsets_of
from tallygram.runtime.depot import Depot, Parcel
from tallygram.text.vocabulary import BOS, EOS, MARKERS, Vocabulary
from tallygram.training.counting.counts import NgramCounts, Shard
from tallygram.training.smoothing.method import Estimate, Method, unigram_probabilities

NEVER = -99.0  # ARPA's log10 probability for <s>, which is never predicted


def _log10(values: Floats) -> Floats32:
    with np.errstate(divide="ignore"):
        return np.log10(values).astype(np.float32)


def _has_node(counts: Array, words: Array, order: int, prune: Sequence[int]) -> Flags:
    """Whether n-grams are frequent enough to have a follower that survives pruning.

    Two shards must agree on this. The n-gram's own shard goes by its count. The shard that holds
    its followers goes by the sum of their counts, which is the same number.
    """
    if order == len(prune):
        return np.zeros(len(words), bool)
    return (counts > prune[order]) & (words != EOS)


def _stretch(estimate: Estimate, borrowed: int, prune: Sequence[int]) -> Stretch:
    """The surviving n-grams of the contexts that a shard owns."""
    level, offsets = estimate.level, estimate.level.offsets[borrowed:]
    rows: Array | slice = slice(offsets[0], None)
    backoffs, offsets = estimate.backoffs[borrowed:], offsets - offsets[0]
    threshold = prune[level.order - 1]
    if (survivors := level.survivors(threshold)) is not None:
        own = survivors[rows]
        survives = np.diff(offsets_of(level.counts[rows])[offsets]) > threshold
        sizes = np.diff(offsets_of(own)[offsets])
        rows = np.flatnonzero(own) + len(level) - len(own)
        backoffs, offsets = backoffs[survives], offsets_of(sizes[survives])
    words, log10 = level.word[rows], np.minimum(_log10(estimate.probabilities[rows]), 0)
    has_node = _has_node(level.counts[rows], words, level.order, prune)
    return Stretch.of(offsets, words, log10, has_node, _log10(backoffs))


def _estimate_shard(
    shared: Parcel[tuple[Method, Floats]], prune: Sequence[int], shard: Shard
) -> list[Stretch]:
    method, unigrams = shared.get()
    estimates = method.estimate_shard(shard.levels, unigrams, prune)
    return [_stretch(*pair, prune) for pair in zip(estimates, shard.borrowed, strict=True)]


def plan_index(counts: NgramCounts, method: Method) -> tuple[Vocabulary, Shape]:
    """The words that survive, and how many n-grams and nodes will."""
    vocabulary, survey, prune = counts.vocabulary, counts.survey, counts.prune
    if prune[0]:  # Words are sorted by frequency, so the pruned ones are the last.
        frequent = np.flatnonzero(counts.frequencies[len(MARKERS) :] > prune[0])
        vocabulary = vocabulary.select(frequent + len(MARKERS))
    ngrams = [len(vocabulary), *survey.ngrams[1:].tolist()]
    if method.extra_bigrams:
        ngrams[1] += method.extra_bigrams
    return vocabulary, Shape(ngrams, [*survey.contexts[1:].tolist(), 0])


def fill_index(writer: IndexWriter, counts: NgramCounts, method: Method, size: int) -> None:
    """Estimate every n-gram into the writer. `size` is the number of words that survive."""
    unigrams, words = unigram_probabilities(counts, method, size), np.arange(size, dtype=np.uint32)
    log10 = np.minimum(_log10(unigrams[:size]), 0)
    log10[BOS] = NEVER
    has_node = _has_node(counts.frequencies[:size], words, 1, counts.prune)
    writer.add(0, Stretch.of(np.array([0, size]), words, log10, has_node, np.zeros(1, np.float32)))

    shared = counts.depot.put((method, unigrams))
    estimate = partial(_estimate_shard, shared, counts.prune)
    if method.extra_bigrams:  # Then a shard's size is not known until it has been estimated.
        for stretches in counts.map("Estimating", estimate):
            for n, stretch in enumerate(stretches, 1):
                writer.add(n, stretch)
    else:
        extents = [
            list(map(writer.reserve, range(1, counts.order), *shard.survivors.T.tolist()))
            for shard in counts.shards
        ]
        reach = writer.file.cells if counts.workers.client is not None else lambda: writer.cells
        task = partial(_fill_or_send, estimate, reach, counts.depot)
        parcels = counts.map("Estimating", task, extents, has_small_results=True)
        for own, parcel in zip(extents, parcels, strict=True):
            if parcel:
                _fill(writer.cells, own, parcel.get())
                counts.depot.release(parcel)
    counts.depot.release(shared)


def _fill_or_send(
    estimate: Callable[[Shard], list[Stretch]], reach: Callable[[], Ids | None], depot: Depot,
    shard: Shard, extents: list[Extent],
) -> Parcel[list[Stretch]] | None:  # fmt: skip
    """A worker that can reach the model's cells fills them itself. Any other sends a parcel."""
    if (cells := reach()) is None:
        return depot.put(estimate(shard))
    _fill(cells, extents, estimate(shard))
    return None


def _fill(cells: Ids, extents: list[Extent], stretches: list[Stretch]) -> None:
    for extent, stretch in zip(extents, stretches, strict=True):
        extent.fill(cells, stretch)
