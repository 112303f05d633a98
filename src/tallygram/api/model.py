"""The model that users hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tallygram import evaluation, formats, scorer
from tallygram.display import html_table
from tallygram.evaluation import Scores, Summary
from tallygram.files import PathLike, check_output
from tallygram.model import BackoffModel
from tallygram.rows import score_rows
from tallygram.tables import Table, write_rows
from tallygram.text.blocks import check_tokens
from tallygram.text.sources import Reading, Source, Text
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

    def predict(
        self, context: str | Sequence[str] = "", top: int = 10, *, prefix: str = ""
    ) -> list[dict[str, Any]]:
        """The most probable tokens after the start of a sentence, each with its probability."""
        from tallygram.operations.prediction import predict

        return predict(self._model, context, top, prefix)

    def generate(
        self,
        count: int = 1,
        *,
        seed: int | None = None,
        prompt: str | Sequence[str] = "",
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float = 1.0,
        max_length: int = 200,
    ) -> list[str]:
        """Sample sentences. By default they follow the model's own distribution, less <unk>."""
        from tallygram.operations.generation import Sampling, generate

        sampling = Sampling(temperature, top_k, top_p, max_length)
        return list(generate(self._model, count, seed, prompt, sampling))

    def prune(
        self,
        *,
        threshold: float | None = None,
        max_ngrams: int | None = None,
        threads: int | None = None,
    ) -> "LanguageModel":
        """A smaller model, without the n-grams whose loss adds least relative entropy."""
        from tallygram.operations.pruning import prune

        return LanguageModel(prune(self._model, threshold, max_ngrams, Workers.choose(threads)))

    def __reduce__(self) -> tuple[Any, ...]:
        return LanguageModel, (self._model,)

    def __repr__(self) -> str:
        smoothing = self._model.settings.get("smoothing", "backoff")
        return f"<{smoothing} {self.order}-gram model with {sum(self._model.counts):,} n-grams>"

    def _repr_html_(self) -> str:
        return html_table(["property", "value"], self.info().items())
