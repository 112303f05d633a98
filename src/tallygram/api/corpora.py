"""What a model does with whole texts: evaluate them, score their rows, rank and filter them."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from tallygram.model.backoff import BackoffModel, require_distribution
from tallygram.runtime.arrays import Floats
from tallygram.runtime.errors import OptionError
from tallygram.runtime.files import PathLike
from tallygram.runtime.workers import Workers
from tallygram.tasks import evaluation
from tallygram.tasks.documents.destinations import Destination
from tallygram.tasks.documents.filtering import Filtering, Rule
from tallygram.tasks.documents.ranking import Ranking, rank_documents
from tallygram.tasks.documents.scoring import Scoring
from tallygram.tasks.documents.shading import shaded_lines
from tallygram.tasks.evaluation import Scores, Summary
from tallygram.tasks.rows import score_rows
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


class CorpusMethods:
    __slots__ = ()
    _model: BackoffModel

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
        from tallygram.tasks.operations.entropy import next_word_entropy

        return Scoring(self._model, per, next_word_entropy if entropy else None, prefix)

    def shade(self, text: Text, *, per: str = "word", **how: "Unpack[How]") -> Iterator[str]:
        """Lines for a terminal: a legend, then each sentence with its surprisal in colour."""
        if per not in ("token", "word"):
            raise OptionError(f'only a "token" or a "word" can be shaded, not {per!r}')
        require_distribution(self._model.is_distribution, "surprisal")
        return shaded_lines(score_rows(self._model, *_opened(text, **how), per), per)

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
        **how: "Unpack[How]",
    ) -> dict[str, Any]:
        """Write the files' best documents, as `tallygram filter` does, and return its summary."""
        ranking, (source, workers) = self._ranking(against), _opened(text, **how)
        rule = Rule.of(ranking, max_perplexity, max_difference, keep, buckets)
        destination = Destination(output, output_dir, format, _files_of(ranking.models))
        return Filtering(ranking, rule, source, destination, workers).write()

    def _ranking(self, against: "CorpusMethods | None") -> Ranking:
        if not isinstance(against, CorpusMethods | None):
            raise TypeError("`against` is a model, from tallygram.load or tallygram.train")
        return Ranking((self._model,) if against is None else (self._model, against._model))
