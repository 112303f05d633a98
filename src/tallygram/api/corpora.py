"""What a model does with whole texts: evaluate them, score their rows, rank and filter them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict

from tallygram.api.queries import require_short_contexts
from tallygram.model.backoff import BackoffModel
from tallygram.model.predictor import Predictor, require_distribution
from tallygram.runtime.arrays import Floats
from tallygram.runtime.errors import OptionError, TallygramError
from tallygram.runtime.files import PathLike, check_output, open_output
from tallygram.runtime.workers import Workers
from tallygram.tasks import summaries
from tallygram.tasks.documents.classifying import Classifying
from tallygram.tasks.documents.destinations import Destination
from tallygram.tasks.documents.filtering import filter_rows
from tallygram.tasks.documents.preview import preview
from tallygram.tasks.documents.preview_pages import preview_page
from tallygram.tasks.documents.ranking import Ranking, rank_documents
from tallygram.tasks.documents.rules import chosen_rule
from tallygram.tasks.documents.running import run
from tallygram.tasks.documents.scoring import DocumentScores, NewRows, SentenceScores, scoring
from tallygram.tasks.documents.shading import shaded_lines
from tallygram.tasks.evaluation import Edges
from tallygram.tasks.summaries import Scores, Summary
from tallygram.text.fit import notice_unknown_words
from tallygram.text.reading.sources import Reading, Source, Text
from tallygram.text.tables import Table

if TYPE_CHECKING:
    from typing_extensions import Unpack


class How(TypedDict, total=False):
    """How text is read, and where the work is done."""

    encoding: str
    field: str | None
    skip_bad_rows: bool
    threads: int | None
    client: Any


class _NotAPath(TallygramError, FileNotFoundError):
    """Either a mistyped name or a text, so it is caught as either."""


def _opened(
    text: Text,
    *,
    encoding: str = "UTF-8",
    field: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    client: Any = None,
) -> tuple[Source, Workers]:
    if isinstance(text, str) and text != "-" and not os.path.lexists(text):
        shown = text if len(text) < 200 else f"{text[:40]}..."
        raise _NotAPath(
            f"there is no file {shown!r}. A string is a path: for a text itself, "
            "pass a list of documents, as in [text]."
        )
    return Source.of(text, Reading(encoding, field, skip_bad_rows)), Workers.choose(threads, client)


def _files_of(models: Iterable[Predictor]) -> list[str]:
    return [model.origin.path for model in models if model.origin]


class CorpusMethods:
    __slots__ = ()
    _model: BackoffModel

    def evaluate(
        self, text: Text, *, bos: bool = True, eos: bool = True, **how: "Unpack[How]"
    ) -> Scores:
        """Score a path, several Paths, or sentences: strings or lists of tokens.

        `bos` and `eos` are as in `score`, for each line or item.
        Like every method that reads text, it takes `encoding`, `field`, `skip_bad_rows`,
        `threads`, and a Dask `client`.
        """
        return summaries.evaluate(self._model, *_opened(text, **how), self._edges(bos, eos))

    def summarize(
        self, text: Text, *, bos: bool = True, eos: bool = True, **how: "Unpack[How]"
    ) -> Summary:
        """`evaluate` without the arrays, so memory stays flat on any amount of text."""
        return summaries.summarize(self._model, *_opened(text, **how), self._edges(bos, eos))

    def _edges(self, bos: bool, eos: bool) -> Edges:
        if not bos:
            require_short_contexts(self._model)
        return Edges(bos, eos)

    def table(
        self,
        text: Text,
        *,
        per: str = "sentence",
        entropy: bool = False,
        prefix: str = "",
        **how: "Unpack[How]",
    ) -> Table:
        """The rows of `tallygram score`, per "sentence", "token", "word", "document" or "file"."""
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
        task = self._scoring(per, entropy, prefix)
        counts = run(task, destination.jobs(source, task.layout), workers)
        notice_unknown_words(self._model.tokenizer.name, counts["words"], counts["oov"])

    def _scoring(self, per: str, entropy: bool, prefix: str) -> DocumentScores | NewRows:
        from tallygram.tasks.operations.entropy import next_word_entropy

        measure = partial(next_word_entropy, self._model) if entropy else None
        return scoring(self._model, per, measure, prefix)

    def shade(self, text: Text, *, per: str = "word", **how: "Unpack[How]") -> Iterator[str]:
        """Lines for a terminal: a legend, then each sentence with its surprisal in colour."""
        if per not in ("token", "word"):
            raise OptionError(f'only a "token" or a "word" can be shaded, not {per!r}')
        require_distribution(self._model.is_distribution, "surprisal")
        batches = SentenceScores(self._model, per, None).batches(*_opened(text, **how))
        return shaded_lines(batches, per)

    def rank(
        self, text: Text, *, against: "CorpusMethods | None" = None, **how: "Unpack[How]"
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
        against: "CorpusMethods | None" = None,
        max_difference: float | None = None,
        min_perplexity: float | None = None,
        html: PathLike | None = None,
        **how: "Unpack[How]",
    ) -> dict[str, Any]:
        """Write the files' best documents, as `tallygram filter` does, and return its summary.

        Without a rule or an output, return a preview of the figures; `html` makes it a page too.
        """
        ranking, (source, workers) = self._ranking(against), _opened(text, **how)
        rule = chosen_rule(
            against=against is not None,
            min_perplexity=min_perplexity,
            max_perplexity=max_perplexity,
            max_difference=max_difference,
            keep=keep,
            buckets=buckets,
        )
        if rule is None:
            if (output, output_dir, format) != (None, None, None):
                raise OptionError(
                    "give a rule, such as --keep 30%, --buckets or --max-perplexity. "
                    "For a preview, leave out -o, --output-dir and --format."
                )
            return _preview(ranking, source, workers, html)
        if html is not None:
            raise OptionError("--html writes the preview, which is made without a rule.")
        destination = Destination(output, output_dir, format, _files_of(ranking.models))
        return filter_rows(ranking, rule, source, destination, workers)

    def _ranking(self, against: "CorpusMethods | None") -> Ranking:
        if not isinstance(against, CorpusMethods | None):
            raise TypeError("`against` is a model, from tallygram.load or tallygram.train")
        return Ranking((self._model,) if against is None else (self._model, against._model))


def _preview(
    ranking: Ranking, source: Source, workers: Workers, html: PathLike | None
) -> dict[str, Any]:
    if html is not None:
        check_output(html, [*source.paths, *_files_of(ranking.models)])
    figures = preview(ranking, source, workers)
    if html is not None:
        with open_output(html) as stream:
            stream.write(preview_page(figures).encode())
    return figures


def _classifying(models: Mapping[str, CorpusMethods], prefix: str) -> Classifying:
    if not isinstance(models, Mapping) or not all(
        isinstance(model, CorpusMethods) for model in models.values()
    ):
        raise TypeError('expected a model for each label, as in {"en": tallygram.load("en.tally")}')
    return Classifying(prefix, {label: model._model for label, model in models.items()})


def classify(
    models: Mapping[str, CorpusMethods], text: Text, *, prefix: str = "", **how: "Unpack[How]"
) -> Table:
    """Each document's row, with the `label` of its likeliest model and that one's `margin_bits`."""
    return _classifying(models, prefix).table(*_opened(text, **how))


def write_classes(
    models: Mapping[str, CorpusMethods],
    text: Text,
    output: PathLike | None = None,
    *,
    output_dir: PathLike | None = None,
    format: str | None = None,
    prefix: str = "",
    **how: "Unpack[How]",
) -> None:
    """Write the rows of `classify` in flat memory: to a file, or to one for each input."""
    task, (source, workers) = _classifying(models, prefix), _opened(text, **how)
    destination = Destination(output, output_dir, format, _files_of(task.models.values()))
    run(task, destination.jobs(source, task.layout), workers)
