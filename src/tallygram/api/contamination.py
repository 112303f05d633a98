"""`tallygram.overlap`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from tallygram.rows.reading.sources import Reading, Source, Text
from tallygram.rows.tables import Table
from tallygram.runtime.errors import OptionError, TallygramError, notify
from tallygram.runtime.files import PathLike, display_name
from tallygram.runtime.files.inputs import can_be_reread
from tallygram.runtime.workers import Workers
from tallygram.tasks.contamination.coverage import Coverage, HeldSource
from tallygram.tasks.contamination.runs import Runs
from tallygram.tasks.contamination.search import NOWHERE, search
from tallygram.tasks.documents.destinations import Destination, Layout
from tallygram.tasks.documents.jobs import Job, each_input
from tallygram.text.fit import unspaced_share
from tallygram.text.tokenizers import tokenizer_files, tokenizer_named
from tallygram.text.tokenizers.folding import Folding

_SPLITTING_ON_SPACES = ("whitespace", "ascii", "words", "speech:lower", "speech:upper")


class Overlap(Table):
    """The test's rows. `summary` has the figures that `tallygram overlap` prints."""

    def __init__(self, rows: Table, summary: dict[str, int]) -> None:
        super().__init__([dict(rows)])
        self.summary = summary


def overlap(
    test: Text,
    corpus: Text,
    length: int = 13,
    tokenizer: str | None = None,
    *,
    output: PathLike | None = None,
    output_dir: PathLike | None = None,
    format: str | None = None,
    prefix: str = "",
    encoding: str = "UTF-8",
    field: str | None = None,
    test_field: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    client: Any = None,
) -> Overlap:
    """Each test document's row, with the share of it that is `covered` by runs in the corpus.

    The options are those of `tallygram overlap`. `output` gets these rows too, and `output_dir`
    the corpus's files without the documents that match.
    """
    if not isinstance(length, Integral) or length < 1:
        raise OptionError(f"--length is a number of tokens from 1 up, not {length!r}")
    reading, workers = Reading(encoding, field, skip_bad_rows), Workers.choose(threads, client)
    items = Source.of(test, reading if test_field is None else replace(reading, field=test_field))
    documents = _without(items, Source.of(corpus, reading))
    items = _read_test(items)
    inputs = [*items.paths, *documents.paths, *tokenizer_files(tokenizer)]
    writing = _writing(items, output, format, inputs)
    runs = _runs(items, tokenizer, length)
    names, sizes = [each.name for each in each_input(documents)], runs.item_sizes
    Coverage(prefix, items, names, sizes, np.zeros_like(sizes), np.full_like(sizes, NOWHERE))
    cleaning = _cleaning(documents, output_dir, inputs, output)

    places, counts = search(runs, documents, cleaning, output or "-", workers)
    if not counts["rows"]:
        raise TallygramError(f"{documents.name}: the corpus is empty.")
    coverage = Coverage(prefix, items, names, sizes, *runs.by_item(places, NOWHERE))
    for job in writing:
        for_parquet = job.format_for(items.batches[0]) == "parquet"
        replace(coverage, for_parquet=for_parquet).write(job, Workers(1))
    summary = _summary(coverage, length, counts)
    if cleaning and summary["touched_short"]:
        notify(
            f"{summary['touched_short']:,} of the touched items have fewer than {length} tokens. "
            "Every document that holds one was left out, even if it is just a common phrase."
        )
    return Overlap(coverage.table(items, Workers(1)), summary)


def _without(test: Source, corpus: Source) -> Source:
    """A folder or a pattern often takes in the test, which would then cover itself."""
    if all("-" in map(str, source.paths) for source in (test, corpus)):
        raise OptionError("the test and the corpus cannot both be standard input.")
    own = list(filter(can_be_reread, test.paths))
    shared = [
        path
        for path in filter(can_be_reread, corpus.paths)
        if any(os.path.samefile(path, other) for other in own)
    ]
    if len(shared) in (0, len(corpus.paths)):
        return corpus
    notify(
        f"{', '.join(map(display_name, shared))}: left out of the corpus, being the test itself."
    )
    return replace(corpus, paths=[path for path in corpus.paths if path not in shared])


def _read_test(test: Source) -> HeldSource:
    """An error that advises --field would send the user round in a circle."""
    try:
        held = HeldSource.read(test)
        for rows in held.batches:
            rows.text.check()
    except TallygramError as error:
        if "--field" not in error.message:
            raise
        raise type(error)(error.message.replace("--field", "--test-field")) from None
    return held


def _runs(test: HeldSource, tokenizer: str | None, length: int) -> Runs:
    runs = Runs.of(
        test.batches, Folding() if tokenizer is None else tokenizer_named(tokenizer), length
    )
    if not len(runs):
        raise TallygramError(f"{test.name}: the test has no word to look for.")
    if tokenizer in _SPLITTING_ON_SPACES and unspaced_share(test.batches[0].text) > 0.3:
        notify(
            f"{test.name} looks like Chinese or Japanese without spaces, so {tokenizer} takes a "
            "sentence for one word, and little will be found. Leave out --tokenizer."
        )
    return runs


def _writing(
    test: Source, output: PathLike | None, format: str | None, inputs: Sequence[PathLike]
) -> list[Job]:
    if output is not None:
        return Destination(output, None, format, inputs).jobs(test, Coverage.layout)
    if format is not None:
        raise OptionError("--format goes with -o. The corpus keeps its own format.")
    return []


def _cleaning(
    corpus: Source, folder: PathLike | None, inputs: Sequence[PathLike], output: PathLike | None
) -> list[Job]:
    if folder is None:
        return []
    if not corpus.paths or not all(map(can_be_reread, corpus.paths)):
        raise OptionError(
            "--output-dir names each output after a file, so the corpus must be files."
        )
    jobs = Destination(None, folder, None, inputs).jobs(corpus, Layout())
    if output and Path(output).resolve() in (Path(job.outputs[0]).resolve() for job in jobs):
        raise OptionError(f"-o: {output} is where a file of the corpus goes. Choose another name.")
    return jobs


def _summary(coverage: Coverage, length: int, counts: Mapping[str, int]) -> dict[str, int]:
    sizes, is_touched = coverage.sizes, coverage.covered > 0
    return {
        "items": len(sizes),
        "touched": int(is_touched.sum()),
        "wholly_covered": int((is_touched & (coverage.covered == sizes)).sum()),
        "touched_short": int((is_touched & (sizes < length)).sum()),
        "empty": int((sizes == 0).sum()),
        "documents": counts["rows"],
        "matching_documents": counts["matching"],
        "skipped": counts["skipped"] + sum(rows.skipped.count for rows in coverage.test.batches),
    }
