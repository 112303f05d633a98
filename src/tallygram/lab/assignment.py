"""The assignment's figures and the comparable ones, in float64 from the engine's counts."""

from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from tallygram.comparison.grid import Grid
from tallygram.comparison.measuring import measure
from tallygram.lab.wording import FORMULAS
from tallygram.rows.tables import Table
from tallygram.runtime.arrays import Flags, Floats, Ids, Ints, group_numbers
from tallygram.runtime.errors import TallygramError
from tallygram.tasks.evaluation import perplexity_of
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import BOS, EOS
from tallygram.training.corpus import Corpus, windows_at
from tallygram.training.counting.levels import Level, find_windows
from tallygram.training.text import WordCounts


@dataclass(frozen=True)
class Events:
    """For each predicted token of some sentences, </s> included, its counts in training."""

    sentence: Ints  # the number of the token's sentence
    is_word: Flags  # and not </s>
    count: Ints  # c(w)
    context_count: Ints  # c(v)
    pair_count: Ints  # c(v w)


@dataclass(frozen=True)
class Training(WordCounts):
    levels: list[Level]

    @property
    def types(self) -> int:
        """V: the number of distinct words, without the markers."""
        return int(np.count_nonzero(self.frequencies)) - 2

    def events(self, ids: Ids) -> Events:
        predicted = np.flatnonzero(ids != BOS)
        windows = windows_at(ids, predicted, 2)
        pairs = find_windows(self.levels, windows)[1][1]
        return Events(
            group_numbers(Corpus.of([ids]).offsets)[predicted],
            windows[:, 0] != EOS,
            self.frequencies[windows[:, 0]],
            self.frequencies[windows[:, 1]],
            np.where(pairs >= 0, self.levels[1].counts[pairs], 0),
        )

    def perplexities(self, events: Events) -> list[Floats]:
        """Each sentence's perplexity under the assignment's unigram model, and its bigram model."""
        unigram = (events.count + 1) / (self.words + self.types)
        bigram = (events.pair_count + 1) / (events.context_count + self.types + 1)
        total = partial(np.bincount, events.sentence)
        return [
            # The assignment's unigram model predicts no end marker.
            perplexity_of(total(np.log10(unigram) * events.is_word), total(events.is_word)),
            perplexity_of(total(np.log10(bigram)), total()),
        ]

    def comparable(self, events: Events) -> list[float]:
        """Both models predict </s>, over the same outcomes: the words, </s> and <unk>."""
        outcomes = len(self.frequencies) - 1
        unigram = (events.count + 1) / (self.words + self.sentences + outcomes)
        bigram = (events.pair_count + 1) / (events.context_count + outcomes)
        return [float(perplexity_of(np.log10(p).sum(), len(p))) for p in (unigram, bigram)]


def do_assignment(grid: Grid, training: Training, name: str) -> tuple[dict[str, Any], Table]:
    """The lab's figures, and a row for each sentence of the test, which is called `name`."""
    test = grid.test
    kneser_ney = measure("", grid.trainer.model("kneser-ney", 2), test).sentences
    has_words = kneser_ney.words > 0
    if not len(corpus := test.corpus.select(has_words)):
        raise TallygramError(f"{name}: no sentence has a word. Nothing to score.")
    events, in_train = training.events(corpus.ids), grid.in_train[has_words]
    perplexities, comparable = training.perplexities(events), training.comparable(events)
    log10 = kneser_ney.log10_probability[has_words].sum()
    texts = [text for _, tokens, _ in test.parts for text in tokens.sentences()]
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
        "train_sentences": training.sentences,
        "train_words": training.words,
        "train_types": training.types,
        "test_sentences": len(corpus),
        "test_words": int(kneser_ney.words.sum()),
        "test_oov": int(kneser_ney.oov.sum()),
        "test_sentences_without_words": len(has_words) - len(corpus),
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
        "add_one_share": float(
            np.mean(1 / (1 + events.context_count / (len(training.frequencies) - 1)))
        ),
    }
    return figures, Table([sentences])
