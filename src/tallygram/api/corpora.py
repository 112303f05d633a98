"""What a model does with whole texts: evaluate them, score their rows, and restore them."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from tallygram.api.arguments import documented, files_among, opened
from tallygram.api.delivering import deliver, files_of
from tallygram.api.filtering import FilterMethods
from tallygram.api.queries import QueryMethods, edges_for
from tallygram.model.cache.cached import with_cache
from tallygram.model.operations.entropy import entropy_of
from tallygram.model.predictor import Predictor
from tallygram.model.search.paths import Candidates
from tallygram.rows.destinations import Destination
from tallygram.rows.reading.records import Field, Reading, Tally
from tallygram.rows.running import stream
from tallygram.rows.sources import Text
from tallygram.rows.table import Table
from tallygram.runtime.errors import OptionError
from tallygram.runtime.files import PathLike
from tallygram.runtime.workers import Workers
from tallygram.tasks import summaries
from tallygram.tasks.history import source_for
from tallygram.tasks.scoring import scoring
from tallygram.tasks.shading import shaded_lines
from tallygram.tasks.summaries import Scores, Summary
from tallygram.tasks.surprisal import refuse_a_word_a_row


class CorpusMethods(FilterMethods):
    __slots__ = ()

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
        model = with_cache(self._model, cache)
        source = opened(text, Reading(encoding, field, skip_bad_rows, input_format), is_corpus=True)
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
        model = with_cache(self._model, cache)
        source = opened(text, Reading(encoding, field, skip_bad_rows, input_format))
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
        model = with_cache(self._model, cache)
        reading = Reading(encoding, field, skip_bad_rows, input_format, group)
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
        source = source_for(
            model, opened(text, Reading(encoding, field, skip_bad_rows, input_format))
        )
        workers = Workers.choose(threads, client)
        yield from shaded_lines(stream(scoring(model, per, None, ""), source, workers, tally), per)
        tally.report_skipped()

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
