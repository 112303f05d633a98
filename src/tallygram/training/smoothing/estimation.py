"""Counts and a method in, n-grams for the index writer out, shard by shard."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tallygram.model.build.shared_file import FileRooms, SharedFile
from tallygram.model.build.writer import IndexWriter, OrderWriter, Room, Stretch
from tallygram.model.stores.flat import Shape
from tallygram.model.stores.store import Followers
from tallygram.runtime.arrays import Array, Flags, Floats, offsets_of
from tallygram.runtime.depot import Depot, Parcel
from tallygram.runtime.logarithms import log10_of
from tallygram.text.vocabulary import BOS, EOS, MARKERS, Vocabulary
from tallygram.training.counting.counts import NgramCounts, Shard
from tallygram.training.smoothing.method import Estimate, Method, unigram_probabilities

NEVER = -99.0  # ARPA's log10 probability for <s>, which is never predicted

_Estimator = Callable[[Shard], list[Stretch]]


def _has_node(counts: Array, words: Array, order: int, prune: Sequence[int]) -> Flags:
    """Whether n-grams are frequent enough to have a follower that survives pruning.

    An n-gram's own shard knows that from its count, and its followers' from the sum of theirs.
    """
    if order == len(prune):
        return np.zeros(len(words), bool)
    return (counts > prune[order]) & (words != EOS)


def _stretch(estimate: Estimate, borrowed: int, prune: Sequence[int]) -> Stretch:
    """The surviving n-grams of the contexts that a shard owns."""
    level, offsets = estimate.level, estimate.level.offsets[borrowed:]
    rows: Array | slice = slice(offsets[0], None)
    backoffs, offsets = estimate.backoffs[borrowed:], offsets - offsets[0]
    if threshold := prune[level.order - 1]:
        own = level.counts[rows]
        has_node = np.diff(offsets_of(own)[offsets]) > threshold
        sizes = np.diff(offsets_of(own > threshold)[offsets])
        rows = np.flatnonzero(own > threshold) + len(level) - len(own)
        backoffs, offsets = backoffs[has_node], offsets_of(sizes[has_node])
    words, counts, probabilities = (
        level.word[rows],
        level.counts[rows],
        estimate.probabilities[rows],
    )
    followers = Followers(
        offsets, words, np.minimum(log10_of(probabilities), 0), log10_of(backoffs)
    )
    return Stretch.of(followers, _has_node(counts, words, level.order, prune))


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
    """`size` is the number of words that survive."""
    unigrams, words = unigram_probabilities(counts, method, size), np.arange(size, dtype=np.uint32)
    log10 = np.minimum(log10_of(unigrams[:size]), 0)
    log10[BOS] = NEVER
    followers = Followers(np.array([0, size]), words, log10, np.zeros(1, np.float32))
    has_node = _has_node(counts.frequencies[:size], words, 1, counts.prune)
    writer.orders[0].add(Stretch.of(followers, has_node))
    shared = counts.depot.put((method, unigrams))
    estimate = partial(_estimate_shard, shared, counts.prune)
    # Counting told each shard's size, unless the method lists n-grams that were never seen.
    if method.extra_bigrams:
        for stretches in counts.map("Estimating", estimate):
            for order, stretch in zip(writer.orders[1:], stretches, strict=True):
                order.add(stretch)
    else:
        _fill_rooms(writer, counts, estimate)
    counts.depot.release(shared)


def _fill_rooms(writer: IndexWriter, counts: NgramCounts, estimate: _Estimator) -> None:
    """Workers write their own stretches wherever they can reach the model."""
    rooms = [
        list(map(OrderWriter.reserve, writer.orders[1:], *shard.survivors.T.tolist()))
        for shard in counts.shards
    ]
    if counts.workers.client is None:
        deque(counts.map_with("Estimating", partial(_into_memory, estimate), rooms), maxlen=0)
    elif writer.file is None:
        for own, stretches in zip(rooms, counts.map("Estimating", estimate), strict=True):
            _fill(own, stretches)
    else:
        file, written = SharedFile(*writer.file), []
        file.hand_over()
        task, places = partial(_into_file, estimate, counts.depot), map(file.rooms, rooms)
        results = counts.map_with("Estimating", task, places, has_small_results=True)
        for own, result in zip(rooms, results, strict=True):
            if isinstance(result, int):
                written.append((own, result))
            else:
                _fill(own, result.get())
                counts.depot.release(result)
        file.take_back(written)


def _fill(rooms: Sequence[Room], stretches: Sequence[Stretch]) -> None:
    for room, stretch in zip(rooms, stretches, strict=True):
        room.fill(stretch)


def _into_memory(estimate: _Estimator, shard: Shard, rooms: Sequence[Room]) -> None:
    _fill(rooms, estimate(shard))


def _into_file(
    estimate: _Estimator, depot: Depot, shard: Shard, rooms: FileRooms
) -> int | Parcel[list[Stretch]]:
    """A digest of what was written, or else the stretches."""
    digest = rooms.fill(stretches := estimate(shard))
    return depot.put(stretches) if digest is None else digest
