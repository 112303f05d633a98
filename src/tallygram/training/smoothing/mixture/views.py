"""Rewrite a text as each view reads it, and hand that to the ordinary counting and estimation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from tallygram.model.build.writer import IndexWriter
from tallygram.model.mixture.views import (
    MAX_VIEW_ORDER,
    STEPS,
    Classes,
    View,
    skip_symbol_count,
    skip_symbols,
)
from tallygram.model.stores.flat import FlatStore
from tallygram.runtime.arrays import Floats, Ids, Ints
from tallygram.runtime.depot import Parcel
from tallygram.runtime.jit import kernel
from tallygram.runtime.progress import track
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import BOS, EOS, MARKERS, Vocabulary
from tallygram.training.corpus import Corpus
from tallygram.training.counting.counter import count_ngrams
from tallygram.training.counting.counts import NgramCounts
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.class_backoff.exchange import (
    UNCLASSED,
    Graph,
    cluster,
    words_to_cluster,
)
from tallygram.training.smoothing.class_backoff.remainder import Remainder
from tallygram.training.smoothing.discounting import (
    FALLBACK_DISCOUNTS,
    Discounting,
    modified_discounts,
)
from tallygram.training.smoothing.estimation import fill_index, plan_index
from tallygram.training.smoothing.held_out import FittingText
from tallygram.training.smoothing.method import Estimate, Method
from tallygram.training.text import Piece, TrainingText

CLASS_COUNTS = (160, 330, 700)
PASSES = 4
MIN_COUNT = 3  # Rarer words share one class, and so tell what follows an unknown word.
SKIP_ORDER = 4
_LEAST_CLASSES = UNCLASSED + 3


class OrdersApart(Discounting):
    """Kneser-Ney without the interpolation, which is left to the gate."""

    def combine(self, level: Level, kept: Floats, lower: Floats) -> Estimate:
        total = np.maximum(level.sum_by_context(kept), 1e-30)
        return Estimate(level, kept / total.take(level.context), self.leftover(level, kept))


@dataclass(frozen=True)
class CountedText:
    """A text and its counts. `text` also has the means to count others."""

    text: FittingText
    counts: NgramCounts

    @staticmethod
    def of(text: FittingText, prune: Sequence[int]) -> "CountedText":
        counts = count_ngrams(text.text, prune, text.workers, text.depot, text.budget)
        return CountedText(text, counts)

    def store(self, method: Method, is_last_use: bool = True) -> FlatStore:
        counts = replace(self.counts, is_last_use=is_last_use)
        vocabulary, shape = plan_index(counts, method)
        writer = IndexWriter(shape, counts.depot.allocate)
        fill_index(writer, counts, method, len(vocabulary))
        return writer.finish(Workers(1))

    def rewritten(self, pieces: Iterable[Ids], vocabulary: Vocabulary) -> TrainingText:
        same = np.arange(len(vocabulary), dtype=np.uint32)
        translation, kept = self.text.depot.put(same), []
        frequencies = np.zeros(len(same), np.int64)
        for ids in filter(len, pieces):
            np.add.at(frequencies, ids, 1)
            kept.append(Piece(self.text.depot.put(ids), translation, len(ids)))
        return TrainingText(frequencies, vocabulary, kept, same)

    def release(self, text: TrainingText) -> None:
        """One that was `rewritten`."""
        parcels: list[Parcel[Ids]] = [piece.own_ids for piece in text.pieces]
        self.text.depot.release(*parcels, text.pieces[0].translation)

    def without(self, held_out: Corpus) -> TrainingText:
        unwanted, whole = held_out.fingerprints(), self.text.text
        parts = (Corpus.of([ids]) for ids in whole.each_piece())
        kept = (part.select(~np.isin(part.fingerprints(), unwanted)).ids for part in parts)
        return self.rewritten(kept, whole.vocabulary)

    def clusterings(self, earlier: Sequence[Ints] = ()) -> list[Ints]:
        """Given the `earlier` ones of most of the same text, one pass updates them."""
        unigrams = self.counts.unigrams
        frequent = 1 + np.flatnonzero(unigrams.counts >= MIN_COUNT).max(initial=len(MARKERS))
        words = min(int(frequent), words_to_cluster(unigrams.predecessors))
        graph = Graph.of(Remainder.whole(self.counts), words, by_tokens=True)
        # Few words get fewer classes, or each view would be the word model again.
        scale = min(1, words / (2 * max(CLASS_COUNTS)))

        def one(k: int) -> Ints:
            if earlier:
                start = earlier[k].take(np.arange(words + 1), mode="clip")
                return cluster(graph, max(_LEAST_CLASSES, start.max() + 1), 1, start)
            return cluster(graph, _LEAST_CLASSES + int(scale * CLASS_COUNTS[k]), PASSES)

        results = Workers(min(2, self.text.workers.count)).map(one, range(len(CLASS_COUNTS))[::-1])
        return list(track("Clustering", results, len(CLASS_COUNTS)))[::-1]

    def views(self, clusterings: Sequence[Ints]) -> list[View]:
        views = [self._by_classes(_classes(each, self.counts.unigrams)) for each in clusterings]
        return [*views, self._by_skips()] if self.counts.order > 2 else views

    def _store_of(self, text: TrainingText, order: int) -> FlatStore:
        counted = CountedText.of(replace(self.text, text=text), self.counts.prune[:order])
        found = map(modified_discounts, counted.counts.survey.adjusted_counts_of_counts)
        return counted.store(OrdersApart([each or FALLBACK_DISCOUNTS for each in found], True))

    def _by_classes(self, classes: Classes) -> View:
        words, of_word = self.text.text, classes.of_word
        frequencies = np.bincount(of_word, words.frequencies).astype(np.int64)
        numbers = _numbers(len(frequencies))
        text = TrainingText(frequencies, numbers, words.pieces, of_word[words.renumbering])
        return View(self._store_of(text, MAX_VIEW_ORDER), classes)

    def _by_skips(self) -> View:
        words = self.text.text
        numbers = _numbers(skip_symbol_count(len(words.vocabulary)))
        text = self.rewritten(_read_by_skips(words), numbers)
        store = self._store_of(text, min(SKIP_ORDER, self.counts.order - 1))
        self.release(text)
        return View(store, None)


def _numbers(count: int) -> Vocabulary:
    """Symbols have no spelling, and the engine asks only how many they are."""
    return cast(Vocabulary, range(count))


def _classes(clustering: Ints, unigrams: Level) -> Classes:
    """Within its class, a word's share goes by its count, a little discounted."""
    of_word = clustering.take(np.arange(len(unigrams)), mode="clip").astype(np.uint32)
    of_word[unigrams.counts < MIN_COUNT] = UNCLASSED
    of_word[[BOS, EOS]] = BOS, EOS
    kept = np.maximum(unigrams.counts - 0.5, 0.25)
    return Classes(of_word, (kept / np.bincount(of_word, kept)[of_word]).astype(np.float32))


def _read_by_skips(text: TrainingText) -> Iterator[Ids]:
    symbols = np.stack([skip_symbols(len(text.vocabulary), step) for step in STEPS])
    for part in (Corpus.of([ids]) for ids in text.each_piece()):
        out = np.empty(2 * len(part.ids) + 2 * len(part), np.uint32)
        yield out[: _skip(part.ids, part.offsets, symbols, out)]


@kernel
def _skip(ids: Ids, offsets: Ints, symbols: Ids, out: Ids) -> int:
    """Write three sentences for each. Between them, they have each word once with each step."""
    size = 0
    for sentence in range(len(offsets) - 1):
        for first, step in ((1, 1), (1, 2), (2, 2)):
            place, out[size], size = offsets[sentence] + first, BOS, size + 1
            while place < offsets[sentence + 1] - 1:
                out[size], size = symbols[step - 1, ids[place]], size + 1
                step = 3 - step
                place += step
            out[size], size = EOS, size + 1
    return size
