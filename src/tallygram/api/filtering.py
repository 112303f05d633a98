"""Rank documents by a model, and keep the best."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tallygram.api.arguments import documented, opened
from tallygram.api.delivering import files_of, source_for_all
from tallygram.model.predictor import Predictor
from tallygram.rows.destinations import Destination
from tallygram.rows.reading.records import Field, PlainRows, Reading, Tally
from tallygram.rows.running import gather_notes
from tallygram.rows.sources import Text
from tallygram.runtime.arrays import Floats
from tallygram.runtime.errors import OptionError, option
from tallygram.runtime.files import PathLike
from tallygram.runtime.workers import Workers
from tallygram.tasks.filtering.cutting import filter_rows
from tallygram.tasks.filtering.preview import preview
from tallygram.tasks.filtering.ranking import Ranking
from tallygram.tasks.filtering.rules import CutLimits, chosen_rule
from tallygram.text.fit import notice_unknown_words


class FilterMethods:
    __slots__ = ()
    _model: Predictor

    @documented
    def rank(
        self,
        text: Text,
        *,
        against: "FilterMethods | None" = None,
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
        against: "FilterMethods | None" = None,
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

    def _ranking(self, against: "FilterMethods | None", cache: bool) -> Ranking:
        if not isinstance(against, FilterMethods | None):
            raise TypeError("`against` must be a model, from tallygram.load or tallygram.train")
        models = (self._model,) if against is None else (self._model, against._model)
        if cache or any(model.has_cache for model in models):
            raise OptionError(
                f"{option('cache')} rewards text for repeating itself, so spam would rank first. "
                "Filter and rank without it."
            )
        return Ranking(models)
