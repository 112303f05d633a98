"""The assignment's figures and the comparable ones, in float64 from counts."""

from functools import cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from tallygram.comparison.grid import Grid
from tallygram.comparison.measuring import measure
from tallygram.lab.wording import FORMULAS
from tallygram.rows.table import Table
from tallygram.runtime.arrays import Array, Floats, Ids, offsets_of
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.sorting import sorted_keys
from tallygram.tasks.evaluation import perplexity_of
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import BOS, EOS
from tallygram.training.corpus import Corpus


class Preprocessing(NamedTuple):
    """The part of `Conventions` that decides the tokens. The defaults are the assignment's own."""

    cleaning: str = ""
    splits_at_spaces: bool = False
    keeps_case: bool = False


class Conventions(NamedTuple):
    """One way to do the assignment. The defaults are the assignment's own."""

    model: str  # "unigram" or "bigram"
    cleaning: str = ""  # one of `preprocessing.CLEANINGS`, if it is not the assignment's
    splits_at_spaces: bool = False
    keeps_case: bool = False
    markers: int | None = None  # how many a sentence has: 2, 1 or 0
    counts_unpredicted: int = 0  # how many more markers a unigram counts than it predicts
    adds_unigrams: bool = False  # A bigram's sentence is scored by the unigram model as well.
    starts_with_unigram: bool = False  # A bigram without markers scores the first word that way.
    added_to_v: int | None = None  # by default, one for each marker that is predicted
    has_test_words_in_v: bool = False
    adds_v_after_unknown: bool = False
    drops_empty_sentences: bool = False  # from training
    has_trailing_sentences: bool = False  # It scores empty ones, also after a line's last __eou__.
    added_to_length: int | None = None  # By default the length is the number of factors.
    base_error: float = 1.0  # what a logarithm and a power of different bases do to the exponent
    is_whole_text: bool = False

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(self.cleaning, self.splits_at_spaces, self.keeps_case)


class Events:
    """For each predicted token of a test, </s> included, its counts in a training text.

    `train_trailing` and `test_trailing` count each text's lines that end in __eou__. Some solutions
    take what follows that for an empty sentence.
    """

    def __init__(
        self, train: Ids, test: Corpus, train_trailing: int = 0, test_trailing: int = 0
    ) -> None:
        has_words = np.diff(test.offsets) > 2  # Without words there is no perplexity.
        test = test.select(has_words)
        self.empty_test_sentences = int((~has_words).sum()) + test_trailing
        self.train_trailing = train_trailing
        frequencies = np.bincount(train, minlength=test.ids.max(initial=0) + 1)
        self.train_sentences = int(frequencies[BOS])
        self.train_words = len(train) - 2 * self.train_sentences  # N
        self.train_types = int(np.count_nonzero(frequencies)) - 2  # V
        self.empty_train_sentences = int(np.sum((train[:-1] == BOS) & (train[1:] == EOS)))
        self.new_types = len(np.unique(test.ids[frequencies[test.ids] == 0]))
        predicted = np.flatnonzero(test.ids != BOS)
        word, context = test.ids[predicted], test.ids[predicted - 1]
        self.words = np.diff(test.offsets) - 2  # of each sentence
        self.firsts = offsets_of(self.words + 1)[:-1]  # where each sentence's tokens start
        self.count, self.context_count = frequencies[word], frequencies[context]  # c(w) and c(v)
        # Once training's pairs are sorted, c(v w) is the length of a run.
        size = len(frequencies)
        pairs = sorted_keys(train[:-1].astype(np.uint64) * size + train[1:], 0)
        wanted, places = np.unique(context.astype(np.uint64) * size + word, return_inverse=True)
        self.pair_count = (pairs.searchsorted(wanted, "right") - pairs.searchsorted(wanted))[places]
        # Many conventions share these sums of logarithms.
        self._unigram_numerators = self._by_sentence(np.log2(self.count + 1))
        self._bigram_numerators = self._by_sentence(np.log2(self.pair_count + 1))
        self._bigram_denominators = cache(
            lambda v: self._by_sentence(np.log2(self.context_count + v))
        )
        self._sums = cache(self._log2_probabilities)

    def _by_sentence(self, values: Array) -> Array:
        """Three rows: each sentence's first word, the sum of its other words, and its </s>."""
        first, end = values[self.firsts], values[self.firsts + self.words]
        return np.array([first, np.add.reduceat(values, self.firsts) - first - end, end])

    def _log2_probabilities(self, way: Conventions) -> tuple[Array, Array, Array]:
        """Each sentence's log2 probability, its number of factors, and its number of words."""
        added_empty = self.train_trailing * way.has_trailing_sentences
        added_empty -= self.empty_train_sentences * way.drops_empty_sentences
        sentences, words = self.train_sentences + added_empty, self.words
        is_unigram = way.model == "unigram"
        markers = (0 if is_unigram else 2) if way.markers is None else way.markers
        predicted_markers = markers if is_unigram else markers // 2  # A bigram's first is <s>.
        counted_markers = markers + way.counts_unpredicted
        v = self.train_types + self.new_types * way.has_test_words_in_v
        if way.added_to_v is not None:
            v += way.added_to_v
        else:
            v += counted_markers if is_unigram else predicted_markers

        # (c(w) + 1) / (N + V)
        denominator = np.log2(self.train_words + counted_markers * sentences + v)
        of_markers = markers * (np.log2(sentences + 1) - denominator)
        log2 = unigram = self._unigram_numerators[:2].sum(0) - words * denominator + of_markers
        factors, of_empty = words + predicted_markers, of_markers
        if not is_unigram:  # (c(v w) + 1) / (c(v) + V + 1)
            _, inner, end = self._bigram_numerators - self._bigram_denominators(v)
            first = self._bigram_numerators[0] - np.log2(sentences + v)
            if way.adds_v_after_unknown:
                _, in_inner, in_end = self._by_sentence(1.0 * (self.context_count == 0))
                inner, end = inner + in_inner * (v + np.log2(v)), end + in_end * (v + np.log2(v))
            if way.starts_with_unigram:
                first = self._unigram_numerators[0] - denominator
            elif not markers:
                first, factors = 0, factors - 1
            log2 = first + inner + end * predicted_markers
            empty_count = self.empty_train_sentences + added_empty
            of_empty = predicted_markers * np.log2((empty_count + 1) / (sentences + v))
            if way.adds_unigrams:
                log2, factors = log2 + unigram, factors + words + markers
        # If its first word is not predicted, a sentence of one word has no perplexity.
        sums = np.array([log2, factors, words])[:, factors > 0]
        if way.has_trailing_sentences and predicted_markers:
            empty = [[of_empty], [predicted_markers], [0]]
            sums = np.hstack([sums, np.repeat(empty, self.empty_test_sentences, 1)])
        return tuple(sums)

    def perplexities(self, way: Conventions) -> Floats:
        """Of each sentence, or under `is_whole_text` the one of all together."""
        log2, length, words = self._sums(
            way._replace(added_to_length=None, base_error=1, is_whole_text=False)
        )
        if way.added_to_length is not None:
            length = words + way.added_to_length
        if way.is_whole_text:
            log2, length = log2.sum(keepdims=True), length.sum(keepdims=True)
        return perplexity_of(log2 * (way.base_error * np.log10(2)), length)[length > 0]


