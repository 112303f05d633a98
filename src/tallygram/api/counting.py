"""`tallygram.count`."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

from tallygram.rows.reading.sources import Reading, Source, Text
from tallygram.rows.tables import Columns, Table, row_format
from tallygram.runtime.budget import Budget
from tallygram.runtime.errors import OptionError, notify
from tallygram.runtime.files import PathLike, check_output, extension, open_output
from tallygram.runtime.workers import Workers
from tallygram.tasks.documents.chunks import composed
from tallygram.tasks.documents.writing import folder_beside, open_writer
from tallygram.text.tokenizers import tokenizer_files
from tallygram.training.frequencies.ngrams import Selection, ranked_ngrams
from tallygram.training.frequencies.phrases import ranked_phrases, read_phrases
from tallygram.training.trainer import Resources, open_trainer, pruning_thresholds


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
    encoding: str = "UTF-8",
    field: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    memory: str | int | None = None,
    temp_dir: PathLike | None = None,
    client: Any = None,
) -> Table | None:
    """The n-grams of one order (by default 3), or some phrases, as `ngram` and `count`.

    The most frequent come first. The options are those of `tallygram count`. With `output`, the
    rows are written as they come, within `memory`, and nothing is returned.
    """
    selection, reading = Selection(top, min_count, markers), Reading(encoding, field, skip_bad_rows)
    source, workers = Source.of(text, reading), Workers.choose(threads, client)
    thresholds = pruning_thresholds(3 if order is None else order, None)
    all_orders = output is not None and format is None and extension(output) == ".counts"
    if phrases is not None and order is not None:
        raise OptionError("--phrases counts phrases of any lengths. Leave out --order.")
    if output is not None:
        lists = [phrases] if isinstance(phrases, str | os.PathLike) else []
        check_output(output, [*source.paths, *lists, *tokenizer_files(tokenizer)])
        format, temp_dir = row_format(output, format), temp_dir or folder_beside(output)
    if phrases is not None and all_orders:
        raise OptionError("a .counts file holds all n-grams. Write --phrases as .tsv or .csv.")

    def batches() -> Generator[Columns, None, None]:
        if phrases is not None:
            listed, fitting = (
                read_phrases(phrases, reading),
                Budget.of(memory).reserving(0, "counting"),
            )
            yield ranked_phrases(source, listed, tokenizer, selection, fitting.workers(workers))
            return
        resources, highest = Resources(workers, memory, temp_dir), len(thresholds)
        with open_trainer(source, thresholds, tokenizer, resources=resources) as trainer:
            for n in range(1 if all_orders else highest, highest + 1):
                counts = replace(trainer.counts.up_to(n), is_last_use=n == highest)
                yield from ranked_ngrams(counts, selection, trainer.budget)

    with closing(batches()) as rows:
        if output is None:
            return Table(rows)
        if all_orders:
            _write_counts(rows, output, markers)
        else:
            with open_writer(output, None) as writer:
                for columns in rows:
                    writer.write(composed(source.name, columns, str(format)))
    return None


def _write_counts(batches: Iterator[Columns], output: PathLike, markers: bool) -> None:
    """SRILM's format: the words, a tab and the count, with no heading and no quoting."""
    with open_output(output) as stream:
        for columns in batches:
            table = Table([columns])
            lines = map("{}\t{}\n".format, table["ngram"].tolist(), table["count"].tolist())
            stream.write("".join(lines).encode())
    if not markers:
        notify("To estimate a model from these counts, SRILM needs <s> and </s>: add --markers.")
