"""`tallygram.overlap`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tallygram.api.arguments import documented
from tallygram.rows.destinations import Destination, Layout
from tallygram.rows.reading.records import Field, Reading, Tally
from tallygram.rows.running import collect, run_task, stream, with_notes
from tallygram.rows.scheduling import Job
from tallygram.rows.sources import Source, Text
from tallygram.rows.table import Table
from tallygram.runtime.depot import Depot
from tallygram.runtime.errors import (
    OptionError,
    TallygramError,
    notify,
    option,
    require_whole_number,
)
from tallygram.runtime.files import PathLike, display_name, identity
from tallygram.runtime.resources import temp_dir_for
from tallygram.runtime.workers import Workers
from tallygram.tasks.overlap.search import CorpusSearch, Coverage, first_places
from tallygram.text.fit import unspaced_share
from tallygram.text.tokenizers import tokenizer_files, tokenizer_named
from tallygram.text.tokenizers.folding import Folding

_SPLITTING_ON_SPACES = ("whitespace", "ascii", "words", "speech")
_USUAL_MIN_LENGTH = 8


class Overlap(Table):
    """What `overlap` found: a `Table` with a row for each item of the test.

    Attributes
    ----------
    summary : dict
        The totals that `tallygram overlap` prints, such as the number of `items`, how many are
        `touched` by a match, and how many are `wholly_covered`.

    Examples
    --------
    >>> found = tallygram.overlap(["a b c", "x y z"], ["a b c d"], length=3)
    >>> found.summary["items"], found.summary["touched"]
    (2, 1)
    """

    summary: dict[str, int]


@documented
def overlap(
    test: Text,
    corpus: Text,
    length: int = 13,
    tokenizer: str | None = None,
    *,
    min_length: int | None = None,
    output: PathLike | None = None,
    output_dir: PathLike | None = None,
    format: str | None = None,
    prefix: str = "",
    test_field: Field = None,
    encoding: str = "UTF-8",
    field: Field = None,
    input_format: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    client: Any = None,
) -> Overlap:
    """Find which items of a test are in a corpus, and where.

    Parameters
    ----------
    test : path, list of texts, or table
        Its lines or rows are the items. It is held in memory.
    corpus : path, list of Paths, list of texts, or table
        The documents to search. They are read once, and need not fit in memory.
    length : int
        How many consecutive tokens must match. A shorter text must match whole.
    tokenizer : str, optional
        How text is split into tokens. By default, case and punctuation are ignored, in any script.
    min_length : int, optional
        A text of fewer tokens is reported, but removes no document. By default 8, or `length`
        if that is less.
    output : str or Path, optional
        Also write the test's rows to this file.
    output_dir : str or Path, optional
        Write the corpus's files to this folder, without the documents that match.
    test_field : str or list of str, optional
        The test's columns, if they are not those of `field`. A cell may hold a list of texts.

    Returns
    -------
    Overlap
        A table of the test's rows, with the share of each that is `covered`, its `source_file`
        and `source_line`, and a `summary`.

    Examples
    --------
    >>> tallygram.overlap(["Don't stop me now!"], ["I said: don't stop me."], length=3)["covered"]
    array([0.8])
    """
    require_whole_number("length", length, 1)
    require_whole_number("min_length", min_length, 1)
    if (min_length := min_length or min(length, _USUAL_MIN_LENGTH)) > length:
        raise OptionError(
            f"{option('min_length')} cannot be more than {option('length')}, which is {length}."
        )
    reading = Reading(encoding, field, skip_bad_rows, input_format, takes_lists=True)
    workers = Workers.choose(threads, client)
    test_reading = replace(
        reading, field=field if test_field is None else test_field, field_option="test_field"
    )
    items = Source.of(test, test_reading)
    documents = _without(items, Source.of(corpus, reading))
    inputs: list[PathLike] = [*items.paths, *documents.paths, *tokenizer_files(tokenizer)]
    for_items = Destination(output, None, format, inputs)
    for_corpus = Destination(None, output_dir, None, inputs)

    splitter = Folding() if tokenizer is None else tokenizer_named(tokenizer)
    coverage = Coverage(items, splitter, length, min_length, prefix)
    if (
        str(tokenizer).startswith(_SPLITTING_ON_SPACES)
        and unspaced_share(coverage.first_block) > 0.3
    ):
        notify(
            f"{items.name} looks like Chinese or Japanese without spaces, so {tokenizer} takes a "
            f"sentence for one word, and little will be found. Leave out {option('tokenizer')}."
        )
    # Whatever would keep the test's rows from being written is found before the long search.
    writing = for_items.jobs(coverage.test, coverage.layout) if for_items.is_given else []
    collect(coverage, coverage.test, Workers(1), in_test := Tally())
    in_test.report_skipped()

    jobs = [Job(Source([each])) for each in documents]
    if output_dir is not None:
        jobs = for_corpus.jobs(documents, Layout())
        if output and Path(output).resolve() in (Path(job.outputs[0]).resolve() for job in jobs):
            raise OptionError(
                f"{output} is where a file of the corpus goes in {option('output_dir')}. Choose "
                f"another name for {option('output')}."
            )
    with Depot(temp_dir_for(output)) as depot:
        jobs = [with_notes(job, "found", depot) for job in jobs]
        counts = run_task(
            CorpusSearch(coverage.runs, None if output_dir is None else min_length), jobs, workers
        ).counts
        coverage.record(first_places(coverage.runs, jobs), [each.name for each in documents])
    if not counts["rows"]:
        raise TallygramError(f"{documents.name}: the corpus is empty.")

    if output_dir is not None and (spared := counts["matching"] - counts["removed"]):
        notify(
            f"{spared:,} of the matching documents were kept, because they match only texts of "
            f"fewer than {min_length} tokens. {option('min_length')} sets that limit."
        )
    if writing:
        run_task(coverage, writing, Workers(1), quietly=True)
    result = Overlap(stream(coverage, coverage.test, Workers(1), Tally()), items.index)
    sizes, is_touched = coverage.sizes, coverage.covered > 0
    result.summary = {
        "items": len(sizes),
        "touched": int(is_touched.sum()),
        "wholly_covered": int((is_touched & (coverage.covered == sizes)).sum()),
        "touched_short": int((coverage.short_matches > 0).sum()),
        "empty": int((sizes == 0).sum()),
        "documents": counts["rows"],
        "matching_documents": counts["matching"],
        "skipped": counts["skipped"] + in_test.counts["skipped"],
        **({} if output_dir is None else {"removed_documents": counts["removed"]}),
    }
    return result


def _without(test: Source, corpus: Source) -> Source:
    """A folder or a pattern often takes in the test, which would then cover itself."""
    if all("-" in map(str, source.paths) for source in (test, corpus)):
        raise OptionError("the test and the corpus cannot both be standard input.")
    own = set(filter(None, map(identity, test.paths)))
    shared = [file for file in corpus.paths if identity(file) in own]
    if len(shared) in (0, len(corpus.inputs)):
        return corpus
    notify(
        f"{', '.join(map(display_name, shared))}: left out of the corpus, because it is the test "
        "itself."
    )
    return Source([each for each in corpus if each.file not in shared])
