"""Set up a mixture: build it without the held-out text, fit its gate, then build it from all.

Each view rewrites the text as it reads it, and hands that to the ordinary counting and estimation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.build.writer import IndexWriter
from tallygram.model.mixture.model import Mixture
from tallygram.model.mixture.views import (
    MAX_VIEW_ORDER,
    STEPS,
    Classes,
    View,
    gate_shape,
    skip_symbol_count,
    skip_symbols,
)
from tallygram.model.stores.flat import FlatStore
from tallygram.runtime.arrays import Floats, Floats32, Ids, Ints
from tallygram.runtime.errors import OptionError, option
from tallygram.runtime.jit import kernel
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import BOS, EOS, MARKERS, Vocabulary
from tallygram.training.corpus import Corpus
from tallygram.training.counting.counts import NgramCounts
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.ascent import proven_gain, to_fit_and_to_check
from tallygram.training.smoothing.class_backoff.exchange import (
    UNCLASSED,
    Graph,
    cluster,
    words_to_cluster,
)
from tallygram.training.smoothing.class_backoff.fitting import (
    Fit,
    held_out_sentences,
    use_instead,
    without,
)
from tallygram.training.smoothing.discounting import (
    FALLBACK_DISCOUNTS,
    Discounting,
    kneser_ney,
    modified_discounts,
)
from tallygram.training.smoothing.estimation import fill_index, plan_index
from tallygram.training.smoothing.method import Composite, Estimate, Evidence, Method, smoothing
from tallygram.training.smoothing.mixture.gate import Examples, Gate
from tallygram.training.text import TrainingText

_BYTES_PER_WORD = 260  # the views' tables, and the unigrams of skips
CLASS_COUNTS = (160, 330, 700)
PASSES = 4
MIN_COUNT = 3  # Rarer words share one class, and so tell what follows an unknown word.
SKIP_ORDER = 4
_LEAST_CLASSES = UNCLASSED + 3


@smoothing(
    "p(w | h) = Σ λᵢ(h) pᵢ(w | h)",
    "Several models, interpolated. In a trained mixture they are class backoff, class models and "
    "skipping models, and a small network sets the weights λ from the history.",
    parameters=("extra_ngrams",),
    fitted=True,
    grid="named",
    is_backoff=False,
)
def mixture(evidence: Evidence) -> Method | Composite:
    counts, plain = evidence.counts, cast(Discounting, kneser_ney.set_up(evidence))
    if counts.prune[0]:
        raise OptionError(
            f"a mixture's words cannot be pruned by {option('prune')}. Use {option('min_count')}."
        )
    if counts.order == 1:
        return use_instead(plain, "Order 1 has no history to weigh a mixture by")
    if (held_out := held_out_sentences(evidence)) is None:
        return use_instead(plain, "There is too little new held-out text to fit a mixture")
    text = evidence.fitting_text
    budget = text.budget.reserving(_BYTES_PER_WORD * len(counts.vocabulary), "This mixture")
    text.depot.shrink(budget.kept)
    whole = replace(evidence, fitting_text=replace(text, budget=budget))

    with without(whole, held_out) as rest:
        fit = Fit.of(rest, plain, held_out)
        method: Method = fit.method if fit else plain
        views = _views_of(rest, clusterings := _cluster_by_tokens(rest.counts))
        gate, gain = _fit_gate(
            counts, _store_of(rest.counts, method, rest is not whole), views, held_out.ids
        )
    if rest is not whole:
        views = []  # They are freed before the next step needs the memory.
        method = fit.on_all(whole, plain) if fit else plain
    if gain is None:
        return use_instead(method, "A mixture shows no gain on held-out text")
    views = views or _views_of(whole, _cluster_by_tokens(counts, clusterings))
    gain += (1 - gain) * fit.method.held_out_gain if fit else 0

    def complete(words: BackoffModel) -> Mixture:
        ngrams = sum(sum(view.store.counts) for view in views)
        settings = {**words.settings, "held_out_gain": round(gain, 4), "view_ngrams": ngrams}
        return Mixture(
            words.vocabulary, words.store, words.tokenizer, settings, views=views, gate=gate
        )

    return Composite(method, complete)


def _fit_gate(
    counts: NgramCounts, words: FlatStore, views: list[View], ids: Ids
) -> tuple[Floats32, float | None]:
    """The gate, and its gain over the word model if that is proven."""
    blank = np.zeros(gate_shape(views, counts.order), np.float32)
    model = Mixture(counts.vocabulary, words, views=views, gate=blank)
    examples = Examples.of(model, ids, counts.depot)
    to_fit, to_check = to_fit_and_to_check(len(examples.ratios))
    gate = Gate(examples, to_fit)
    return gate.as_stored(), proven_gain(gate.log_gains(to_check))


class OrdersApart(Discounting):
    """Kneser-Ney without the interpolation, which is left to the gate."""

    def combine(self, level: Level, kept: Floats, lower: Floats) -> Estimate:
        total = np.maximum(level.sum_by_context(kept), 1e-30)
        return Estimate(level, kept / total.take(level.context), self.leftover(level, kept))


def _store_of(counts: NgramCounts, method: Method, is_last_use: bool = True) -> FlatStore:
    vocabulary, shape = plan_index(counts, method)
    writer = IndexWriter(shape, counts.depot.allocate)
    fill_index(writer, replace(counts, is_last_use=is_last_use), method, len(vocabulary))
    return writer.finish(Workers(1))


def _cluster_by_tokens(counts: NgramCounts, earlier: Sequence[Ints] = ()) -> list[Ints]:
    frequent = 1 + np.flatnonzero(counts.unigrams.counts >= MIN_COUNT).max(initial=len(MARKERS))
    words = min(int(frequent), words_to_cluster(counts.unigrams.predecessors))
    # Few words get fewer classes, or each view would be the word model again.
    scale = min(1, words / (2 * max(CLASS_COUNTS)))
    sizes = [max(_LEAST_CLASSES, classes.max() + 1) for classes in earlier] or [
        _LEAST_CLASSES + int(scale * count) for count in CLASS_COUNTS
    ]
    return cluster(Graph.of(counts, words, by_tokens=True), sizes, PASSES, earlier, counts.workers)


def _views_of(evidence: Evidence, clusterings: Sequence[Ints]) -> list[View]:
    counts, words, views = evidence.counts, evidence.fitting_text.text, []

    def view(text: TrainingText, order: int, classes: Classes | None) -> View:
        own = replace(evidence.fitting_text, text=text).count(counts.prune[:order])
        found = map(modified_discounts, own.survey.adjusted_counts_of_counts)
        method = OrdersApart([each or FALLBACK_DISCOUNTS for each in found], True)
        return View(_store_of(own, method), classes)

    for classes in (_classes(each, counts.unigrams) for each in clusterings):
        frequencies = np.bincount(classes.of_word, words.frequencies).astype(np.int64)
        renumbering = classes.of_word[words.renumbering]
        text = TrainingText(frequencies, _numbers(len(frequencies)), words.pieces, renumbering)
        views.append(view(text, MAX_VIEW_ORDER, classes))
    if counts.order > 2:
        symbols = _numbers(skip_symbol_count(len(words.vocabulary)))
        text = TrainingText.stored(_read_by_skips(words), symbols, counts.depot)
        views.append(view(text, min(SKIP_ORDER, counts.order - 1), None))
        text.release(counts.depot)
    return views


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
    for block in (Corpus.of([ids]) for ids in text.each_piece()):
        out = np.empty(2 * len(block.ids) + 2 * len(block), np.uint32)
        yield out[: _skip(block.ids, block.offsets, symbols, out)]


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
