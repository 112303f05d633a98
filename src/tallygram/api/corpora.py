"""What a model does with whole texts: evaluate them, score their rows, rank and filter them.

`tasks.documents` is imported late, so that a perplexity does not wait for it.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from tallygram.api.queries import QueryMethods, require_short_contexts
from tallygram.model.cache.cached import Cached, with_cache
from tallygram.model.predictor import Predictor, require_distribution
from tallygram.rows.reading.sources import Reading, Source, Text
from tallygram.rows.tables import Table
from tallygram.runtime.arrays import Floats
from tallygram.runtime.errors import OptionError, TallygramError
from tallygram.runtime.files import PathLike, check_output, open_output
from tallygram.runtime.workers import Workers
from tallygram.tasks import summaries
from tallygram.tasks.evaluation import Edges
from tallygram.tasks.history import source_for
from tallygram.tasks.summaries import Scores, Summary
from tallygram.text.fit import notice_unknown_words

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tallygram.tasks.documents.classifying import Classifying
    from tallygram.tasks.documents.ranking import Ranking
    from tallygram.tasks.documents.scoring import DocumentScores, NewRows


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
    _model: Predictor

    def with_cache(self) -> "CachedModel":
        """This model, with `cache=True` for all that it does."""
        return CachedModel(self._model)

    def evaluate(
        self,
        text: Text,
        *,
        bos: bool = True,
        eos: bool = True,
        cache: bool = False,
        **how: "Unpack[How]",
    ) -> Scores:
        """Score a path, several Paths, or sentences: strings or lists of tokens.

        `bos` and `eos` are as in `score`, for each line or item. With `cache`, the words of each
        item, row or plain-text file raise their own probability in the rest of it.
        Like every method that reads text, it takes `encoding`, `field`, `skip_bad_rows`,
        `threads`, and a Dask `client`.
        """
        model = with_cache(self._model, cache)
        return summaries.evaluate(model, *_opened(text, **how), self._edges(bos, eos))

    def summarize(
        self,
        text: Text,
        *,
        bos: bool = True,
        eos: bool = True,
        cache: bool = False,
        **how: "Unpack[How]",
    ) -> Summary:
        """`evaluate` without the arrays, so memory stays flat on any amount of text."""
        model = with_cache(self._model, cache)
        return summaries.summarize(model, *_opened(text, **how), self._edges(bos, eos))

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
        cache: bool = False,
        **how: "Unpack[How]",
    ) -> Table:
        """The rows of `tallygram score`, per "sentence", "token", "word", "document" or "file"."""
        model, (source, workers) = with_cache(self._model, cache), _opened(text, **how)
        return _scoring(model, per, entropy, prefix).table(source_for(model, source), workers)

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
        cache: bool = False,
        **how: "Unpack[How]",
    ) -> None:
        """Write the rows of `table` in flat memory: to a file, or to one for each input."""
        from tallygram.tasks.documents.destinations import Destination
        from tallygram.tasks.documents.running import run

        model, (source, workers) = with_cache(self._model, cache), _opened(text, **how)
        destination = Destination(output, output_dir, format, _files_of([model]))
        task = _scoring(model, per, entropy, prefix)
        counts = run(task, destination.jobs(source_for(model, source), task.layout), workers)
        notice_unknown_words(self._model.tokenizer.name, counts["words"], counts["oov"])

    def shade(
        self, text: Text, *, per: str = "word", cache: bool = False, **how: "Unpack[How]"
    ) -> Iterator[str]:
        """Lines for a terminal: a legend, then each sentence with its surprisal in colour."""
        from tallygram.tasks.documents.scoring import SentenceScores
        from tallygram.tasks.documents.shading import shaded_lines

        if per not in ("token", "word"):
            raise OptionError(f'only a "token" or a "word" can be shaded, not {per!r}')
        require_distribution(self._model.is_distribution, "surprisal")
        model, (source, workers) = with_cache(self._model, cache), _opened(text, **how)
        batches = SentenceScores(model, per, None).batches(source_for(model, source), workers)
        return shaded_lines(batches, per)

    def rank(
        self,
        text: Text,
        *,
        against: "CorpusMethods | None" = None,
        cache: bool = False,
        **how: "Unpack[How]",
    ) -> Floats:
        """For each document, the figure by which `filter` ranks it. NaN if it has no words."""
        from tallygram.tasks.documents.ranking import rank_documents

        return rank_documents(self._ranking(against, cache), *_opened(text, **how))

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
        cache: bool = False,
        **how: "Unpack[How]",
    ) -> dict[str, Any]:
        """Write the files' best documents, as `tallygram filter` does, and return its summary.

        Without a rule or an output, return a preview of the figures; `html` makes it a page too.
        """
        from tallygram.tasks.documents.destinations import Destination
        from tallygram.tasks.documents.filtering import filter_rows
        from tallygram.tasks.documents.rules import chosen_rule

        ranking, (source, workers) = self._ranking(against, cache), _opened(text, **how)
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

    def _ranking(self, against: "CorpusMethods | None", cache: bool) -> "Ranking":
        from tallygram.tasks.documents.ranking import Ranking

        if not isinstance(against, CorpusMethods | None):
            raise TypeError("`against` is a model, from tallygram.load or tallygram.train")
        models = (self._model,) if against is None else (self._model, against._model)
        if cache or any(isinstance(model, Cached) for model in models):
            raise OptionError(
                "--cache rewards text for repeating itself, so spam would rank first. "
                "Filter and rank without it."
            )
        return Ranking(models)


class CachedModel(CorpusMethods, QueryMethods):
    """A model with a cache. It keeps nothing between calls: a context holds the document so far."""

    __slots__ = ("_model",)

    def __init__(self, model: Predictor) -> None:
        self._model = with_cache(model)

    @property
    def vocabulary(self) -> list[str]:
        """The columns of `distribution`."""
        return list(self._model.vocabulary.words)

    def __repr__(self) -> str:
        return f"<{self._model.order}-gram model with a cache>"


def _scoring(model: Predictor, per: str, entropy: bool, prefix: str) -> "DocumentScores | NewRows":
    from tallygram.model.operations.entropy import entropy_of
    from tallygram.tasks.documents.scoring import scoring

    return scoring(model, per, entropy_of(model) if entropy else None, prefix)


def _preview(
    ranking: "Ranking", source: Source, workers: Workers, html: PathLike | None
) -> dict[str, Any]:
    from tallygram.tasks.documents.preview import preview
    from tallygram.tasks.documents.preview_pages import preview_page

    if html is not None:
        check_output(html, [*source.paths, *_files_of(ranking.models)])
    figures = preview(ranking, source, workers)
    if html is not None:
        with open_output(html) as stream:
            stream.write(preview_page(figures).encode())
    return figures


def _classifying(models: Mapping[str, CorpusMethods], prefix: str, edges: Edges) -> "Classifying":
    from tallygram.tasks.documents.classifying import Classifying

    if not isinstance(models, Mapping) or not all(
        isinstance(model, CorpusMethods) for model in models.values()
    ):
        raise TypeError('expected a model for each label, as in {"en": tallygram.load("en.tally")}')
    for model in () if edges.bos else models.values():
        require_short_contexts(model._model)
    return Classifying(prefix, {label: model._model for label, model in models.items()}, edges)


def classify(
    models: Mapping[str, CorpusMethods],
    text: Text,
    *,
    prefix: str = "",
    bos: bool = True,
    eos: bool = True,
    **how: "Unpack[How]",
) -> Table:
    """Each document's row, with the `label` of its likeliest model and that one's `margin_bits`.

    Give `bos=False` and `eos=False` for a few words that are no sentence, such as a search query.
    """
    return _classifying(models, prefix, Edges(bos, eos)).table(*_opened(text, **how))


def write_classes(
    models: Mapping[str, CorpusMethods],
    text: Text,
    output: PathLike | None = None,
    *,
    output_dir: PathLike | None = None,
    format: str | None = None,
    prefix: str = "",
    bos: bool = True,
    eos: bool = True,
    **how: "Unpack[How]",
) -> None:
    """Write the rows of `classify` in flat memory: to a file, or to one for each input."""
    from tallygram.tasks.documents.destinations import Destination
    from tallygram.tasks.documents.running import run

    task, (source, workers) = _classifying(models, prefix, Edges(bos, eos)), _opened(text, **how)
    destination = Destination(output, output_dir, format, _files_of(task.models.values()))
    run(task, destination.jobs(source, task.layout), workers)
