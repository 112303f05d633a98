"""The assignment's figures and the comparable ones, in float64 from counts."""

from functools import cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from tallygram.comparison.grid import Grid
from tallygram.comparison.measuring import measure
from tallygram.lab.wording import FORMULAS
from tallygram.rows.table import Table
from tallygram.runtime.arrays import Array, Floats, Ids, group_numbers
from tallygram.runtime.errors import TallygramError
from tallygram.tasks.evaluation import perplexity_of
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import BOS, EOS
from tallygram.training.corpus import Corpus


class Conventions(NamedTuple):
    """One way to do the assignment. The defaults are the assignment's own."""

    model: str  # "unigram" or "bigram"
    splitting: str = ""  # a key of `check.SPLITTINGS`
    keeps_case: bool = False
    markers: int | None = None  # how many a sentence has: 2, 1 or 0
    starts_with_unigram: bool = False  # A bigram without markers scores the first word that way.
    added_to_v: int | None = None  # by default, one for each marker that is predicted
    has_test_words_in_v: bool = False
    adds_v_after_unknown: bool = False
    drops_empty_sentences: bool = False  # from training
    added_to_length: int | None = None  # By default the length is the number of factors.
    base_error: float = 1.0  # what a logarithm and a power of different bases do to the exponent
    is_whole_text: bool = False


class Events:
    """For each predicted token of a test, </s> included, its counts in a training text."""

    def __init__(self, train: Ids, test: Corpus) -> None:
        test = test.select(np.diff(test.offsets) > 2)  # Without words there is no perplexity.
        frequencies = np.bincount(train, minlength=test.ids.max(initial=0) + 1)
        self.train_sentences = int(frequencies[BOS])
        self.train_words = len(train) - 2 * self.train_sentences  # N
        self.train_types = int(np.count_nonzero(frequencies)) - 2  # V
        self.empty_train_sentences = int(np.sum(train[1:][train[:-1] == BOS] == EOS))
        self.new_types = len(np.unique(test.ids[frequencies[test.ids] == 0]))
        predicted = np.flatnonzero(test.ids != BOS)
        word, context = test.ids[predicted], test.ids[predicted - 1]
        self.words = np.diff(test.offsets) - 2  # of each sentence
        self.sentence = group_numbers(test.offsets)[predicted]
        self.is_first, self.is_end = context == BOS, word == EOS
        self.count, self.context_count = frequencies[word], frequencies[context]  # c(w) and c(v)
        # Once training's pairs are sorted, c(v w) is the length of a run.
        size = len(frequencies)
        pairs = np.sort(train[:-1].astype(np.int64) * size + train[1:])
        wanted, places = np.unique(context.astype(np.int64) * size + word, return_inverse=True)
        self.pair_count = (pairs.searchsorted(wanted, "right") - pairs.searchsorted(wanted))[places]
        self._sums = cache(
            self._log2_probabilities
        )  # Many conventions differ only after these sums.

    def _log2_probabilities(self, way: Conventions) -> tuple[Array, Array]:
        """Each sentence's log2 probability, and the number of factors in it."""
        dropped = self.empty_train_sentences * way.drops_empty_sentences
        sentences = self.train_sentences - dropped
        if way.model == "unigram":
            predicted_markers = markers = way.markers or 0
        else:
            markers = 2 if way.markers is None else way.markers
            predicted_markers = markers // 2  # With one marker, it is <s>.
        v = self.train_types + self.new_types * way.has_test_words_in_v
        v += predicted_markers if way.added_to_v is None else way.added_to_v

        if way.model == "unigram":  # (c(w) + 1) / (N + V)
            total = self.train_words + markers * sentences + v
            log2 = np.log2((np.where(self.is_end, sentences, self.count) + 1) / total)
            times = np.where(self.is_end, markers, 1)  # <s> has the probability of </s>.
        else:  # (c(v w) + 1) / (c(v) + V + 1)
            log2 = np.log2(
                (self.pair_count + 1) / (self.context_count - dropped * self.is_first + v)
            )
            times = np.where(self.is_end, predicted_markers, 1)
            if way.adds_v_after_unknown:
                log2[self.context_count == 0] = v
            if way.starts_with_unigram:
                log2[self.is_first] = np.log2(
                    (self.count[self.is_first] + 1) / (self.train_words + v)
                )
            elif not markers:
                times[self.is_first] = 0
        return np.bincount(self.sentence, log2 * times), np.bincount(self.sentence, times)

    def perplexities(self, way: Conventions) -> Floats:
        """Of each sentence, or under `is_whole_text` the one of all together."""
        log2, length = self._sums(
            way._replace(added_to_length=None, base_error=1, is_whole_text=False)
        )
        if way.added_to_length is not None:
            length = self.words + way.added_to_length
        if way.is_whole_text:
            log2, length = log2.sum(keepdims=True), length.sum(keepdims=True)
        # If its first word is not predicted, a sentence of one word has no perplexity.
        return perplexity_of(log2 * way.base_error * np.log10(2), length)[length > 0]


def do_assignment(grid: Grid, name: str) -> tuple[dict[str, Any], Table]:
    """The lab's figures, and a row for each sentence of the test, which is called `name`."""
    test, text = grid.test, grid.trainer.text
    kneser_ney = measure("", grid.trainer.model("kneser-ney", 2), test).sentences
    has_words = kneser_ney.words > 0
    if not has_words.any():
        raise TallygramError(f"{name}: no sentence has a word. Nothing to score.")
    events, in_train = (
        Events(Corpus.of(text.each_piece()).ids, test.corpus),
        grid.in_train[has_words],
    )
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
