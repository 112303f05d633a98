"""The model that users hold."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from tallygram import evaluation, formats, scorer
from tallygram.arrays import Floats
from tallygram.display import html_table
from tallygram.documents.destinations import Destination
from tallygram.documents.filtering import Filtering, Rule
from tallygram.documents.ranking import Ranking, rank_documents
from tallygram.documents.scoring import Scoring
from tallygram.documents.shading import shaded_lines
from tallygram.errors import ModelFileError, OptionError
from tallygram.evaluation import Scores, Summary
from tallygram.files import PathLike
from tallygram.model import BackoffModel, require_distribution
from tallygram.rows import score_rows
from tallygram.tables import Table
from tallygram.text.blocks import check_tokens
from tallygram.text.sources import Reading, Source, Text
from tallygram.vocabulary import BOS, PADDING, UNK
from tallygram.workers import Workers

if TYPE_CHECKING:
    from typing_extensions import Unpack


class How(TypedDict, total=False):
    """How text is read, and where the work is done."""

    encoding: str
    field: str | None
    skip_bad_rows: bool
    threads: int | None
    client: Any


def _opened(
    text: Text,
    *,
    encoding: str = "UTF-8",
    field: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    client: Any = None,
) -> tuple[Source, Workers]:
    return Source.of(text, Reading(encoding, field, skip_bad_rows)), Workers.choose(threads, client)


def _files_of(models: Sequence[BackoffModel]) -> list[str]:
    return [model.origin.path for model in models if model.origin]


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

    def evaluate(self, text: Text, **how: "Unpack[How]") -> Scores:
        """Score a path, several Paths, or sentences: strings or lists of tokens.

        Like every method that reads text, it takes `encoding`, `field`, `skip_bad_rows`,
        `threads`, and a Dask `client`.
        """
        return evaluation.evaluate(self._model, *_opened(text, **how))

    def summarize(self, text: Text, **how: "Unpack[How]") -> Summary:
        """`evaluate` without the arrays, so memory stays flat on any amount of text."""
        return evaluation.summarize(self._model, *_opened(text, **how))

    def table(
        self,
        text: Text,
        *,
        per: str = "sentence",
        entropy: bool = False,
        prefix: str = "",
        **how: "Unpack[How]",
    ) -> Table:
        """The rows of `tallygram score`: one for each "sentence", "token", "word" or "document"."""
        return self._scoring(per, entropy, prefix).table(*_opened(text, **how))

    def write_scores(
        self,
        text: Text,
        output: PathLike | None = None,
        *,
        output_dir: PathLike | None = None,
        format: str | None = None,
        per: str = "sentence",
        entropy: bool = False,
        prefix: str = "",
        **how: "Unpack[How]",
    ) -> None:
        """Write the rows of `table` in flat memory: to a file, or to one for each input."""
        source, workers = _opened(text, **how)
        destination = Destination(output, output_dir, format, _files_of([self._model]))
        self._scoring(per, entropy, prefix).write(source, destination, workers)

    def _scoring(self, per: str, entropy: bool, prefix: str) -> Scoring:
        from tallygram.operations.entropy import next_word_entropy

        return Scoring(self._model, per, next_word_entropy if entropy else None, prefix)

    def shade(self, text: Text, *, per: str = "word", **how: "Unpack[How]") -> Iterator[str]:
        """Lines for a terminal: a legend, then each sentence with its surprisal in colour."""
        if per not in ("token", "word"):
            raise OptionError(f'only a "token" or a "word" can be shaded, not {per!r}')
        require_distribution(self._model.is_distribution, "surprisal")
        return shaded_lines(score_rows(self._model, *_opened(text, **how), per), per)

    def rank(
        self, text: Text, *, against: "LanguageModel | None" = None, **how: "Unpack[How]"
    ) -> Floats:
        """For each document, the figure by which `filter` ranks it. NaN if it has no words."""
        return rank_documents(self._ranking(against), *_opened(text, **how))

    def filter(
        self,
        text: Text,
        output: PathLike | None = None,
        *,
        output_dir: PathLike | None = None,
        format: str | None = None,
        max_perplexity: float | None = None,
        keep: float | str | None = None,
        buckets: Sequence[float] | None = None,
        against: "LanguageModel | None" = None,
        max_difference: float | None = None,
        **how: "Unpack[How]",
    ) -> dict[str, Any]:
        """Write the files' best documents, as `tallygram filter` does, and return its summary."""
        ranking, (source, workers) = self._ranking(against), _opened(text, **how)
        rule = Rule.of(ranking, max_perplexity, max_difference, keep, buckets)
        destination = Destination(output, output_dir, format, _files_of(ranking.models))
        return Filtering(ranking, rule, source, destination, workers).write()

    def _ranking(self, against: "LanguageModel | None") -> Ranking:
        if not isinstance(against, LanguageModel | None):
            raise TypeError("`against` is a model, from tallygram.load or tallygram.train")
        return Ranking((self._model,) if against is None else (self._model, against._model))

    def score(self, sentence: str | Sequence[str]) -> float:
        """The log10 probability of one sentence, with its </s>. NaN if it is blank."""
        simple = self._model.tokenizer.for_scanning(sentence)
        if simple and "\0" not in simple[0]:
            cells, layout, table, words = self._single_call
            data = simple[0].encode() + PADDING
            return scorer.score_sentence(cells, layout, table, words, data, simple[1], True, True)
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
        try:
            return float(10.0 ** scorer.score_last(*self._model.tables, packed)[0])
        except OverflowError:
            raise ModelFileError("the model is damaged: it gives a probability above 1") from None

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
