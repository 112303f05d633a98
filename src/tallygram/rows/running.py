"""Run a task over rows: read them, call the task on the workers, and write what it gives."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from tallygram.rows.columns import Columns
from tallygram.rows.destinations import Layout
from tallygram.rows.encoding import Encoded, Target, encode_chosen, encode_columns, encode_extended
from tallygram.rows.reading.records import Rows, Tally
from tallygram.rows.scheduling import Job, share_out
from tallygram.rows.sources import Source
from tallygram.rows.table import Table
from tallygram.rows.writing import open_writer
from tallygram.runtime.arrays import Array, Flags
from tallygram.runtime.depot import Depot
from tallygram.runtime.errors import OptionError, TallygramError, notify, option
from tallygram.runtime.files import (
    format_by_name,
    is_standard_output,
    open_input,
    open_output,
    url_of,
)
from tallygram.runtime.resources import temp_dir_for
from tallygram.runtime.workers import Workers, while_wanted


@dataclass(frozen=True)
class Outcome:
    """What a task makes of a batch of rows. It gives one of the first three, or only notes."""

    added: Columns | None = None  # more columns for the same rows
    chosen: Sequence[Flags] = ()  # for each output, the rows that go there
    new_rows: Columns | None = None  # other rows, such as one for each token
    counts: Mapping[str, int] = field(default_factory=dict)  # summed over all batches
    notes: Array | None = None  # for the caller, who gets them from `read_notes`


class Task:
    """A function of rows that knows nothing of files, workers or formats. It must be picklable."""

    # Plain text becomes a table, to have room for new columns.
    layout = Layout(text_format="tsv")

    def __call__(self, rows: Rows) -> Outcome:
        raise NotImplementedError

    def settings(self, source: Source) -> object:
        """In plain JSON, all that decides the outcome for these inputs besides their content."""
        raise NotImplementedError

    def in_order(self, outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
        """For new rows that depend on earlier ones: it gets all the outcomes of one input."""
        return outcomes


def prefixed(prefix: str, columns: Columns) -> Columns:
    if prefix and not prefix.replace(".", "_").replace("-", "_").isidentifier():
        raise OptionError(
            f"{option('prefix')} must start with a letter, and may hold only letters, digits, _ . "
            "and -"
        )
    return {prefix + name: column for name, column in columns.items()}


class _Batch(NamedTuple):
    input_number: int
    rows: Rows
    target: Target


class _Done(NamedTuple):
    """What comes back from a worker."""

    origin: tuple[int, str, Target]  # the input's number and name, and what the outputs want
    encoded: list[Encoded]  # one for each output
    outcome: Outcome  # less all that has been encoded
    tally: Tally


def _batches(job: Job, layout: Layout) -> Iterator[_Batch]:
    format, paths = job.format, job.source.paths
    has_other_tables = len(paths) > 1 and any(map(format_by_name, paths))
    for number, each in enumerate(job.source.inputs):
        for rows in while_wanted(each.rows()):
            if format is None:
                format = layout.text_format if rows.format == "text" else rows.format
                # Parquet is no use on a screen or in a pipe.
                is_piped = format == "parquet" and any(map(is_standard_output, job.outputs))
                format = "tsv" if is_piped or format == "columns" else format
            yield _Batch(number, rows, Target(format, has_other_tables or rows.format == "jsonl"))


def _apply(task: Task, batch: _Batch) -> _Done:
    number, rows, target = batch
    outcome = task(rows)
    for values in (*outcome.chosen, *(outcome.added or {}).values()):
        if len(values) != len(rows):
            raise ValueError(f"a task gave {len(values)} values for {len(rows)} rows")
    encoded = [encode_chosen(rows, target, chosen) for chosen in outcome.chosen]
    if outcome.added is not None:
        encoded.append(encode_extended(rows, target, outcome.added))
    tally = Tally(Counter(outcome.counts))
    tally.add(rows.tally)
    if "rows" not in outcome.counts:
        tally.counts["rows"] = len(rows)
    return _Done(
        (number, rows.name, target), encoded, replace(outcome, added=None, chosen=()), tally
    )


def _encoded(
    task: Task, job: Job, workers: Workers, note: Callable[[_Done], None]
) -> Iterator[list[Encoded]]:
    """For each batch, what each output gets. `note` is told of each batch in turn."""

    def noted(done: _Done) -> _Done:
        note(done)
        return done

    results = map(noted, workers.map(partial(_apply, task), _batches(job, task.layout)))
    if task.layout.format is None:
        return (done.encoded for done in results)
    # New rows are put in order here, and then go to threads again to be formatted.
    ordered = (
        (name, target, outcome.new_rows or {})
        for (_, name, target), of_input in groupby(results, attrgetter("origin"))
        for outcome in task.in_order(done.outcome for done in of_input)
    )
    return workers.local.map(lambda rows: [encode_columns(*rows)], ordered)


def _write(task: Task, job: Job, workers: Workers, drafts: str | None) -> Tally:
    tally = Tally()
    with ExitStack() as stack:
        writers = [stack.enter_context(open_writer(path, workers, drafts)) for path in job.outputs]
        notes = job.notes and stack.enter_context(open_output(job.notes, drafts))

        def note(done: _Done) -> None:
            if drafts and not os.path.isdir(drafts):  # The run has failed, or was interrupted.
                raise CancelledError
            tally.add(done.tally)
            if notes and done.outcome.notes is not None:
                np.save(notes, done.outcome.notes)

        for encoded in _encoded(task, job, workers, note):
            for writer, batch in zip(writers, encoded, strict=False):
                writer.write(batch)
        if job.outputs and job.receipt is None:  # An empty file among many is no mistake.
            require_rows(job.source, tally)
    return tally


def _finish(task: Task, workers: Workers, drafts: str | None, job: Job) -> Tally:
    work = partial(_write, task, job, workers, drafts)
    if job.receipt is None:
        return work()
    [only] = job.source.inputs
    # Rows in another format than the input's may hold its name.
    settings = [
        task.settings(job.source),
        asdict(only.reading),
        job.format,
        job.format and only.name,
    ]
    return job.receipt.finish(work, settings, [*job.outputs, *filter(None, [job.notes])])


def run_task(task: Task, jobs: Sequence[Job], workers: Workers, quietly: bool = False) -> Tally:
    """Write what is not finished yet, and return the counts of everything."""
    total = Tally()
    output = next(iter(jobs[0].outputs), jobs[0].notes)
    with Depot(temp_dir_for(output or None)) as depot:
        # Another process may die and leave its unfinished files, so they lie where we clean up.
        # Workers that write to a URL need share no folder with us.
        drafts = depot.path("") if workers.client and not url_of(output) else None
        for job, tally in share_out(partial(_finish, task, Workers(1), drafts), jobs, workers):
            total.add(tally or _finish(task, workers, None, job))
    if total.counts["skipped"]:
        require_rows(jobs[0].source, total)
    if not quietly:
        if earlier := total.counts["finished_earlier"]:
            notify(
                f"{earlier:,} of {len(jobs):,} inputs were finished earlier, and are left alone."
            )
        total.report_skipped()
    return total


def stream(task: Task, source: Source, workers: Workers, tally: Tally) -> Iterator[Columns]:
    """The rows that `run_task` would write. Their counts are added to `tally`."""
    job = Job(source, format="columns")
    for [encoded] in _encoded(task, job, workers, lambda done: tally.add(done.tally)):
        yield encoded.body
    if task.layout.format is not None:
        require_rows(source, tally)


def collect(task: Task, source: Source, workers: Workers, tally: Tally) -> Table:
    """`stream`, as one table with the source's index."""
    table = Table(stream(task, source, workers, tally), source.index)
    if source.index is not None and task.layout.format is not None:
        table.index = source.index[table["line"] - 1] if "line" in table else None
    return table


def gather_notes(task: Task, source: Source, workers: Workers, tally: Tally) -> Iterator[Any]:
    """The notes of each batch, for a task that gives nothing else."""
    for done in workers.map(partial(_apply, task), _batches(Job(source), task.layout)):
        tally.add(done.tally)
        yield done.outcome.notes


def with_notes(job: Job, ending: str, depot: Depot) -> Job:
    """A job that a rerun may skip keeps its notes beside its receipt."""
    return replace(
        job, notes=f"{job.receipt.stem if job.receipt else depot.path(uuid4().hex)}.{ending}"
    )


def read_notes(path: str) -> Iterator[Array]:
    """The notes of each batch, from the file of a job that has run."""
    with open_input(path) as source:
        while source.raw.peek(1):  # type: ignore[attr-defined]
            yield np.lib.format.read_array(source.raw)


def require_rows(source: Source, tally: Tally) -> None:
    """An empty list is a fair input, but an empty file is more likely a mistake."""
    if tally.counts["rows"] or not source.paths:
        return
    if tally.first_problem:
        raise TallygramError(f"every row is broken. The first: {tally.first_problem}")
    raise TallygramError(f"{source.name}: empty, or without a single sentence. Nothing to score.")
