"""The assignment's figures and the comparable ones, in float64 from the engine's counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.comparison.entry import check_inputs
from tallygram.comparison.language import say, speaking, spoken
from tallygram.lab.page import HIGHEST_ORDER, lab_page
from tallygram.lab.wording import describe, table, verdict
from tallygram.model.stored import StoredModel
from tallygram.rows.reading.records import Reading
from tallygram.rows.sources import Source, Text
from tallygram.rows.table import Table
from tallygram.runtime.arrays import Array, Floats, Ids, Ints, group_numbers
from tallygram.runtime.display import html_table, printable
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import PathLike
from tallygram.runtime.workers import Workers
from tallygram.tasks.evaluation import ScoredBlock, perplexity_of, score_source
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import BOS, EOS, UNK
from tallygram.training.corpus import Corpus, windows_at
from tallygram.training.counting.levels import Level, find_windows
from tallygram.training.text import WordCounts
from tallygram.training.trainer import Resources, Trainer, open_trainer


@dataclass(frozen=True)
class Events:
    """For each predicted token of some sentences, </s> included, its counts in training."""

    sentence: Ints
    is_word: Array
    count: Ints  # c(w)
    context_count: Ints  # c(v)
    pair_count: Ints  # c(v w)

    def perplexities(self, probabilities: Floats, with_ends: bool) -> Floats:
        counted = self.is_word | with_ends
        log10 = np.bincount(self.sentence, np.log10(probabilities) * counted)
        return np.asarray(perplexity_of(log10, np.bincount(self.sentence, counted)))


@dataclass(frozen=True)
class Training(WordCounts):
    levels: list[Level]

    @property
    def types(self) -> int:
        """V."""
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

    def unigram(self, events: Events) -> Floats:
        """(c(w) + 1) / (N + V). The assignment's unigram predicts no end marker."""
        return (events.count + 1) / (self.words + self.types)

    def bigram(self, events: Events) -> Floats:
        """(c(v w) + 1) / (c(v) + V + 1)."""
        return (events.pair_count + 1) / (events.context_count + self.types + 1)

    def comparable(self, events: Events) -> tuple[float, float]:
        """Both models predict </s>, over the same outcomes: the words, </s> and <unk>."""
        outcomes = len(self.frequencies) - 1
        unigram = (events.count + 1) / (self.words + self.sentences + outcomes)
        bigram = (events.pair_count + 1) / (events.context_count + outcomes)
        first, second = (float(perplexity_of(np.log10(p).sum(), len(p))) for p in (unigram, bigram))
        return first, second


@dataclass(frozen=True)
class LabResult:
    figures: dict[str, Any]
    sentences: Table  # each test sentence that has words, with both perplexities
    training: Training
    kneser_ney: StoredModel
    language: str

    def to_dict(self) -> dict[str, Any]:
        with speaking(self.language):
            return {**self.figures, "verdict": " ".join(verdict(self.figures))}

    def to_pandas(self) -> Any:
        return self.sentences.to_pandas()

    def explain(self, text: str) -> list[dict[str, Any]]:
        """For each sentence of the text, every factor of both models as a fraction of counts."""
        explained = []
        for scored in _scored(self.kneser_ney, Source.of([text], is_corpus=False)):
            tokens, offsets = scored.tokens.strings().to_array(), scored.tokens.offsets
            for start, end in zip(offsets, offsets[1:], strict=False):
                if end - start > 2:
                    explained.append(
                        self._explain(tokens[start:end].tolist(), scored.ids[start:end])
                    )
        if not explained:
            raise TallygramError("--explain: that sentence has no words, so it has no perplexity")
        return explained

    def _explain(self, tokens: list[str], ids: Ids) -> dict[str, Any]:
        training, events = self.training, self.training.events(ids)
        counts = events.count.tolist(), events.context_count.tolist(), events.pair_count.tolist()
        rows = list(zip(tokens, tokens[1:], *counts, strict=False))
        unigram = [
            {"word": word, "count": count, "numerator": count + 1,
             "denominator": training.words + training.types}
            for _, word, count, _, _ in rows[:-1]
        ]  # fmt: skip
        bigram = [
            {"word": word, "context": context, "count": count, "context_count": context_count,
             "numerator": count + 1, "denominator": context_count + training.types + 1}
            for context, word, _, context_count, count in rows
        ]  # fmt: skip
        first, second = (float(values[0]) for values in _sentence_perplexities(training, events))
        return {
            "tokens": tokens[1:-1],
            "unigram": {"factors": unigram, "perplexity": first},
            "bigram": {"factors": bigram, "perplexity": second},
        }

    def __repr__(self) -> str:
        with speaking(self.language):
            return printable(describe(self.figures, self.sentences))

    def _repr_html_(self) -> str:
        with speaking(self.language):
            paragraphs = [[paragraph] for paragraph in verdict(self.figures)]
            return html_table(*table(self.figures)) + html_table([say("verdict")], paragraphs)


