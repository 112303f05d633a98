"""What users import: `train`, `load` and `LanguageModel`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from tallygram import evaluation, formats, scorer
from tallygram.corpus import read_corpus
from tallygram.errors import ModelFileError, OptionError, TallygramError
from tallygram.evaluation import Scores, Summary
from tallygram.files import PathLike, check_output
from tallygram.model import BackoffModel, Origin
from tallygram.rows import score_rows
from tallygram.smoothing import check_method
from tallygram.smoothing.method import Parameters
from tallygram.tables import Table, write_rows
from tallygram.display import html_table
from tallygram.text.blocks import check_tokens
from tallygram.text.sources import Reading, Source, Text
from tallygram.text.tokenizers import Tokenizer, tokenizer_named
from tallygram.training import (
    Resources,
    WordChoice,
    open_trainer,
    pruning_thresholds,
    read_word_list,
)
from tallygram.vocabulary import BOS, PADDING, UNK
from tallygram.workers import Workers


class LanguageModel:
    """An n-gram model, from `train` or `load`. Immutable, safe across threads, and picklable."""

    __slots__ = ("_model", "_single_call")

    def __init__(self, model: BackoffModel) -> None:
        self._model = model
        self._single_call = (*model.tables, model.vocabulary.table, model.vocabulary.text)

    @property
    def order(self) -> int:
        return self._model.order

    @property
    def tokenizer(self) -> str:
        return self._model.tokenizer.name

    @property
    def vocabulary(self) -> list[str]:
        """Every word, starting with <unk>, <s> and </s>."""
        return list(self._model.vocabulary.words)

    def __contains__(self, word: object) -> bool:
        """Whether the model knows this token. As in a test text, <unk> is not known."""
        return isinstance(word, str) and self._model.vocabulary.id_of(word) != UNK

    def info(self) -> dict[str, Any]:
        model, settings = self._model, self._model.settings
        return {
            "format": model.origin.format if model.origin else "native",
            "order": model.order,
            "counts": model.counts,
            "smoothing": settings.get("smoothing"),
            "discounts": settings.get("discounts"),
            "tokenizer": model.tokenizer.name,
            "size": model.origin.size if model.origin else model.index.cells.nbytes,
            "settings": {k: v for k, v in settings.items() if k not in ("smoothing", "discounts")},
        }

    def save(self, path: PathLike, *, threads: int | None = None) -> None:
        """Write the format that the name asks for: .tally, .arpa, .arpa.gz and so on."""
        formats.write_model(self._model, path, Workers.choose(threads))

    def evaluate(
        self, text: Text, *, encoding: str = "UTF-8", threads: int | None = None
    ) -> Scores:
        """Score a path, several Paths, or sentences: strings or lists of tokens."""
        source = Source.of(text, Reading(encoding))
        return evaluation.evaluate(self._model, source, Workers.choose(threads))

    def summarize(
        self, text: Text, *, encoding: str = "UTF-8", threads: int | None = None
    ) -> Summary:
        """`evaluate` without the arrays, so memory stays flat on any amount of text."""
        source = Source.of(text, Reading(encoding))
        return evaluation.summarize(self._model, source, Workers.choose(threads))

    def table(self, text: Text, *, encoding: str = "UTF-8", threads: int | None = None) -> Table:
        """The rows of `tallygram score`."""
        source = Source.of(text, Reading(encoding))
        return Table(score_rows(self._model, source, Workers.choose(threads)))

    def write_scores(
        self,
        text: Text,
        output: PathLike,
        *,
        format: str | None = None,
        encoding: str = "UTF-8",
        threads: int | None = None,
    ) -> None:
        """Write the rows of `table` to a file, in flat memory."""
        source = Source.of(text, Reading(encoding))
        check_output(output, source.paths)
        write_rows(score_rows(self._model, source, Workers.choose(threads)), output, format)

    def score(self, sentence: str | Sequence[str]) -> float:
        """The log10 probability of one sentence, with its </s>. NaN if it is blank."""
        tokenizer = self._model.tokenizer
        if tokenizer.scanning_is_all and isinstance(sentence, str) and "\0" not in sentence:
            cells, layout, table, words = self._single_call
            data = sentence.encode() + PADDING
            return scorer.score_sentence(
                cells, layout, table, words, data, tokenizer.rules, True, True
            )
        source = Source([], [sentence], Reading())
        return float(evaluation.evaluate(self._model, source, Workers(1)).log10_probabilities[0])

    def probability(self, word: str, context: Sequence[str] = ()) -> float:
        """p(word | context), for tokens. Start the context with "<s>" at a sentence's start."""
        if isinstance(context, str):
            raise TypeError('the context is a list of tokens, such as ["the", "cat"]')
        tokens = [*context, word][-self.order :]
        ids = list(map(self._model.vocabulary.id_of, tokens))
        if UNK in ids:
            check_tokens(tokens)
        if ids[-1] == BOS:
            return 0.0
        while BOS in ids[1:]:
            ids = ids[1:]
        packed = np.array(ids, np.uint32).tobytes()
        return float(10.0 ** scorer.score_last(*self._model.tables, packed)[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return LanguageModel, (self._model,)

    def __repr__(self) -> str:
        smoothing = self._model.settings.get("smoothing", "backoff")
        return f"<{smoothing} {self.order}-gram model with {sum(self._model.counts):,} n-grams>"

    def _repr_html_(self) -> str:
        return html_table(["property", "value"], self.info().items())


def train(
    text: Text,
    order: int = 3,
    smoothing: str = "kneser-ney",
    tokenizer: str | None = None,
    *,
    vocabulary: PathLike | Iterable[str] | None = None,
    min_count: int = 1,
    max_vocabulary: int | None = None,
    prune: Sequence[int] | None = None,
    k: float | None = None,
    discount: float | None = None,
    weights: Sequence[float] | None = None,
    dev: Text | None = None,
    encoding: str = "UTF-8",
    threads: int | None = None,
    memory: str | int | None = None,
    temp_dir: PathLike | None = None,
    client: Any = None,
) -> LanguageModel:
    """Train on a path, several Paths, or any iterable of sentences: strings or lists of tokens.

    The options are those of `tallygram train`. The default tokenizer is "whitespace".
    """
    parameters, thresholds = Parameters(k, discount, weights), pruning_thresholds(order, prune)
    check_method(smoothing, parameters)
    reading = Reading(encoding)
    listed = None if vocabulary is None else read_word_list(vocabulary, reading)
    with open_trainer(
        Source.of(text, reading),
        thresholds,
        tokenizer,
        words=WordChoice(listed, min_count, max_vocabulary),
        dev=None if dev is None else Source.of(dev, reading),
        resources=Resources(Workers.choose(threads, client), memory, temp_dir),
    ) as trainer:
        return LanguageModel(trainer.model(smoothing, parameters=parameters))


def load(
    path: PathLike,
    *,
    tokenizer: str | None = None,
    verify: bool = True,
    encoding: str = "UTF-8",
    threads: int | None = None,
) -> LanguageModel:
    """Open a .tally, ARPA or KenLM probing file.

    `tokenizer` is for a file that does not record one. `verify=False` skips a native file's
    checksum. `encoding` is that of an ARPA file.
    """
    chosen = None if tokenizer is None else tokenizer_named(tokenizer)
    model = formats.read_model(path, Workers.choose(threads), verify, encoding)
    if chosen is not None:
        stored = model.tokenizer
        is_recorded = stored.name != Tokenizer.name or "smoothing" in model.settings
        if is_recorded and (stored.name != chosen.name or stored.data not in (b"", chosen.data)):
            raise OptionError(
                f"{path} was trained with its own tokenizer, {stored.name}, and must score with "
                "that. Leave out --tokenizer."
            )
        model = replace(model, tokenizer=chosen)
    return LanguageModel(model)
