"""Many models on one test text, with intervals and a verdict. Start with `compare`."""

from __future__ import annotations  # so that help() shows Text, and not all that it stands for

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from tallygram.api.arguments import documented, files_among
from tallygram.api.corpora import CorpusMethods
from tallygram.api.model import load
from tallygram.comparison import report, wording
from tallygram.comparison.grid import Grid, any_is_fitted, choose_cells
from tallygram.comparison.measuring import Row, TokenizedTest
from tallygram.comparison.saved import Models, compare_saved, drop_folders, named
from tallygram.rows.reading.records import Field, Reading
from tallygram.rows.sources import Source, Text
from tallygram.runtime.display import html_table, printable
from tallygram.runtime.errors import OptionError, import_extra, notify, option
from tallygram.runtime.files import PathLike
from tallygram.runtime.notices import each_notice_at_most
from tallygram.runtime.resources import Resources
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import UNK
from tallygram.training.corpus import read_corpus
from tallygram.training.smoothing.method import Parameters
from tallygram.training.trainer import open_trainer, refuse_for_finished_model
from tallygram.training.word_choice import WordChoice


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. Print it, or show it in Jupyter, for a table and a verdict.

    Examples
    --------
    >>> result = tallygram.compare("train.txt", "test.txt", [1, 2], "kneser-ney")
    >>> result.best["order"], result.to_dict()["best"]
    (2, 'kneser-ney 2-gram')
    >>> len(result.models), len(result.to_pandas())
    (2, 2)
    """

    figures: dict[str, Any]

    @property
    def models(self) -> list[Row]:
        """A dict for each model, with its `name`, `rank`, `perplexity`, `interval` and more."""
        return self.figures["models"]

    @property
    def best(self) -> Row | None:
        """The dict of the model that ranks first, or None if no model could be ranked.

        Its lead over another model is clear if that model's `differs_from_best` is true.
        """
        return next((row for row in self.models if row["rank"] == 1), None)

    @property
    def verdict(self) -> str:
        """A few sentences that say which model is best, and whether its lead is clear."""
        return wording.verdict(self.figures)

    def to_dict(self) -> dict[str, Any]:
        """Give all the figures, as `tallygram compare --json` prints them.

        Returns
        -------
        dict
        """
        best = self.best and self.best["name"]
        notes = wording.notes(self.figures)
        return {**deepcopy(self.figures), "best": best, "verdict": self.verdict, "notes": notes}

    def to_pandas(self) -> Any:
        """Give a row for each model.

        Returns
        -------
        pandas.DataFrame
            Each interval becomes two columns, and a missing figure becomes NaN.
        """
        return import_extra("pandas").DataFrame(map(_flat, self.models))

    def __repr__(self) -> str:
        return printable(wording.describe(self.figures))

    def _repr_html_(self) -> str:
        remarks = [[text] for text in (self.verdict, *wording.notes(self.figures))]
        header, *rows = wording.table(self.figures)
        return (
            html_table(["", ""], wording.facts(self.figures))
            + html_table(header, rows)
            + html_table(["verdict"], remarks)
        )


def _flat(row: Row) -> Row:
    flat = {}
    for key, value in row.items():
        if key.endswith("interval"):
            flat[f"{key}_low"], flat[f"{key}_high"] = value or (np.nan, np.nan)
        else:
            is_figure = "perplexity" in key or key in ("ratio_to_best", "bits_per_byte")
            flat[key] = np.nan if value is None and is_figure else value
    return flat


@documented
def compare(
    train: Text | None = None,
    test: Text | None = None,
    orders: int | Iterable[int] | None = None,
    smoothing: str | Iterable[str] | None = None,
    tokenizer: str | None = None,
    *,
    models: Models | None = None,
    dev: Text | None = None,
    k: float | None = None,
    discount: float | None = None,
    weights: Sequence[float] | None = None,
    textbook: bool = False,
    vocabulary: PathLike | Iterable[str] | None = None,
    min_count: int = 1,
    max_vocabulary: int | None = None,
    seed: int = 0,
    html: PathLike | None = None,
    encoding: str = "UTF-8",
    field: Field = None,
    input_format: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    cache: bool = False,
) -> Comparison:
    """Find which model predicts a test text best, and whether its lead is clear.

    Give `train` to train each smoothing method at each order, or `models` to test finished ones.

    Parameters
    ----------
    train : path, list of Path, or iterable of sentences
        The training text, in any form that `tallygram.train` takes.
    test : path, list of Path, or iterable of sentences
        The test text. No parameter is ever fitted on it.
    orders : int or iterable of int, default (1, 2, 3)
        The orders to train.
    smoothing : str or iterable of str, optional
        The methods to train, as a list or with commas between them. By default, the eight classic
        methods that give a finite perplexity. "all" adds "mle" and "stupid-backoff".
    tokenizer : str, default "whitespace"
        How text is split into tokens. With `models`, it is for files that record no tokenizer.
    models : iterable or mapping, optional
        Two or more models or paths of model files, or a mapping from names to them.
    dev : path, list of Path, or iterable of sentences, optional
        Text to fit parameters on. By default, a part of the training text is held out for that.
    weights : sequence of float, optional
        Fixed weights, as in `tallygram.train`, for the highest of the orders.
    textbook : bool, default False
        Follow the conventions of Jurafsky and Martin, as in `tallygram.train`.
    seed : int, default 0
        The seed of the bootstrap, which gives the intervals.
    html : path, optional
        Write a report with charts to this file, whose name must end in .html.
    cache : bool, default False
        Give every model a cache, which favours the words of the text so far.

    Returns
    -------
    Comparison
        Print it for a table and a verdict. `best`, `models` and `to_pandas()` have the figures.

    Examples
    --------
    >>> import tallygram
    >>> text = ["the cat sat", "the dog sat", "a cat ran"]
    >>> result = tallygram.compare(text, ["the cat ran", "a dog sat"], [1, 2], "witten-bell")
    >>> result.best["name"]
    'witten-bell 2-gram'
    """
    if test is None or (train is None) == (models is None):
        raise OptionError(
            "compare takes a test text, and either a training text or models. Give `test`, and "
            "one of `train` and `models`."
        )
    if not isinstance(seed, Integral) or seed < 0:
        raise OptionError(f"{option('seed')} must be a whole number from 0 up, not {seed!r}")
    reading = Reading(encoding, field, skip_bad_rows, input_format)
    workers = Workers.choose(threads)
    test_source, seed = Source.of(test, reading), int(seed)
    parameters = Parameters(k, discount, weights, textbook=textbook or None)

    if models is not None:
        refuse_for_finished_model(
            orders=orders,
            smoothing=smoothing,
            dev=dev,
            vocabulary=vocabulary,
            min_count=min_count,
            max_vocabulary=max_vocabulary,
            **vars(parameters),
        )
        if len(pairs := named(models)) < 2:
            raise OptionError(
                f"{option('models')} takes two models or more. For one, use: tallygram perplexity"
            )
        files = [model for _, model in pairs if not isinstance(model, CorpusMethods)]
        report.check_inputs([*files, *test_source.paths], tokenizer, html)
        opener = partial(load, tokenizer=tokenizer, threads=threads)
        figures, measured, split_test = compare_saved(pairs, test_source, opener, seed, cache)
        result = Comparison(deepcopy({"test": test_source.name, **figures}))
        if html is not None:
            figures |= report.file_names(test=test_source)
            if not isinstance(models, Mapping):
                drop_folders(figures["models"])
            report.save(html, report.saved_page(figures, measured, split_test))
        return result

    assert train is not None
    cells = choose_cells(orders, smoothing, parameters)
    source, dev_source = Source.of(train, reading), None if dev is None else Source.of(dev, reading)
    dev_paths = dev_source.paths if dev_source else []
    inputs = [*source.paths, *test_source.paths, *dev_paths, *files_among(vocabulary)]
    report.check_inputs(inputs, tokenizer, html)
    if dev_source and not any_is_fitted(cells, parameters):
        notify(f"{option('dev')} is not used: none of these methods has a parameter left to fit.")
    # The report always sets a unigram against a bigram.
    highest = max(1 if html is None else 2, *(cell.order for cell in cells))
    with (
        each_notice_at_most(1),
        open_trainer(
            source,
            [0] * highest,
            tokenizer,
            words=WordChoice.of(vocabulary, min_count, max_vocabulary, reading),
            resources=Resources(workers),
        ) as trainer,
    ):
        splitting = trainer.tokenizer, trainer.text.vocabulary
        split_test = TokenizedTest.read(test_source.name, test_source.blocks(), *splitting)
        if dev_source:  # Read it once: it may be a pipe, and the learning curve fits again.
            dev_ids = list(read_corpus(dev_source, *splitting))
            trainer.fitting_text = replace(trainer.fitting_text, dev=lambda: dev_ids)
        gives_zero = textbook or any(cell.smoothing == "interpolation" for cell in cells)
        if gives_zero and UNK in split_test.corpus.ids and not trainer.text.frequencies[UNK]:
            notify(
                "The textbook's formulas give probability zero to the test's unknown words. To "
                "count rare training words as <unk>, as the textbook does, give "
                f"{option('min_count', 2)}."
            )
        grid = Grid(trainer, split_test, parameters, cache)
        measured = grid.measure(cells)
        figures = {
            "train": source.name,
            "test": test_source.name,
            **grid.figures(measured, seed),
            "dev": dev_source and dev_source.name,
        }
        if html is not None:
            names = report.file_names(train=source, test=test_source, dev=dev_source)
            report.save(html, report.grid_page(figures | names, grid, measured))
    return Comparison(figures)
