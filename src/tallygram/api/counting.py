"""`tallygram.count`."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any

from tallygram.api.arguments import documented, files_among
from tallygram.rows.columns import Columns
from tallygram.rows.encoding import row_format
from tallygram.rows.reading.records import Field, Reading
from tallygram.rows.sources import Source, Text
from tallygram.rows.table import Table
from tallygram.rows.writing import write_columns
from tallygram.runtime.budget import Budget
from tallygram.runtime.errors import OptionError, notify, option
from tallygram.runtime.files import PathLike, check_output, extension
from tallygram.runtime.resources import Resources, temp_dir_for
from tallygram.runtime.workers import Workers
from tallygram.text.tokenizers import tokenizer_files
from tallygram.training.frequencies.ngrams import Selection, ranked_ngrams
from tallygram.training.frequencies.phrases import ranked_phrases, read_phrases
from tallygram.training.trainer import open_trainer, pruning_thresholds


@documented
def count(
    text: Text,
    order: int | None = None,
    tokenizer: str | None = None,
    *,
    top: int | None = None,
    min_count: int = 0,
    phrases: PathLike | Iterable[str] | None = None,
    markers: bool = False,
    output: PathLike | None = None,
    format: str | None = None,
    memory: str | int | None = None,
    temp_dir: PathLike | None = None,
    encoding: str = "UTF-8",
    field: Field = None,
    input_format: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    client: Any = None,
) -> Table | None:
    """List a text's n-grams and their counts, most frequent first.

    Parameters
    ----------
    order : int, optional
        The length of the n-grams. By default 3.
    top : int, optional
        List only this many.
    min_count : int
        List only those that were seen this often.
    phrases : path or list of str, optional
        Count just these phrases, which may have any lengths.
    markers : bool
        Also list the n-grams that have <s> or </s>.
    output : str or Path, optional
        Write the rows to this file. A name that ends in .counts gets the n-grams of every
        order up to `order`, in SRILM's format.

    Returns
    -------
    Table or None
        The columns `ngram` and `count`. None if the rows are written to `output` instead.

    Examples
    --------
    >>> tallygram.count(["to be or not to be"], order=2, top=1)["ngram"].tolist()
    ['to be']
    """
    selection = Selection(top, min_count, markers)
    reading = Reading(encoding, field, skip_bad_rows, input_format)
    source, workers = Source.of(text, reading), Workers.choose(threads, client)
    thresholds = pruning_thresholds(3 if order is None else order, None)
    all_orders = output is not None and format is None and extension(output) == ".counts"
    if phrases is not None and (order is not None or all_orders):
        raise OptionError(
            f"{option('phrases')} counts phrases of any lengths. Leave out {option('order')}, "
            "and write them as .tsv or .csv, since a .counts file holds all n-grams."
        )
    if output is not None:
        check_output(output, [*source.paths, *files_among(phrases), *tokenizer_files(tokenizer)])
        format = "counts" if all_orders else row_format(output, format)

    def batches() -> Generator[Columns, None, None]:
        if phrases is not None:
            fitting = Budget.of(memory).reserving(0, "counting").workers(workers)
            yield ranked_phrases(
                source, read_phrases(phrases, reading), tokenizer, selection, fitting
            )
            return
        resources = Resources(workers, memory, temp_dir_for(output, temp_dir))
        highest = len(thresholds)
        with open_trainer(source, thresholds, tokenizer, resources=resources) as trainer:
            for n in range(1 if all_orders else highest, highest + 1):
                counts = replace(trainer.counts.up_to(n), is_last_use=n == highest)
                yield from ranked_ngrams(counts, selection, trainer.budget)

    with closing(batches()) as rows:
        if output is None:
            return Table(rows)
        write_columns(rows, output, str(format), Budget.of(memory).workers(workers))
    if all_orders and not markers:
        notify(
            "To estimate a model from these counts, <s> and </s> are needed: add "
            f"{option('markers', True)}."
        )
    return None