def do_assignment(grid: Grid, name: str) -> tuple[dict[str, Any], Table]:
    """The lab's figures, and a row for each sentence of the test, which is called `name`."""
    test, text = grid.test, grid.trainer.text
    kneser_ney = measure("", grid.trainer.model("kneser-ney", 2), test).sentences
    has_words = kneser_ney.words > 0
    if not has_words.any():
        raise TallygramError(f"{name}: no sentence has a word. Nothing to score.")
    events = Events(Corpus.of(text.each_piece()).ids, test.corpus)
    in_train = grid.in_train[has_words]
    perplexities = [events.perplexities(Conventions(model)) for model in FORMULAS]
    # To be comparable, both models predict </s>, and have the same outcomes: words, </s> and <unk>.
    outcomes = len(text.vocabulary) - 1
    alike = Conventions("bigram", added_to_v=outcomes - events.train_types, is_whole_text=True)
    comparable = [
        events.perplexities(way).item()
        for way in (alike._replace(model="unigram", markers=1), alike)
    ]
    log10 = kneser_ney.log10_probability[has_words].sum()
    texts = [line for _, tokens, _ in test.parts for line in tokens.sentences()]
    sentences: dict[str, Any] = {
        "line": test.lines[has_words],
        "sentence": np.flatnonzero(has_words) + 1,
        "unigram_perplexity": perplexities[0],
        "bigram_perplexity": perplexities[1],
        "words": kneser_ney.words[has_words],
        "oov": kneser_ney.oov[has_words],
        "in_train": in_train,
        "text": Strings.of(list(compress(texts, has_words))),
    }
    figures = {
        "test": name,
        "tokenizer": grid.trainer.tokenizer.name,
        "train_sentences": text.sentences,
        "train_words": text.words,
        "train_types": events.train_types,
        "test_sentences": len(in_train),
        "test_words": int(kneser_ney.words.sum()),
        "test_oov": int(kneser_ney.oov.sum()),
        "test_sentences_without_words": len(has_words) - len(in_train),
        "test_sentences_in_train": int(in_train.sum()),
        **{
            model: {"mean_sentence_perplexity": float(each.mean()), "comparable_perplexity": figure}
            for model, each, figure in zip(FORMULAS, perplexities, comparable, strict=True)
        },
        "kneser_ney_bigram": {
            "comparable_perplexity": float(perplexity_of(log10, len(events.count)))
        },
        "unseen_bigram_share": float(np.mean(events.pair_count == 0)),
        # The share of a context's probability that goes to the added counts, as a mean over tokens.
        "add_one_share": float(np.mean(1 / (1 + events.context_count / outcomes))),
    }
    return figures, Table([sentences])