def _sentence_perplexities(training: Training, events: Events) -> tuple[Floats, Floats]:
    return (
        events.perplexities(training.unigram(events), with_ends=False),
        events.perplexities(training.bigram(events), with_ends=True),
    )


def _scored(model: StoredModel, source: Source) -> list[ScoredBlock]:
    return list(score_source(model, source, Workers(1), lambda scored: scored))


def run(
    train: Text,
    test: Text,
    *,
    tokenizer: str | None = None,
    explain: str | None = None,
    html: PathLike | None = None,
    encoding: str = "UTF-8",
    field: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    language: str = "en",
) -> LabResult:
    """Do the assignment. The default tokenizer is "words".

    `explain` adds a sentence's factors to the figures, and `html` names a report to write.
    `language` is that of the wording: "en" or "zh".
    """
    reading, resources = Reading(encoding, field, skip_bad_rows), Resources(Workers.choose(threads))
    train_source, test_source = Source.of(train, reading), Source.of(test, reading)
    check_inputs([*train_source.paths, *test_source.paths], tokenizer, html)
    thresholds = [0] * (2 if html is None else HIGHEST_ORDER)
    with (
        speaking(language),
        open_trainer(
            train_source, thresholds, tokenizer, default_tokenizer="words", resources=resources
        ) as trainer,
    ):
        kneser_ney = trainer.model("kneser-ney", 2)
        blocks = _scored(kneser_ney, test_source)
        result = _result(trainer, kneser_ney, blocks, train_source.name, test_source.name)
        if explain is not None:
            result.figures["explanation"] = result.explain(explain)
        if html is not None:
            lab_page(result.figures, result.sentences, trainer).save(html)
    return result


def _result(
    trainer: Trainer, kneser_ney: StoredModel, blocks: list[ScoredBlock], train: str, test: str
) -> LabResult:
    training = Training(trainer.text.frequencies, trainer.counts.up_to(2).whole())
    everything = Corpus.of(scored.ids for scored in blocks)
    has_words = np.diff(everything.offsets) > 2
    if not len(corpus := everything.select(has_words)):
        raise TallygramError(f"{test}: no sentence has a word. Nothing to score.")
    in_train = trainer.text.contains(corpus)

    def column(parts: list[Array]) -> Array:
        return np.concatenate(parts)[has_words]

    events = training.events(corpus.ids)
    perplexities, comparable = _sentence_perplexities(training, events), training.comparable(events)
    log10 = column([scored.sentences.log10_probability for scored in blocks]).sum()
    texts = column([np.array(scored.tokens.sentences(), object) for scored in blocks])
    rows = {
        "line": column([scored.lines for scored in blocks]),
        "sentence": np.flatnonzero(has_words) + 1,
        "unigram_perplexity": perplexities[0],
        "bigram_perplexity": perplexities[1],
        "words": np.diff(corpus.offsets) - 2,
        "oov": column([scored.sentences.oov for scored in blocks]),
        "in_train": in_train,
    }
    figures = {
        "train": train,
        "test": test,
        "tokenizer": kneser_ney.tokenizer.name,
        "train_sentences": training.sentences,
        "train_words": training.words,
        "train_types": training.types,
        "test_sentences": len(corpus),
        "test_words": int(events.is_word.sum()),
        "test_oov": int(np.count_nonzero(corpus.ids == UNK)),
        "test_sentences_without_words": len(everything) - len(corpus),
        "test_sentences_in_train": int(in_train.sum()),
        **{
            name: {"mean_sentence_perplexity": float(each.mean()), "comparable_perplexity": figure}
            for name, each, figure in zip(
                ("unigram", "bigram"), perplexities, comparable, strict=True
            )
        },
        "kneser_ney_bigram": {
            "comparable_perplexity": float(perplexity_of(log10, len(events.count)))
        },
        "unseen_bigram_share": float(np.mean(events.pair_count == 0)),
        # What add-one takes from the pairs that were seen, averaged over the test's contexts.
        "add_one_share": float(
            np.mean(1 / (1 + events.context_count / (len(training.frequencies) - 1)))
        ),
    }
    sentences = Table([{**rows, "text": Strings.of(texts.tolist())}])
    return LabResult(figures, sentences, training, kneser_ney, spoken.get())
