"""`tallygram.compare`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral

from tallygram.api.corpora import CorpusMethods
from tallygram.api.model import load
from tallygram.comparison.grid import Grid, filtered_notices, first_time_only, plan
from tallygram.comparison.measuring import TokenizedTest
from tallygram.comparison.pages import grid_page, saved_page
from tallygram.comparison.report import check_report
from tallygram.comparison.result import Comparison, figures_of_grid
from tallygram.comparison.saved import Models, compare_saved, named
from tallygram.rows.reading.records import Reading
from tallygram.rows.sources import Source, Text
from tallygram.runtime.errors import OptionError, notify
from tallygram.runtime.files import PathLike
from tallygram.runtime.workers import Workers
from tallygram.text.tokenizers import tokenizer_files
from tallygram.training.corpus import read_corpus
from tallygram.training.smoothing import smoothing_named
from tallygram.training.smoothing.method import Parameters
from tallygram.training.trainer import Resources, open_trainer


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
    seed: int = 0,
    html: PathLike | None = None,
    encoding: str = "UTF-8",
    field: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    cache: bool = False,
) -> Comparison:
    """Train each smoothing method at each order, or take finished `models`, and test them all.

    `models` holds paths or models, or maps names to them. `html` names a report to write.
    The other options are those of `tallygram compare`.
    """
    if test is None or (train is None) == (models is None):
        raise OptionError("compare takes a test text, and either a training text or models")
    if not isinstance(seed, Integral) or seed < 0:
        raise OptionError(f"--seed must be a whole number from 0 up, not {seed!r}")
    reading, workers = Reading(encoding, field, skip_bad_rows), Workers.choose(threads)
    test_source, seed = Source.of(test, reading), int(seed)

    if models is not None:
        for_training = {"orders": orders, "smoothing": smoothing, "dev": dev, "k": k}
        for option, value in (for_training | {"discount": discount, "weights": weights}).items():
            if value is not None:
                raise OptionError(f"--{option} is for training. Leave it out with --models.")
        pairs = named(models)
        files = [model for _, model in pairs if not isinstance(model, CorpusMethods)]
        check_inputs([*files, *test_source.paths], tokenizer, html)
        opener = partial(load, tokenizer=tokenizer, threads=threads)
        findings = compare_saved(pairs, test_source, opener, seed, cache)
        if html is not None:
            saved_page(findings).save(html)
        return Comparison(findings.figures)

    assert train is not None
    parameters = Parameters(k, discount, weights)
    cells = plan(orders, smoothing, parameters)
    source, dev_source = Source.of(train, reading), None if dev is None else Source.of(dev, reading)
    dev_paths = dev_source.paths if dev_source else []
    check_inputs([*source.paths, *test_source.paths, *dev_paths], tokenizer, html)
    if dev_source and not any(
        smoothing_named(cell.smoothing).is_fitted(parameters) for cell in cells
    ):
        notify("--dev is not used: none of these methods has a parameter left to fit.")
    # The report always sets a unigram against a bigram.
    highest = max(1 if html is None else 2, *(cell.order for cell in cells))
    with (
        filtered_notices(first_time_only()),
        open_trainer(source, [0] * highest, tokenizer, resources=Resources(workers)) as trainer,
    ):
        splitting = trainer.tokenizer, trainer.text.vocabulary
        tokenized = TokenizedTest.read(test_source.name, test_source.blocks(), *splitting)
        if dev_source:  # Read once: it may be a pipe, and the learning curve fits again.
            dev_ids = list(read_corpus(dev_source, *splitting))
            trainer.fitting_text = replace(trainer.fitting_text, dev=lambda: dev_ids)
        grid = Grid(trainer, tokenized, parameters, cache)
        measured = grid.measure(cells, keep_tokens=html is not None)
        in_train = trainer.text.contains(tokenized.corpus)
        figures = figures_of_grid(source.name, tokenized, measured, in_train, seed)
        figures["dev"] = dev_source.name if dev_source else None
        if html is not None:
            grid_page(figures, grid, measured, in_train).save(html)
    return Comparison(figures)


def check_inputs(paths: Sequence[PathLike], tokenizer: str | None, html: PathLike | None) -> None:
    """Refuse, before any work, what would otherwise fail after it."""
    if list(map(str, paths)).count("-") > 1:
        raise OptionError("standard input can be read only once. Name a file for the other text.")
    if html is not None:
        check_report(html, [*paths, *tokenizer_files(tokenizer)])
