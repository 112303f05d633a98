"""What a model does with whole texts: evaluate them, score their rows, rank and filter them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tallygram.api.arguments import documented, files_among, opened
from tallygram.api.queries import QueryMethods, edges_for
from tallygram.model.cache.cached import with_cache
from tallygram.model.operations.entropy import entropy_of
from tallygram.model.predictor import Predictor
from tallygram.model.search.paths import Candidates
from tallygram.rows.destinations import Destination
from tallygram.rows.reading.records import Field, PlainRows, Reading, Tally
from tallygram.rows.running import Task, collect, gather_notes, run_task, stream
from tallygram.rows.sources import Source, Text
from tallygram.rows.table import Table
from tallygram.runtime.arrays import Floats
from tallygram.runtime.errors import OptionError, option
from tallygram.runtime.files import PathLike
from tallygram.runtime.workers import Workers
from tallygram.tasks import summaries
from tallygram.tasks.filtering.cutting import filter_rows
from tallygram.tasks.filtering.preview import preview
from tallygram.tasks.filtering.ranking import Ranking
from tallygram.tasks.filtering.rules import CutLimits, chosen_rule
from tallygram.tasks.history import source_for
from tallygram.tasks.scoring import scoring
from tallygram.tasks.shading import shaded_lines
from tallygram.tasks.summaries import Scores, Summary
from tallygram.tasks.surprisal import refuse_a_word_a_row
from tallygram.text.fit import notice_unknown_words


class CorpusMethods:
    __slots__ = ()
    _model: Predictor

    def with_cache(self) -> "CachedModel":
        """Give this model a cache, as if `cache=True` were passed to every call.

        Returns
        -------
        CachedModel

        Examples
        --------
        >>> repetitive = ["the book the book the book the book"]
        >>> model.with_cache().perplexity(repetitive) < model.perplexity(repetitive)
        True
        """
        return CachedModel(self._model)

    @documented
    def perplexity(
        self,
        text: Text,
        *,
        bos: bool = True,
        eos: bool = True,
        cache: bool = False,
        encoding: str = "UTF-8",
        field: Field = None,
        input_format: str | None = None,
        skip_bad_rows: bool = False,
        threads: int | None = None,
        client: Any = None,
    ) -> float:
        """The perplexity of a whole text. Lower is better.

        Each sentence's </s> is predicted too, and an unknown word is scored as <unk>.

        Parameters
        ----------

        Returns
        -------
        float

        Examples
        --------
        >>> round(model.perplexity("test.txt"), 1)
        11.6
        """
        source = opened(text, Reading(encoding, field, skip_bad_rows, input_format), is_corpus=True)
        return self.summarize(
            source, bos=bos, eos=eos, cache=cache, threads=threads, client=client
        ).perplexity

    @documented
    def summarize(
        self,
        text: Text,
        *,
        bos: bool = True,
        eos: bool = True,
        cache: bool = False,
        encoding: str = "UTF-8",
        field: Field = None,
        input_format: str | None = None,
        skip_bad_rows: bool = False,
        threads: int | None = None,
        client: Any = None,
    ) -> Summary:
        """Compute a whole text's perplexity and related figures. Memory does not grow with it.

        Parameters
        ----------

        Returns
        -------
        Summary
            With `perplexity`, `words`, `oov`, `bits_per_byte` and more as attributes.

        Examples
        --------
        >>> summary = model.summarize(["Can I help you ?", "Thank you , Zebedee ."])
        >>> summary.words, summary.oov
        (10, 1)
        """
        model, source = (
            with_cache(self._model, cache),
            opened(text, Reading(encoding, field, skip_bad_rows, input_format), is_corpus=True),
        )
        return summaries.summarize(
            model, source, Workers.choose(threads, client), edges_for([model], bos, eos)
        )

    @documented
    def evaluate(
        self,
        text: Text,
        *,
        bos: bool = True,
        eos: bool = True,
        cache: bool = False,
        encoding: str = "UTF-8",
        field: Field = None,
        input_format: str | None = None,
        skip_bad_rows: bool = False,
        threads: int | None = None,
        client: Any = None,
    ) -> Scores:
        """Score each sentence of a plain-text file, or each item of a list or row of a table.

        Parameters
        ----------

        Returns
        -------
        Scores
            The figures of `summarize`, and arrays such as `log10_probabilities` and
            `perplexities`. A blank or missing item has NaN there.

        Examples
        --------
        >>> model.evaluate(["Can I help you ?", "you help I Can ?"]).perplexities.argmin().item()
        0
        """
        model, source = (
            with_cache(self._model, cache),
            opened(text, Reading(encoding, field, skip_bad_rows, input_format)),
        )
        return summaries.evaluate(
            model, source, Workers.choose(threads, client), edges_for([model], bos, eos)
        )

    @documented
    def table(
        self,
        text: Text,
        output: PathLike | None = None,
        *,
        output_dir: PathLike | None = None,
        format: str | None = None,
        per: str | None = None,
        group: str | None = None,
        entropy: bool = False,
        prefix: str = "",
        cache: bool = False,
        encoding: str = "UTF-8",
        field: Field = None,
        input_format: str | None = None,
        skip_bad_rows: bool = False,
        threads: int | None = None,
        client: Any = None,
    ) -> Table | None:
        """Score each sentence, token, word, document or file, and give a row for each.

        These are the rows of `tallygram score`. `write_scores` is another name for this method.

        Parameters
        ----------
        per : {"sentence", "token", "word", "document", "file"}, optional
            What a row is about. By default a sentence, or a document if there are several fields.
        group : str, optional
            A column. Consecutive rows with one value there are one text, as in a corpus with a
            word in each row. With `per="word"`, each row that goes in gives one row.
        entropy : bool
            Add the entropy of the model's prediction before each token or word.

        Returns
        -------
        Table or None
            None if the rows are written to a file instead. Memory then does not grow with the text.

        Examples
        --------
        >>> model.table(["Thank you ."], per="word")["word"].tolist()
        ['Thank', 'you', '.', '</s>']
        """
        model, reading = (
            with_cache(self._model, cache),
            Reading(encoding, field, skip_bad_rows, input_format, group),
        )
        per = per or ("document" if reading.fields[1:] else "sentence")
        task = scoring(model, per, entropy_of(model) if entropy else None, prefix)
        source = opened(text, reading)
        if group is None and per in ("token", "word"):
            source = refuse_a_word_a_row(source)
        destination = Destination(output, output_dir, format, files_of([model]))
        return deliver(task, [model], source, destination, Workers.choose(threads, client))

    write_scores = table

    @documented
    def shade(
        self,
        text: Text,
        *,
        per: str = "word",
        cache: bool = False,
        encoding: str = "UTF-8",
        field: Field = None,
        input_format: str | None = None,
        skip_bad_rows: bool = False,
        threads: int | None = None,
        client: Any = None,
    ) -> Iterator[str]:
        """Format each sentence for a terminal, with each word shaded by its surprisal.

        Parameters
        ----------
        per : {"word", "token"}
            What gets a shade.

        Returns
        -------
        iterator of str
            A legend, and then a line for each sentence.

        Examples
        --------
        >>> legend, line = model.shade(["Thank you ."])
        >>> "Thank" in line
        True
        """
        if per not in ("token", "word"):
            raise OptionError(f'only a "token" or a "word" can be shaded, not {per!r}')
        model, tally = with_cache(self._model, cache), Tally()
        source, workers = (
            source_for(model, opened(text, Reading(encoding, field, skip_bad_rows, input_format))),
            Workers.choose(threads, client),
        )
        yield from shaded_lines(stream(scoring(model, per, None, ""), source, workers, tally), per)
        tally.report_skipped()

    @documented
    def rank(
        self,
        text: Text,
        *,
        against: "CorpusMethods | None" = None,
        cache: bool = False,
        encoding: str = "UTF-8",
        field: Field = None,
        input_format: str | None = None,
        skip_bad_rows: bool = False,
        threads: int | None = None,
        client: Any = None,
    ) -> Floats:
        """Give each document the figure by which `filter` ranks it. Lower is better.

        Parameters
        ----------
        cache : bool
            Refused, since a cache rewards text that repeats itself.

        Returns
        -------
        numpy.ndarray
            Each document's spelled perplexity, in which an unknown word also pays for its letters.
            With `against`, the difference of the two models' cross-entropies, in bits. A document
            without words has NaN.

        Examples
        --------
        >>> model.rank(["qzx $$$ jjw", "Thank you ."]).argmin().item()
        1
        """
        ranking, tally = self._ranking(against, cache), Tally()
        source = source_for_all(
            ranking.models, opened(text, Reading(encoding, field, skip_bad_rows, input_format))
        )
        values = [
            np.empty(0),
            *gather_notes(ranking, source, Workers.choose(threads, client), tally),
        ]
        tally.report_skipped()
        notice_unknown_words(self._model.tokenizer.name, tally.counts)
        return np.concatenate(values)

    @documented
    def filter(
        self,
        text: Text,
        output: PathLike | None = None,
        *,
        output_dir: PathLike | None = None,
        format: str | None = None,
        max_perplexity: float | None = None,
        keep: float | str | None = None,
        buckets: Sequence[float | str] | None = None,
        against: "CorpusMethods | None" = None,
        max_difference: CutLimits = None,
        min_perplexity: float | None = None,
        max_spelled_perplexity: CutLimits = None,
        html: PathLike | None = None,
        cache: bool = False,
        encoding: str = "UTF-8",
        field: Field = None,
        input_format: str | None = None,
        skip_bad_rows: bool = False,
        threads: int | None = None,
        client: Any = None,
    ) -> dict[str, Any]:
        """Write the most fluent documents of files or of a table. Without a rule, preview them.

        Parameters
        ----------
        max_perplexity : float, optional
            Keep the rows whose plain perplexity is at most this.
        min_perplexity : float, optional
            Keep the rows whose plain perplexity is at least this.
        keep : float or str, optional
            Keep this share of the rows, such as 0.3 or "30%", by the figure that `rank` gives.
        buckets : two shares, optional
            Write a head, a middle and a tail, cut after these shares, such as [0.3, 0.6].
        max_spelled_perplexity : float or two floats, optional
            Keep the rows whose `rank` is at most this. Two limits make three buckets.
        max_difference : float or two floats, optional
            With `against`, keep the rows whose `rank` is at most this. Two limits make buckets.
        html : str or Path, optional
            Also write the preview as a page.
        cache : bool
            Refused, since a cache rewards text that repeats itself.

        Returns
        -------
        dict
            How many rows were kept and dropped, and where the cut was. Without a rule, the
            preview's quantiles, histogram and examples.

        Examples
        --------
        >>> summary = model.filter("test.txt", "kept.txt", keep="50%")
        >>> summary["kept"], summary["dropped"]
        (2, 2)
        """
        ranking, workers = self._ranking(against, cache), Workers.choose(threads, client)
        source = source_for_all(
            ranking.models, opened(text, Reading(encoding, field, skip_bad_rows, input_format))
        )
        limits = min_perplexity, max_perplexity, max_spelled_perplexity, max_difference
        rule = chosen_rule(against is not None, keep, buckets, *limits)
        destination = Destination(output, output_dir, format, files_of(ranking.models))
        if rule is None:
            if destination.is_given:
                raise OptionError(
                    "give a rule that says which documents to keep, such as "
                    f"{option('keep', '30%')} or {option('max_perplexity')}. For a preview of the "
                    "scores, name no output."
                )
            return preview(ranking, source, workers, html, destination.other_inputs)
        if html is not None:
            raise OptionError(
                f"{option('html')} writes the preview, which is made without a rule. Leave out "
                f"either the rule or {option('html')}."
            )
        first, source = source.peeked() if not source.paths else (None, source)
        if isinstance(first, PlainRows):
            raise OptionError("filter reads files and tables. For a list of texts, use `rank`.")
        return filter_rows(ranking, rule, destination.jobs(source, rule.layout), workers)

    @documented
    def restore(
        self,
        text: Text,
        output: PathLike | None = None,
        *,
        map: PathLike | Mapping[str, Candidates] | None = None,
        output_dir: PathLike | None = None,
        format: str | None = None,
        prefix: str = "",
        encoding: str = "UTF-8",
        field: Field = None,
        input_format: str | None = None,
        skip_bad_rows: bool = False,
        threads: int | None = None,
        client: Any = None,
    ) -> list[str] | None:
        """Put capitals and accents back, choosing the most probable spelling of each sentence.

        Parameters
        ----------
        map : path or dict, optional
            The candidates for each token, in place of the model's own words. A file has SRILM's
            format: on each line a token, and then its candidates, with optional probabilities.

        Returns
        -------
        list of str or None
            A text for each line or row. None if they are written instead.

        Examples
        --------
        >>> model.restore(["can i help you ?"])
        ['Can I help you ?']
        """
        from tallygram.tasks.restore import Restorer, Restoring, read_map  # slow to import

        given = read_map(map, encoding) if isinstance(map, str | os.PathLike) else map
        model = self._model.without_cache
        task = Restoring(Restorer.of(model, given), given, prefix)
        source = opened(text, Reading(encoding, field, skip_bad_rows, input_format))
        destination = Destination(
            output, output_dir, format, [*files_of([model]), *files_among(map)]
        )
        table = deliver(task, [model], source, destination, Workers.choose(threads, client))
        return None if table is None else list(table.get(f"{prefix}restored", ()))

    def _ranking(self, against: "CorpusMethods | None", cache: bool) -> Ranking:
        if not isinstance(against, CorpusMethods | None):
            raise TypeError("`against` must be a model, from tallygram.load or tallygram.train")
        models = (self._model,) if against is None else (self._model, against._model)
        if cache or any(model.has_cache for model in models):
            raise OptionError(
                f"{option('cache')} rewards text for repeating itself, so spam would rank first. "
                "Filter and rank without it."
            )
        return Ranking(models)


class CachedModel(CorpusMethods, QueryMethods):
    """A model that favours words from the text so far, as `LanguageModel.with_cache` returns it.

    It scores, predicts and generates with the same methods as `LanguageModel`. It remembers nothing
    between calls, so pass the whole text so far as the context.

    Examples
    --------
    >>> cached, so_far = model.with_cache(), "the book is the"
    >>> cached.probability("book", so_far) > model.probability("book", so_far)
    True
    """

    __slots__ = ("_model",)

    def __init__(self, model: Predictor) -> None:
        self._model = with_cache(model)

    def __repr__(self) -> str:
        return f"<{self.order}-gram model with a cache>"


def files_of(models: Iterable[Predictor]) -> list[str]:
    return [model.origin.path for model in models if model.origin]


def source_for_all(models: Iterable[Predictor], source: Source) -> Source:
    for model in models:
        source = source_for(model, source)
    return source


def deliver(
    task: Task,
    models: Sequence[Predictor],
    source: Source,
    destination: Destination,
    workers: Workers,
) -> Table | None:
    """A task's rows as a table, unless they are to be written."""
    source, table = source_for_all(models, source), None
    if destination.is_given:
        tally = run_task(task, destination.jobs(source, task.layout), workers)
    else:
        table = collect(task, source, workers, tally := Tally())
        tally.report_skipped()
    notice_unknown_words(models[0].tokenizer.name, tally.counts)
    return table
